"""Find the two bugs in the diabetes network's backward pass, one report at a time.

The network has layers of 10, 18, 9 and 1 units: sigmoid, sigmoid, ReLU. Its backward pass runs
without an error and returns the right shapes, so only a check shows that it is wrong. The data are
scikit-learn's (Efron, Hastie, Johnstone and Tibshirani, 2004).

Run `python examples/find_the_bug.py`.
"""

import numpy as np
from sklearn.datasets import load_diabetes

import tinygrad_bp as tb

# A few patients are enough: a formula that is wrong is wrong on any of them.
features, targets = load_diabetes(return_X_y=True)
x, y = features[:8], targets[:8, None]


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def forward(W1, b1, W2, b2, W3, b3):
    z1 = x @ W1 + b1
    a1 = sigmoid(z1)
    z2 = a1 @ W2 + b2
    a2 = sigmoid(z2)
    z3 = a2 @ W3 + b3
    a3 = np.maximum(z3, 0)
    return z1, a1, z2, a2, z3, a3


def loss(W1, b1, W2, b2, W3, b3):
    prediction = forward(W1, b1, W2, b2, W3, b3)[-1]
    return np.mean(0.5 * (prediction - y) ** 2)


def backward(parameters, slope, carry_back):
    """Return gradients by the forward pass's names. With the deltas, a report can say where."""
    _, _, W2, _, W3, _ = parameters
    z1, a1, z2, a2, z3, a3 = forward(*parameters)
    delta3 = (a3 - y) / len(y) * (z3 > 0)
    delta2 = carry_back(delta3, W3) * slope(z2)
    delta1 = carry_back(delta2, W2) * slope(z1)
    deltas = {"z3": delta3, "z2": delta2, "z1": delta1}
    weights = {"W3": a2.T @ delta3, "W2": a1.T @ delta2, "W1": x.T @ delta1}
    biases = {"b3": delta3.sum(axis=0), "b2": delta2.sum(axis=0), "b1": delta1.sum(axis=0)}
    return deltas | weights | biases


# ---- The first bug, and its repair ----


def faulty_slope(z):
    return sigmoid(z) * sigmoid(1 - z)  # The "1 -" has slipped inside the sigmoid.


def right_slope(z):
    return sigmoid(z) * (1 - sigmoid(z))


# ---- The second bug, and its repair ----


def faulty_carry_back(delta, weights):
    # Every outgoing weight meets the next layer's first delta. Below a layer of one unit that
    # happens to be right, so the error shows only one layer further back.
    return delta[:, :1] * weights.sum(axis=1)


def right_carry_back(delta, weights):
    return delta @ weights.T  # Each outgoing weight meets the delta of the unit that it feeds.


def live_start():
    """Draw weights until the output is above zero. Behind a dead ReLU, even bugs give zeros."""
    rng = np.random.default_rng(0)
    while True:
        parameters = []
        for fan_in, fan_out, variance in [(10, 18, 2 / 28), (18, 9, 2 / 27), (9, 1, 2 / 9)]:
            parameters.append(rng.normal(0, variance**0.5, (fan_in, fan_out)))
            parameters.append(rng.normal(0, variance**0.5, fan_out))
        if forward(*parameters)[-1].all():
            return tuple(parameters)


LESSON = [
    ("1. As first written. Look at the first wrong gradient.", faulty_slope, faulty_carry_back),
    ("2. With the slope repaired, the error moves a layer back.", right_slope, faulty_carry_back),
    ("3. With the sum over the next layer repaired too.", right_slope, right_carry_back),
]


def main():
    parameters = live_start()
    for heading, slope, carry_back in LESSON:
        report = tb.check(loss, parameters, backward(parameters, slope, carry_back))
        print(f"{heading}\n\n{report}\n")


if __name__ == "__main__":
    main()
