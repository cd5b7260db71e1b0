"""The diabetes network: why it learns nothing as first described, and the recipe that repairs it.

The data are scikit-learn's: 442 patients, ten measurements each, and how far the disease has gone
a year later (Efron, Hastie, Johnstone and Tibshirani, 2004).

Run `python examples/diabetes.py`. Pictures go to ./output/.
"""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler

import tinygrad_bp as tb
from tinygrad_bp import nn, optim

WIDTHS = (10, 18, 9, 1)
SPLITS = 10


def split(seed):
    """Return x_train, x_test, y_train, y_test: 70% and 30% of the rows."""
    x, y = load_diabetes(return_X_y=True)
    # A column, like the network's output: (N, 1) minus (N,) would compare every pair of rows.
    return train_test_split(x, y.reshape(-1, 1), test_size=0.3, random_state=seed)


def half_mse(y_hat, y):
    """The mean of ½ (ŷ − y)²."""
    return 0.5 * nn.functional.mse_loss(y_hat, y)


def predict(model, x):
    with tb.no_grad():
        return model(tb.tensor(x)).numpy()


# ---- 1. The deltas, by hand ----


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def sigmoid_slope(z):
    a = sigmoid(z)
    return a * (1 - a)


# An activation is a pair: a function and its derivative.
SIGMOID = (sigmoid, sigmoid_slope)
RELU = (lambda z: np.maximum(z, 0), lambda z: 1.0 * (z > 0))
ACTIVATIONS = (SIGMOID, SIGMOID, RELU)


def gradients_by_hand(weights, biases, activations, x, y):
    """Backpropagate through any number of layers, in NumPy. Weights are (inputs, outputs)."""
    zs, outputs = [], [x]
    for w, b, (function, _) in zip(weights, biases, activations, strict=True):
        zs.append(outputs[-1] @ w + b)
        outputs.append(function(zs[-1]))

    gradients = {}
    upstream = (outputs[-1] - y) / y.size  # ∂L/∂ŷ
    for layer in reversed(range(len(weights))):
        _, slope = activations[layer]
        delta = upstream * slope(zs[layer])
        gradients[f"zs[{layer}]"] = delta
        gradients[f"weights[{layer}]"] = outputs[layer].T @ delta
        gradients[f"biases[{layer}]"] = delta.sum(axis=0)
        # A unit of the layer below collects the delta of every unit that it feeds.
        upstream = delta @ weights[layer].T
    return gradients


def check_gradients(weights, biases, activations, x, y):
    """Set the hand-derived gradients beside autodiff's and those of finite differences."""

    def loss(weights, biases):
        zs, a = [], x
        for w, b, (function, _) in zip(weights, biases, activations, strict=True):
            zs.append(a @ w + b)
            a = function(zs[-1])
        return np.mean(0.5 * (a - y) ** 2)

    by_hand = gradients_by_hand(weights, biases, activations, x, y)
    return tb.check(loss, (weights, biases), by_hand)


# ---- 2. The network as described ----


def described_network():
    """Sigmoid, sigmoid, ReLU. Weights and biases are Xavier-normal, or He-normal before ReLU."""
    layers = []
    for (fan_in, fan_out), activation in zip(pairwise(WIDTHS), ACTIVATIONS, strict=True):
        linear = nn.Linear(fan_in, fan_out)
        variance = 2 / fan_in if activation is RELU else 2 / (fan_in + fan_out)
        for parameter in linear.parameters():
            nn.init.normal_(parameter, std=variance**0.5)
        layers += [linear, nn.Activation(*activation)]
    return nn.Sequential(*layers).double()


