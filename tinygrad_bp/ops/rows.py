"""Reductions along short rows, where NumPy's own spend their time getting from row to row.

Each takes its short cut on plain arrays only, so rules that use them still run on Tensors. All
keep the reduced axes, with length 1.
"""

import contextlib
import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tinygrad_bp import engine
from tinygrad_bp.ops.constants import constant
from tinygrad_bp.ops.products import as_rows, dot

Axes = tuple[int, ...]

FEW = 256  # entries, below which no short cut pays
LONG = 4096  # entries in a row, above which a plain running sum loses too many digits


class Plan(NamedTuple):
    """How to sum over some axes of an array, one run of neighbours in memory at a time."""

    order: Axes  # the axes as they lie in memory, outermost first
    runs: list[tuple[int, int, int]]  # for each step, a shape whose middle axis it sums over
    shape: tuple[int, ...]  # of the result, in that order
    back: Axes  # the transposition that undoes `order`


@functools.lru_cache(maxsize=256)
def _plan(shape: tuple[int, ...], strides: tuple[int, ...], dtype: Any, axes: Axes) -> Plan | None:
    """None if no short cut pays."""
    if math.prod(shape) < FEW or dtype.char not in "fd" or 0 in strides:
        return None
    order = sorted(range(len(shape)), key=lambda axis: -strides[axis])
    lengths = [shape[axis] for axis in order]
    runs: list[tuple[int, int, int]] = []
    for place in reversed(range(len(order))):
        if order[place] in axes and lengths[place] > 1:
            before, after = math.prod(lengths[:place]), math.prod(lengths[place + 1 :])
            length, lengths[place] = lengths[place], 1
            if runs and runs[-1][2] == after and runs[-1][1] * length <= LONG:
                length *= runs.pop()[1]  # nothing lies between the two, so they are one run
            runs.append((before, length, after))
    if not runs or any(length > LONG for _, length, _ in runs):
        return None
    return Plan(tuple(order), runs, tuple(lengths), tuple(map(order.index, range(len(order)))))


def _summed(x: Any, runs: list[tuple[int, int, int]], plan: Plan) -> Any:
    """Finish a plan, with a product with a vector of ones for each run."""
    for before, length, after in runs:
        ones = constant(1, x.dtype, length)
        if after == 1:
            x = x.reshape(before, length).dot(ones)
        else:
            x = ones @ x.reshape(before, length, after)
    return x.reshape(plan.shape).transpose(plan.back)


def total(x: Any, axes: Axes) -> Any:
    """The sum over `axes`. With none, it is x itself."""
    if not axes:
        return x
    plan = _plan(x.shape, x.strides, x.dtype, axes) if type(x) is np.ndarray else None
    if plan is None:
        return engine.total(x, axes, True)
    return _summed(x.transpose(plan.order), plan.runs, plan)


def inner(a: Any, b: Any, axes: Axes) -> Any:
    """The sum of a * b over `axes`, if possible without storing a * b."""
    if not (type(a) is type(b) is np.ndarray):
        return total(a * b, axes)
    if axes == (a.ndim - 1,) and b.shape == a.shape[-1:] and b.size <= LONG:
        return dot(as_rows(a), b).reshape(*a.shape[:-1], 1)
    plan = _plan(a.shape, a.strides, a.dtype, axes) if a.shape == b.shape else None
    if plan is not None:
        before, length, after = plan.runs[0]
        if after == 1 and length >= 48:  # np.vecdot pays for each row
            rows = [x.transpose(plan.order).reshape(before, length) for x in (a, b)]
            return _summed(np.vecdot(*rows), plan.runs[1:], plan)
    return total(a * b, axes)


def largest(x: Any, axis: int) -> Any:
    """The largest entry along an axis of an array, or -∞ if there is none."""
    if type(x) is np.ndarray and x.ndim == 2 and x.shape[1] <= 8 and x.size > 1024:
        return np.asfortranarray(x).max(axis, keepdims=True)  # a few long columns
    many_short_rows = axis == x.ndim - 1 and x.ndim > 1 and 0 < x.shape[-1] <= min(256, x.size / 32)
    if type(x) is not np.ndarray or not many_short_rows:
        return np.maximum.reduce(x, axis, keepdims=True, initial=-np.inf)
    row_starts = np.arange(0, x.size, x.shape[-1])
    return x.take(row_starts + x.argmax(-1).reshape(-1)).reshape(*x.shape[:-1], 1)


def unbuffered(x: Any) -> contextlib.AbstractContextManager[None]:
    """If x is large, keep NumPy from copying its long rows to a buffer in order to broadcast."""
    return _small_buffer() if type(x) is np.ndarray and x.size > 65536 else contextlib.nullcontext()


@contextlib.contextmanager
def _small_buffer() -> Iterator[None]:
    with np.errstate():  # which puts the size back
        np.setbufsize(1024)
        yield


def overwrite(ufunc: np.ufunc, spare: Any, other: Any) -> Any:
    """ufunc(spare, other), in the memory of `spare` if that is an array: it is still in cache."""
    if type(spare) is type(other) is np.ndarray:
        return ufunc(spare, other, out=spare)
    return ufunc(spare, other)
