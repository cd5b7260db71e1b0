"""Faults that users of autograd libraries have met. Each docstring names the fault to avoid."""

import re

import numpy as np

import tinygrad_bp as tb

ERRORS = (RuntimeError, ValueError, TypeError, IndexError, ArithmeticError)
MUTATED = "in-?place|modified|read-only|changed"


def leaf(data):
    return tb.tensor(data, dtype=tb.float64, requires_grad=True)


def const(data):
    return tb.tensor(data, dtype=tb.float64)


def same(got, want, rtol=1e-6, atol=0.0):
    """Equal shape and values; NaN never matches."""
    assert got is not None, f"got None, want {want}"
    got = np.asarray(got.tolist() if hasattr(got, "tolist") else got)
    ok = got.shape == np.shape(want) and np.allclose(got, want, rtol=rtol, atol=atol)
    assert ok, f"got {got.tolist()}, want {want}"


def _is_clear(err, words):
    accident = isinstance(err, (NotImplementedError, RecursionError))
    return not accident and re.search(words, str(err), re.I)


def refuses(action, words):
    """`action` must raise an error whose message matches `words`."""
    try:
        got = action()
    except ERRORS as err:
        if not _is_clear(err, words):
            raise
    else:
        raise AssertionError(f"no error, got {got!r}")


def right_or_error(action, want, words):
    try:
        got = action()
    except ERRORS as err:
        if not _is_clear(err, words):
            raise
    else:
        same(got, want)


def grad_of(out, x):
    out.sum().backward()
    return x.grad
