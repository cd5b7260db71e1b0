"""The diabetes network: its deltas, its schedule and the repaired recipe."""

from itertools import pairwise

import numpy as np
import pytest

import tinygrad_bp as tb
from examples import diabetes
from examples.diabetes import RELU, SIGMOID

DEPTHS = [(10, 1), (10, 6, 1), (10, 18, 9, 1), (10, 4, 5, 3, 4, 2, 1)]


def network(widths):
    """Return weights, biases, activations and a few rows, with a ReLU output that is alive."""
    rng = np.random.default_rng(0)
    weights = [rng.normal(size=shape) for shape in pairwise(widths)]
    biases = [rng.normal(size=width) for width in widths[1:]]
    biases[-1] += 10
    x, _, y, _ = diabetes.split(0)
    return weights, biases, [SIGMOID] * (len(widths) - 2) + [RELU], x[:4], y[:4]


def central_differences(loss, array, step=1e-4):
    slopes = np.empty_like(array)
    for index in np.ndindex(array.shape):
        middle = array[index]
        array[index] = middle + step
        above = loss()
        array[index] = middle - step
        slopes[index] = (above - loss()) / (2 * step)
        array[index] = middle
    return slopes


@pytest.mark.parametrize("widths", DEPTHS, ids=str)
def test_hand_derived_gradients_agree_three_ways(widths):
    weights, biases, activations, x, y = network(widths)
    # Adding zeros to each weighted sum makes its delta the gradient of an input.
    nudges = [np.zeros((len(x), width)) for width in widths[1:]]
    arrays = {"weights": weights, "biases": biases, "zs": nudges}
    values = {name: [tb.Value(array) for array in layers] for name, layers in arrays.items()}

    def loss(weights, biases, zs):
        a = x
        for w, b, nudge, (function, _) in zip(weights, biases, zs, activations, strict=True):
            a = function(a @ w + b + nudge)
        return (0.5 * (a - y) ** 2).mean()

    loss(**values).backward()
    by_hand = diabetes.gradients_by_hand(weights, biases, activations, x, y)
    for name, layers in arrays.items():
        for layer, array in enumerate(layers):
            hand = by_hand[f"{name}[{layer}]"]
            assert np.abs(hand).max() > 1e-3
            np.testing.assert_allclose(hand, values[name][layer].grad.numpy(), rtol=1e-9)
            numeric = central_differences(lambda: loss(**arrays), array)
            np.testing.assert_allclose(hand, numeric, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("widths", DEPTHS, ids=str)
def test_the_checker_passes_the_hand_derived_gradients(widths):
    assert diabetes.check_gradients(*network(widths)).verdict == "pass"


def test_the_checker_finds_a_wrong_slope():
    weights, biases, _, x, y = network(diabetes.WIDTHS)
    wrong = (diabetes.sigmoid, lambda z: 1 / (1 + np.exp(-z)) / (1 + np.exp(z - 1)))
    report = diabetes.check_gradients(weights, biases, [wrong, wrong, RELU], x, y)
    assert (report.verdict, report.first_wrong) == ("fail", "zs[1]")


def test_the_run_as_described_follows_its_schedule():
    rate, rates = 0.001, []
    for epoch in range(1500):
        if epoch % 100 == 0:
            rate *= 0.8
        if epoch in (500, 1000):
            rate = 0.001 + 0.001 * epoch / 500
        rates.append(rate)

    x_train, x_test, y_train, y_test = diabetes.split(1)
    tb.manual_seed(1)
    model, history = diabetes.train_as_described(x_train, x_test, y_train, y_test)
    assert history.lr == pytest.approx(rates, rel=1e-12)
    assert history.loss[-1] < history.loss[0] / 2
    assert history.best_epoch == np.argmin(history.val_loss)
    test_mse = np.mean((diabetes.predict(model, x_test) - y_test) ** 2)
    assert history.val_loss[-1] == pytest.approx(test_mse)


def test_no_test_row_is_used_for_stopping_or_scaling(monkeypatch):
    """Spoiling all test rows but one must leave the repaired prediction for that one alone."""
    x_train, x_test, y_train, y_test = diabetes.split(0)
    train_repaired, predictions = diabetes.train_repaired, []

    def spy(*arguments):
        predictor = train_repaired(*arguments)
        return lambda x: predictions.append(predictor(x)) or predictions[-1]

    monkeypatch.setattr(diabetes, "train_repaired", spy)
    untrained = diabetes.described_network(), tb.History()  # That run is slow, and not in question.
    monkeypatch.setattr(diabetes, "train_as_described", lambda *split: untrained)
    diabetes.compare(0)
    spoiled = np.vstack([x_test[:1], 5 * x_test[1:] + 1])
    monkeypatch.setattr(diabetes, "split", lambda seed: (x_train, spoiled, y_train, -y_test))
    diabetes.compare(0)

    usual, after_spoiling = predictions
    assert usual[0] == after_spoiling[0]
    assert usual[1] != after_spoiling[1]
