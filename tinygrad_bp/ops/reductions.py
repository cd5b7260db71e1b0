"""Ops that fold axes away. `axis` is a tuple of axes that count from 0."""

import math
from typing import Any

import numpy as np

from tinygrad_bp.engine import Op, total
from tinygrad_bp.ops.selection import gate
from tinygrad_bp.ops.shapes import broadcast

Axes = tuple[int, ...]


def with_axes_kept(reduced: Any, x: Any, axis: Axes) -> Any:
    """A reduction of x, or its gradient, shaped so that it broadcasts against x."""
    return reduced.reshape([1 if i in axis else length for i, length in enumerate(x.shape)])


def count(x: Any, axis: Axes) -> int:
    """How many entries fold into each entry of the result."""
    return math.prod([x.shape[i] for i in axis])


def _sum(x: Any, axis: Axes, keepdims: Any) -> Any:
    return total(x, axis, keepdims)


def _mean(x: Any, axis: Axes, keepdims: bool) -> Any:
    if x.dtype == np.float16:  # whose sum soon overflows
        return np.astype(_mean(np.astype(x, np.float32), axis, keepdims), x.dtype)
    return total(x, axis, keepdims) / count(x, axis)


def _sum_rule(g: Any, y: Any, x: Any, axis: Axes, keepdims: bool) -> Any:
    return broadcast(with_axes_kept(g, x, axis), shape=x.shape)


sum = Op("sum", _sum, _sum_rule, reads="", formula="expand(g)")
mean = Op(
    "mean",
    _mean,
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
    lambda x, axis, keepdims: np.maximum.reduce(x, axis, keepdims=keepdims),
    extreme_rule,
    reads="y x",
    expects="at least one entry",
    formula="to_largest(g, x)",
)
amin = Op(
    "min",
    lambda x, axis, keepdims: np.minimum.reduce(x, axis, keepdims=keepdims),
    extreme_rule,
    reads="y x",
    expects="at least one entry",
    formula="to_smallest(g, x)",
)

argmax = Op("argmax", np.argmax, expects="at least one entry")
argmin = Op("argmin", np.argmin, expects="at least one entry")
all = Op("all", np.all)
any = Op("any", np.any)
