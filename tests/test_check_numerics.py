"""check() where finite differences are hard: kinks, edges, scales, rounding and size."""

import numpy as np
import pytest

import tinygrad_bp as tb
from tests.hard_gradients import build

V = np.random.default_rng(0).normal(size=5)


def relu(x):
    return np.maximum(x, 0)


# name: (an elementwise function, its slope, where)
HARD = {
    "just off a kink": (relu, lambda x: 1.0 * (x > 0), [-3e-7, 2e-7, 1]),
    "on a kink": (np.abs, np.sign, [-1.0, 0, 2]),
    "huge inputs": (np.square, lambda x: 2 * x, 1e10 * V),
    "tiny inputs": (lambda x: np.tanh(1e8 * x), lambda x: 1e8 / np.cosh(1e8 * x) ** 2, 1e-8 * V),
    "mixed scales": (np.square, lambda x: 2 * x, [1e6, 1, 1e-2]),
    "tiny loss": (lambda x: 1e-12 * np.sin(x), lambda x: 1e-12 * np.cos(x), V),
    "offset": (lambda x: 1e9 + np.sin(x), np.cos, V),
    "saturated": (np.tanh, lambda x: 1 / np.cosh(x) ** 2, [-8, 7]),
    "near an edge": (lambda p: -np.log(1 - p), lambda p: 1 / (1 - p), [0.3, 1 - 1e-7]),
    "fast wiggles": (lambda x: np.sin(1e6 * x), lambda x: 1e6 * np.cos(1e6 * x), V),
    "float32 inside": (lambda x: np.sin(x.astype(np.float32)), np.cos, V),
    "float32 inputs": (np.square, lambda x: 2 * x, (100 + V).astype(np.float32)),
}


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize("recorded", [True, False])
def test_no_false_alarm_and_no_miss(name, recorded):
    function, slope, x = HARD[name]

    def f(x):
        return np.sum(function(x if recorded else np.asarray(x)))

    right = slope(np.asarray(x))
    allowed = ["pass"] if recorded else ["pass", "unsure"]
    assert tb.check(f, (x,), (right,)).verdict in allowed
    right[-1] *= 1.01
    assert tb.check(f, (x,), (right,)).verdict == "fail"


@pytest.mark.parametrize("name", HARD)
def test_the_error_bound_holds(name):
    function, slope, x = HARD[name]
    (finding,) = tb.check(lambda x: np.sum(function(x)), (x,)).findings
    for index, true in enumerate(slope(np.asarray(x, np.float64))):
        _, measured = finding.entries[index]
        assert np.isfinite(measured.error)
        assert measured.admits(true, slack=0)


@pytest.mark.parametrize(
    ("slope", "verdict"), [(0, "pass"), (0.3, "pass"), (1, "pass"), (2, "fail"), (np.nan, "fail")]
)
def test_any_slope_between_the_sides_of_a_kink_passes(slope, verdict):
    assert tb.check(lambda x: relu(x).sum(), ([0.0, 1.0],), ([slope, 1],)).verdict == verdict


@pytest.mark.parametrize("seed", [0, 35])
def test_the_hard_gradients(seed):
    reports = [(case, tb.check(case.f, case.inputs, case.grad)) for case in build(seed)]
    misjudged = [c.name for c, r in reports if r.verdict == ("fail" if c.correct else "pass")]
    assert misjudged == []
    assert sum(report.verdict == "unsure" for _, report in reports) <= 2


def test_a_sampled_gradient_that_autodiff_shares_is_still_measured():
    def f(a, b):
        return (a * a).sum() + (b * b).sum() + 1e-3 * b[7].detach()

    a, b = (tb.Value(np.linspace(1, 2, 30)) for _ in "ab")
    for grad in {"a": 2 * a, "b": 2 * b}, {"b": 2 * b}, None:
        assert "b[7]" in tb.check(f, (a, b), grad).reason


def test_coinciding_kinks_raise_no_alarm():
    # Both sides have slope 1 or more, yet relu'(0) = 0 fairly gives 0.
    report = tb.check(lambda w, b: relu(2 * w) - relu(-w) + b, (0.0, 1.0), (0, 1))
    assert report.verdict == "unsure"
    assert "kink" in report.reason


@pytest.mark.parametrize(
    ("f", "x", "reason"),
    [
        (lambda x: relu(x) ** 2, -1.0, "every gradient is zero"),
        (np.log, -1.0, "loss is nan"),
        (np.sqrt, 0.0, "edge"),
        (lambda x: x + (x > 1), 1.0, "jump"),
        (lambda x: x * np.random.default_rng().random(), 1.0, "another loss each time"),
    ],
)
def test_unsure_comes_with_a_reason(f, x, reason):
    report = tb.check(f, (x,), (0.0 if reason.startswith("every") else 1.0,))
    assert (report.verdict, bool(report)) == ("unsure", False)
    assert reason in report.reason


def test_a_gradient_where_the_loss_is_flat_fails():
    assert tb.check(relu, (-1.0,), (1.0,)).verdict == "fail"


def test_a_wrong_vanishing_gradient_does_not_hide_in_float32_rounding():
    def f(a, b):
        return 1e-7 * a + b

    assert tb.check(f, (1.0, 1.0), (np.float32(1e-7), np.float32(1)))
    assert not tb.check(f, (1.0, 1.0), (np.float32(2e-7), np.float32(1)))


def test_a_wrong_shape_fails():
    report = tb.check(lambda b: np.sum(np.ones((3, 5)) * b), (V,), (np.ones((3, 5)),))
    assert report.first_wrong == "b"
    assert "shape (3, 5), not (5,)" in report.reason


@pytest.mark.parametrize("recorded", [True, False])
def test_one_wrong_entry_among_many_is_found_in_few_runs(recorded):
    w = np.random.default_rng(0).normal(size=(200, 100))
    runs = []

    def f(w):
        runs.append(None)
        return np.sum(np.tanh(w if recorded else np.asarray(w)))

    gradient = 1 - np.tanh(w) ** 2
    assert tb.check(f, (w,), (gradient,))
    gradient[123, 45] *= 0.9
    assert "w[123, 45]" in tb.check(f, (w,), (gradient,)).reason
    assert len(runs) < 2000


def test_a_kink_that_is_very_near_does_not_excuse_a_slope_between_its_sides():
    assert tb.check(lambda x: relu(x).sum(), ([1e-20, -1],), ([0.5, 0],)).verdict == "fail"


def test_a_wiggle_just_above_the_rounding_raises_no_alarm():
    x = np.array([1e-13, 1.0])
    slope = 1 + 0.1 * np.cos(1e9 * x)
    assert tb.check(lambda x: 1e4 + np.sum(x + 1e-10 * np.sin(1e9 * x)), (x,), (slope,))
