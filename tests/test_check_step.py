"""check_step(): gradients recovered from one update of the weights."""

import copy

import numpy as np
import pytest

import tinygrad_bp as tb
from tinygrad_bp import nn

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(6, 2)), RNG.random((6, 3))
WEIGHTS = (RNG.normal(size=(2, 4)), RNG.normal(size=(4, 3)))


def loss(W1, W2):
    a1 = np.tanh(X @ W1)
    return np.sum((a1 @ W2 - Y) ** 2) / 2


def stepper(lr, early=False, slope=lambda a: 1 - a * a):
    def step(W1, W2):
        a1 = np.tanh(X @ W1)
        d2 = a1 @ W2 - Y
        old = W2.copy()
        W2 -= lr * a1.T @ d2
        W1 -= lr * X.T @ (d2 @ (W2 if early else old).T * slope(a1))

    return step


def stepped(W1, W2, lr=0.1):
    W1, W2 = W1.copy(), W2.copy()
    stepper(lr)(W1, W2)
    return W1, W2


def test_step_runs_once_on_copies():
    weights, calls = copy.deepcopy(WEIGHTS), []
    assert tb.check_step(loss, weights, lambda *w: calls.append(stepper(0.1)(*w)), 0.1)
    assert len(calls) == 1
    assert all(map(np.array_equal, weights, WEIGHTS))


@pytest.mark.parametrize(
    "step",
    [
        stepped,
        lambda *w: (*stepped(*w), 0.25),
        lambda *w: dict(zip(["W1", "W2"], stepped(*w), strict=True)),
        lambda *w: stepper(0.1)(*w) or w,
        lambda *w: stepper(0.1)(*w) or loss(*w),
        lambda *w: stepper(0.1)(*w) or (w[0] * 0, w[1] * 0),
    ],
)
def test_weights_may_be_returned_and_so_may_other_things(step):
    assert tb.check_step(loss, WEIGHTS, step, 0.1)
    assert tb.check_step(loss, WEIGHTS, step, 0.2).first_wrong == "W2"


def test_weights_rebound_in_a_list_or_a_dict():
    def in_list(ws):
        ws[:] = stepped(*ws)

    def in_dict(p):
        p["a"], p["b"] = stepped(p["a"], p["b"])

    assert tb.check_step(lambda ws: loss(*ws), (list(WEIGHTS),), in_list, 0.1)
    assert tb.check_step(lambda ws: loss(*ws), (list(WEIGHTS),), lambda ws: stepped(*ws), 0.1)
    named = dict(zip("ab", WEIGHTS, strict=True))
    assert tb.check_step(lambda p: loss(p["a"], p["b"]), (named,), in_dict, 0.1)


def test_a_parameter_that_f_binds_again_still_means_the_input():
    def f(w):
        w = np.tanh(w)
        return w * w

    assert not tb.check_step(f, (0.5,), lambda w: w - 0.1 * 2 * np.tanh(w), 0.1)


def test_an_array_in_place_and_a_number_returned():
    def step(w, b):
        w -= 0.1 * 2 * w
        return w, b - 0.1 * 3

    assert tb.check_step(lambda w, b: w @ w + 3 * b, ([1.0, 2.0], 0.5), step, 0.1)


@pytest.mark.parametrize("start", [0.5, [0.5, 2.0]])
def test_values(start):
    def f(w):
        return (w * w).sum() if isinstance(w, tb.Tensor) else w * w

    def step(w):
        f(w).backward()
        w.data -= 0.1 * w.grad

    w = tb.Value(start)
    assert tb.check_step(f, (w,), step, 0.1)
    assert not tb.check_step(f, (w,), step, 0.3)
    assert np.array_equal(w.data, start)


@pytest.mark.parametrize("takes_model", [True, False])
def test_a_module_and_its_optimizer_are_left_as_they_were(takes_model):
    tb.manual_seed(0)
    model = nn.Sequential(nn.Linear(2, 4), nn.BatchNorm1d(4), nn.Dropout(0.3), nn.Linear(4, 3))
    optimizer = tb.optim.SGD(model.parameters(), lr=1e-6, momentum=0.9)
    x, y = tb.tensor(X).float(), tb.tensor(Y).float()

    def f():
        return nn.functional.mse_loss(model(x), y)

    def step():
        optimizer.zero_grad()
        f().backward()
        optimizer.step()

    before = {name: value.tolist() for name, value in model.state_dict().items()}
    assert tb.check_step(f, model, (lambda _: step()) if takes_model else step, 1e-6)
    assert {name: value.tolist() for name, value in model.state_dict().items()} == before
    assert not optimizer.state
    assert model[0].weight.grad is None


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("lr", [10, 1e-3, 1e-7, 1e-11])
def test_lost_digits_raise_no_alarm_and_hide_no_mistake(lr, dtype):
    weights = tuple(w.astype(dtype) for w in WEIGHTS)
    assert tb.check_step(loss, weights, stepper(lr), lr)
    report = tb.check_step(loss, weights, stepper(lr, slope=lambda a: 1), lr)
    assert report.first_wrong == "W1"
    assert "left out" in report.mistake


@pytest.mark.parametrize(("lr", "verdict"), [(0.1, "pass"), (1e-8, "unsure"), (1e-20, "unsure")])
def test_a_step_that_rounds_to_float32(lr, verdict):
    def step(*weights):
        return [w.astype(np.float32) for w in stepped(*weights, lr)]

    assert tb.check_step(loss, WEIGHTS, step, lr).verdict == verdict


def test_a_rate_or_gradients_in_float32_raise_no_alarm():
    assert tb.check_step(loss, WEIGHTS, stepper(np.float32(0.1)), 0.1)
    w = WEIGHTS[0].astype(np.float32)
    gradient = np.cos(w)
    assert tb.check_step(lambda w: np.sin(w).sum(), (w,), lambda w: w - 0.1 * gradient, 0.1)


def test_a_step_uphill_is_named():
    assert "uphill" in tb.check_step(loss, WEIGHTS, stepper(-0.1), 0.1).mistake


@pytest.mark.parametrize("lr", [0.5, 1e-3])
def test_weights_updated_too_early_are_named(lr):
    report = tb.check_step(loss, WEIGHTS, stepper(lr, early=True), lr)
    assert report.first_wrong == "W1"
    assert "early" in report.mistake


def test_what_stays_put_never_passes_unseen():
    report = tb.check_step(loss, WEIGHTS, lambda *w: None, 0.1)
    assert (report.verdict, report.mistake) == ("fail", "step leaves W2 unchanged")
    report = tb.check_step(loss, WEIGHTS, lambda *w: {"W2": stepped(*w)[1]}, 0.1)
    assert report.verdict == "unsure"
    assert "leaves W1 unchanged" in report.reason


def test_a_dead_start_is_unsure():
    report = tb.check_step(lambda w: np.maximum(w, 0) ** 2, (-1.0,), lambda w: w, 0.1)
    assert "every gradient is zero" in report.reason


@pytest.mark.parametrize(
    ("step", "lr", "error", "message"),
    [
        (stepped, 0, ValueError, "above 0"),
        (WEIGHTS, 0.1, TypeError, "function that updates"),
        (lambda W1, W2: (W1.T, W2), 0.1, ValueError, r"W1 of shape \(2, 4\) into shape \(4, 2\)"),
    ],
)
def test_bad_arguments_are_explained(step, lr, error, message):
    with pytest.raises(error, match=message):
        tb.check_step(loss, WEIGHTS, step, lr)
