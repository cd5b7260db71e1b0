import math
import re

import tinygrad_bp as tb
from tests.faults import leaf, same


def _scaler(forward_by, backward_by):
    class Scale(tb.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * forward_by

        @staticmethod
        def backward(ctx, g):
            return g * backward_by

    return Scale.apply


def _verdict(fn, x):
    """(passed, message) from gradcheck with its default settings."""
    try:
        return bool(tb.autograd.gradcheck(fn, (x,))), ""
    except (AssertionError, RuntimeError, ValueError) as err:
        return False, str(err)


def _no_false_alarm(fn, x, words):
    passed, message = _verdict(fn, x)
    assert passed or re.search(words, message, re.I), f"correct gradient rejected: {message[:24]}"


def test_gradcheck_catches_wrong_rule():
    """A checker must reject wrong and NaN rules and leave its input alone."""
    x = leaf([1.0, 2.0])
    assert _verdict(_scaler(2.0, 2.0), x)[0]
    assert not _verdict(_scaler(2.0, 2.1), x)[0]
    assert not _verdict(_scaler(2.0, math.nan), x)[0]
    same(x, [1, 2], rtol=0)
    assert x.grad is None


def test_gradcheck_float32():
    """float32 input fails a correct function (torch warns first)."""
    x = tb.tensor([0.3, 1.7], dtype=tb.float32, requires_grad=True)
    _no_false_alarm(lambda t: t * t, x, "float32|float64|precision")


def test_gradcheck_kink():
    """relu at 0 is reported as a wrong gradient."""
    _no_false_alarm(lambda t: t.relu(), leaf([0.0, 1.0]), "kink|differentiable|smooth")


def test_gradcheck_dropout():
    """A random function is reported as a wrong gradient."""
    tb.manual_seed(0)
    _no_false_alarm(tb.nn.Dropout(0.5), leaf([1.0] * 16), "random|determinis")


def test_gradcheck_small_gradients():
    """A gradient with the wrong sign passes when it is below atol."""
    passed, _ = _verdict(_scaler(1e-6, -1e-6), leaf([1.0, 2.0]))
    assert not passed, "wrong sign accepted"
