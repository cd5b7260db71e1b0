"""Ops that fold axes away. `axis` is a tuple of axes that count from 0."""

import functools
import math
from typing import Any

import numpy as np

from tinygrad_bp.engine import Op, total
from tinygrad_bp.engine.op import Rule
from tinygrad_bp.ops import rows
from tinygrad_bp.ops.rows import Axes
from tinygrad_bp.ops.selection import gate, is_long_float
from tinygrad_bp.ops.shapes import broadcast

_LONG_SUM = 1024  # terms, above which a running sum in float32 loses too many digits
_LONG_ROW = 256  # terms, above which np.sum's cost for each row no longer counts


def with_axes_kept(reduced: Any, x: Any, axis: Axes) -> Any:
    """A reduction of x, or its gradient, shaped so that it broadcasts against x."""
    return reduced.reshape([1 if i in axis else length for i, length in enumerate(x.shape)])


def count(x: Any, axis: Axes) -> int:
    """How many entries fold into each entry of the result."""
    return math.prod([x.shape[i] for i in axis])


def widened(x: Any) -> Any:
    """x, or float32 in place of float16, whose sums and squares soon round off or overflow."""
    return np.astype(x, np.float32) if x.dtype == np.float16 else x


def in_long_runs(reduce: Rule) -> Rule:
    """Spare a reduction a short last axis: NumPy pays a fixed cost for each run along memory."""

    @functools.wraps(reduce)
    def forward(x: Any, **options: Any) -> Any:
        narrow = type(x) is np.ndarray and x.size > 1024 and 1 < x.shape[-1] <= 8
        if not (narrow and x.flags.c_contiguous and len(options["axis"]) < x.ndim):
            return reduce(x, **options)
        last_outermost = np.moveaxis(np.moveaxis(x, -1, 0).copy(), 0, -1)
        return np.ascontiguousarray(reduce(last_outermost, **options))

    return forward


def summed(x: Any, axis: Axes, keepdims: Any) -> Any:
    """The sum over `axis`. Along memory, np.sum adds in pairs, which rounds the least."""
    if x.dtype == np.float16:  # in which the running sum would be rounded at each step
        return np.astype(summed(np.astype(x, np.float32), axis, keepdims), x.dtype)
    if not (is_long_float(x) and 0 < len(axis) < x.ndim):
        return total(x, axis, keepdims)
    if len(axis) == 1 and x.strides[axis[0]] == x.itemsize and x.shape[axis[0]] > _LONG_ROW:
        return total(x, axis, keepdims)
    longest = max(axis, key=x.shape.__getitem__)
    if x.shape[longest] > _LONG_SUM:
        return _in_halves(x, axis, keepdims, longest).astype(x.dtype)
    sums = rows.total(x, axis)
    return sums if keepdims else sums.squeeze(axis)


def _in_halves(x: Any, axis: Axes, keepdims: Any, longest: int) -> Any:
    """A sum that keeps its digits: add one half of x to the other, and finish in 64 bits."""
    half = x.shape[longest] // 2
    if half < _LONG_SUM // 2:
        return np.add.reduce(x, axis, np.float64, keepdims=keepdims)
    first, second, odd_one = np.split(x, [half, 2 * half], longest)
    return _in_halves(first + second, axis, keepdims, longest) + total(odd_one, axis, keepdims)


def _mean(x: Any, axis: Axes, keepdims: bool) -> Any:
    if x.dtype == np.float16:  # whose sum soon overflows
        return np.astype(_mean(np.astype(x, np.float32), axis, keepdims), x.dtype)
    return summed(x, axis, keepdims) / count(x, axis)


def _sum_rule(g: Any, y: Any, x: Any, axis: Axes, keepdims: bool) -> Any:
    return broadcast(with_axes_kept(g, x, axis), shape=x.shape)


sum = Op("sum", in_long_runs(summed), _sum_rule, reads="", formula="expand(g)")
mean = Op(
    "mean",
    in_long_runs(_mean),
    lambda g, y, x, axis, keepdims: _sum_rule(g / count(x, axis), y, x, axis, keepdims),
    reads="",
    dtypes="float",
    formula="expand(g) / n",
)


def extreme_rule(g: Any, y: Any, x: Any, axis: Axes, keepdims: bool) -> Any:
    """Tied entries share the gradient equally. A NaN wins, although it equals nothing."""
    winners = (x == with_axes_kept(y, x, axis)) | (x != x)
    ties = np.add.reduce(winners, axis, keepdims=True)
    return gate(with_axes_kept(g, x, axis) / ties, winners)


amax = Op(
    "max",
    in_long_runs(lambda x, axis, keepdims: np.maximum.reduce(x, axis, keepdims=keepdims)),
    extreme_rule,
    reads="y x",
    expects="at least one entry",
    formula="to_largest(g, x)",
)
amin = Op(
    "min",
    in_long_runs(lambda x, axis, keepdims: np.minimum.reduce(x, axis, keepdims=keepdims)),
    extreme_rule,
    reads="y x",
    expects="at least one entry",
    formula="to_smallest(g, x)",
)

argmax = Op("argmax", lambda x, **how: x.argmax(**how), expects="at least one entry")
argmin = Op("argmin", lambda x, **how: x.argmin(**how), expects="at least one entry")
all = Op("all", lambda x, **how: np.logical_and.reduce(x, **how), dtypes="own")
any = Op("any", lambda x, **how: np.logical_or.reduce(x, **how), dtypes="own")
