"""Reductions along short rows, where NumPy's own spend their time getting from row to row.

Each takes its short cut on plain arrays only, so rules that use them still run on Tensors. All
keep the reduced axes, with length 1.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from tinygrad_bp import engine
from tinygrad_bp.ops.constants import constant

Axes = tuple[int, ...]

FEW = 256  # entries, below which no short cut pays
LONG = 4096  # entries in a row, above which a plain running sum loses too many digits


class Folding(NamedTuple):
    """An array seen as (before, middle, after), of which a sum leaves the middle."""

    before: int
    after: int
    result_shape: tuple[int, ...]


@functools.lru_cache(maxsize=256)
def _folding(shape: tuple[int, ...], dtype: Any, axes: Axes) -> Folding | None:
    """How matrix products can sum over `axes`, or None if they cannot or should not."""
    left = [axis for axis in range(len(shape)) if axis not in axes]
    if not left or left[-1] - left[0] >= len(left):  # the middle is not in one piece
        return None
    before, after = math.prod(shape[: left[0]]), math.prod(shape[left[-1] + 1 :])
    if math.prod(shape) < FEW or not 1 < max(before, after) <= LONG or dtype.char not in "fd":
        return None
    return Folding(before, after, tuple(n if i in left else 1 for i, n in enumerate(shape)))


def total(x: Any, axes: Axes) -> Any:
    """The sum over `axes`, as products with vectors of ones."""
    folding = _folding(x.shape, x.dtype, axes) if type(x) is np.ndarray else None
    if folding is None:
        return engine.total(x, axes, True)
    before, after, shape = folding
    if after > 1:
        x = x.reshape(-1, after).dot(constant(1, x.dtype, after))
    if before > 1:
        x = constant(1, x.dtype, before).dot(x.reshape(before, -1))
    return x.reshape(shape)


def inner(a: Any, b: Any, axes: Axes) -> Any:
    """The sum of a * b over `axes`, for equal shapes, if possible without storing a * b."""
    folding = _folding(a.shape, a.dtype, axes) if type(a) is type(b) is np.ndarray else None
    if folding is None or folding.after < 48:
        return total(a * b, axes)
    before, after, shape = folding
    sums = np.vecdot(a.reshape(before, -1, after), b.reshape(before, -1, after))
    return (total(sums, (0,)) if before > 1 else sums).reshape(shape)


def largest(x: Any, axis: int) -> Any:
    """The largest entry along an axis of an array, or -∞ if there is none."""
    if type(x) is not np.ndarray or x.size < FEW or axis != x.ndim - 1 or x.shape[-1] > 256:
        return np.maximum.reduce(x, axis, keepdims=True, initial=-np.inf)
    row_starts = np.arange(0, x.size, x.shape[-1])
    return x.take(row_starts + x.argmax(-1).reshape(-1)).reshape(*x.shape[:-1], 1)


def overwrite(ufunc: np.ufunc, spare: Any, other: Any) -> Any:
    """ufunc(spare, other), in the memory of `spare` if that is an array: it is still in cache."""
    if type(spare) is type(other) is np.ndarray:
        return ufunc(spare, other, out=spare)
    return ufunc(spare, other)
