"""Sums over stretches of an axis, which adaptive pooling takes.

Cut a line into as many equal parts as the input has entries, and again as the result has. An entry
of the result sums the inputs whose parts overlap its own. Overlapping is mutual, so the derivative
is the same op, back to the input's length.
"""

import functools
from typing import Any

import numpy as np

from tinygrad_bp.engine import Op
from tinygrad_bp.ops.products import as_rows
from tinygrad_bp.ops.selection import gate

SHORT = 32  # with a side up to this long, a product with a matrix of 0 and 1 is the fastest sum


def limits(length: int, count: int) -> tuple[Any, Any]:
    """Where each of `count` stretches of `length` entries starts and ends."""
    cuts = np.arange(count + 1) * length
    return cuts[:-1] // max(count, 1), -(-cuts[1:] // max(count, 1))


@functools.lru_cache(maxsize=16)
def _membership(length: int, count: int, dtype: Any) -> Any:
    """A row for each entry, with 1 in the column of each stretch that has it."""
    starts, ends = limits(length, count)
    entries = np.arange(length)[:, None]
    return ((starts <= entries) & (entries < ends)).astype(dtype)


def _by_product(x: Any, axis: int, count: int) -> Any:
    matrix = _membership(x.shape[axis], count, x.dtype)
    if axis == -1:
        return (as_rows(x) @ matrix).reshape(*x.shape[:-1], count)
    return matrix.T @ x


def _by_gathering(x: Any, axis: int, count: int) -> Any:
    starts, ends = limits(x.shape[axis], count)
    members = starts[:, None] + np.arange((ends - starts).max(initial=0))
    trailing = (slice(None),) * (-1 - axis)
    entries = x[(..., members.clip(max=x.shape[axis] - 1), *trailing)]
    belongs = (members < ends[:, None]).reshape(*members.shape, *[1] * len(trailing))
    return np.sum(gate(entries, belongs), axis)


def _stretch_sums(x: Any, counts: tuple[int, ...]) -> Any:
    for axis, count in enumerate(counts, -len(counts)):
        quick = type(x) is np.ndarray and min(x.shape[axis], count) <= SHORT
        sums = _by_product(x, axis, count) if quick else None
        # In a product, 0 · ∞ would carry a NaN into stretches that have no ∞.
        x = _by_gathering(x, axis, count) if sums is None or np.isnan(sums).any() else sums
    return x


# `counts` has the result's last length, or its last two.
stretch_sums: Op = Op(
    "stretch_sums",
    _stretch_sums,
    lambda g, y, x, counts: stretch_sums(g, counts=tuple(x.shape[-len(counts) :])),
    reads="",
    formula="to_whole_stretch(g)",
)