def rate_factor(epoch):
    """Every 100 epochs, from 0 on, the rate shrinks by 0.8; at 500 and 1000 it restarts higher."""
    restarts, since_restart = divmod(epoch, 500)
    start = 0.8 if restarts == 0 else 1 + restarts
    return start * 0.8 ** (since_restart // 100)


def train_as_described(x_train, x_test, y_train, y_test):
    """Return the model and its history of MSEs. It watches the test rows, which flatters it."""
    model = described_network()
    optimizer = optim.SGD(model.parameters(), lr=0.001)
    history = tb.fit(
        model,
        half_mse,
        optimizer,
        (x_train, y_train),
        epochs=1500,
        validation=(x_test, y_test),
        scheduler=optim.lr_scheduler.LambdaLR(optimizer, rate_factor),
        progress=False,
    )
    train_mse, test_mse = ([2 * loss for loss in half] for half in (history.loss, history.val_loss))
    return model, replace(history, loss=train_mse, val_loss=test_mse)


# ---- 3. The repaired recipe ----


def train_repaired(x_train, y_train):
    """Return a function that predicts. Nothing here sees a test row."""
    # Features near 0.05 and targets near 150 become numbers of mean 0 and spread 1.
    x_scaler, y_scaler = StandardScaler().fit(x_train), StandardScaler().fit(y_train)
    data = (x_scaler.transform(x_train), y_scaler.transform(y_train))

    # The output is linear. A ReLU there can start below zero for every row, and then never learns.
    model = nn.Sequential(
        nn.Linear(10, 18), nn.Sigmoid(), nn.Linear(18, 9), nn.Sigmoid(), nn.Linear(9, 1)
    ).double()
    for linear in model[::2]:
        nn.init.xavier_normal_(linear.weight)
        nn.init.zeros_(linear.bias)

    # Weight decay keeps 379 parameters from memorising 309 rows, so no early stop is needed.
    optimizer = optim.SGD(model.parameters(), lr=0.1, momentum=0.9, weight_decay=0.003)
    tb.fit(model, half_mse, optimizer, data, epochs=300, progress=False)
    return lambda x: y_scaler.inverse_transform(predict(model, x_scaler.transform(x)))


# ---- 4. Side by side ----


def compare(seed):
    """Train all four on one split. Return each one's test MSE, and what the first predicts."""
    x_train, x_test, y_train, y_test = split(seed)
    tb.manual_seed(seed)
    described, history = train_as_described(x_train, x_test, y_train, y_test)
    guesses = predict(described, x_test)
    remark = f"{guesses.mean():.0f} ± {guesses.std():.1f}" if guesses.any() else "0 (dead ReLU)"

    # At its default rate of 0.001, MLPRegressor needs thousands of epochs and ends no better.
    mlp = MLPRegressor(
        hidden_layer_sizes=WIDTHS[1:-1], learning_rate_init=0.01, max_iter=2000, random_state=seed
    )
    predictors = {
        "repaired": train_repaired(x_train, y_train),
        "MLPRegressor": mlp.fit(x_train, y_train.ravel()).predict,
        "LinearRegression": LinearRegression().fit(x_train, y_train).predict,
    }
    scores = {"as described": history.best_loss}
    for name, predictor in predictors.items():
        scores[name] = np.mean((predictor(x_test).ravel() - y_test.ravel()) ** 2)
    return scores, remark


def show_one_run(output, seed):
    """Check the deltas at the start of one run as described, then print and plot the run."""
    x_train, x_test, y_train, y_test = split(seed)
    tb.manual_seed(seed)
    linears = described_network()[::2]
    weights = [linear.weight.detach().numpy().T for linear in linears]
    biases = [linear.bias.detach().numpy() for linear in linears]
    report = check_gradients(weights, biases, ACTIVATIONS, x_train[:8], y_train[:8])
    print(f"Hand-derived deltas against autodiff and finite differences: {report.verdict}\n")

    tb.manual_seed(seed)
    _, history = train_as_described(x_train, x_test, y_train, y_test)
    print(f"As described, on split {seed}:\n  epoch      rate  train MSE  test MSE")
    for epoch in [*range(0, history.epochs, 100), history.epochs - 1]:
        rate, train, test = history.lr[epoch], history.loss[epoch], history.val_loss[epoch]
        print(f"{epoch:7}{rate:10.6f}{train:11.0f}{test:10.0f}")
    print(f"The best test MSE is {history.best_loss:.0f}, at epoch {history.best_epoch}.")
    print(f"Always guessing the test targets' mean would give {y_test.var():.0f}.\n")

    figure, (curves, rates) = plt.subplots(
        2, sharex=True, height_ratios=(3, 1), layout="constrained"
    )
    history.plot(curves, labels=("train", "test"))
    curves.set(title="The diabetes network as described", xlabel="", ylabel="MSE")
    rates.plot(history.lr, color="black")
    rates.set(xlabel="epoch", ylabel="learning rate", ylim=0)
    figure.savefig(output / "diabetes_curves.png")


def show_all_splits(output):
    """Print and plot the test MSE of all four on every split."""
    print(f"Test MSE on {SPLITS} splits:")
    print("split  as described  repaired  MLPRegressor  LinearRegression  as described predicts")
    row = "{:>5}{:14.0f}{:10.0f}{:14.0f}{:18.0f}  {}"
    table = []
    for seed in range(SPLITS):
        scores, remark = compare(seed)
        table.append(list(scores.values()))
        print(row.format(seed, *scores.values(), remark))
    means = dict(zip(scores, np.mean(table, axis=0), strict=True))
    print(row.format("mean", *means.values(), ""))
    gap = means["repaired"] / means["MLPRegressor"] - 1
    print(f"\nThe repaired recipe's mean differs from MLPRegressor's by {gap:+.1%}.")

    figure, ax = plt.subplots(figsize=(7, 3), layout="constrained")
    for (name, mean), column in zip(means.items(), np.transpose(table), strict=True):
        ax.plot(column, [f"{name}\nmean {mean:.0f}"] * SPLITS, "o", color="#0072B2", alpha=0.5)
    ax.set(title="Test MSE, one dot for each split", xscale="log", ylim=(3.5, -0.5))
    ticks = [2000, 3000, 5000, 10_000, 20_000, 30_000]
    ax.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    ax.minorticks_off()
    figure.savefig(output / "diabetes_comparison.png")


def main():
    output = Path("output")
    output.mkdir(exist_ok=True)
    show_one_run(output, seed=1)  # From seed 0 the output is dead, and there is nothing to see.
    show_all_splits(output)
    print("Wrote output/diabetes_curves.png and output/diabetes_comparison.png")


if __name__ == "__main__":
    main()
