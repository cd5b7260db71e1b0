"""Softmax and its logarithm."""

from typing import Any

import numpy as np

from tinygrad_bp.engine import Op
from tinygrad_bp.ops.reductions import widened
from tinygrad_bp.ops.rows import inner, largest, overwrite, total


def _along(x: Any, axis: int) -> tuple[int, ...]:
    return (axis,) if x.ndim else ()


def _shifted(x: Any, axis: int) -> Any:
    """x less its largest entry, which changes no softmax and keeps exp from overflowing."""
    return (widened(x) - largest(x, axis))[...]  # an array, even with no dimensions


def _softmax(x: Any, axis: int) -> Any:
    shifted = _shifted(x, axis)
    powers = np.exp(shifted, out=shifted)
    powers /= total(powers, _along(x, axis))
    return powers.astype(x.dtype, copy=False)


def softmax_rule(g: Any, y: Any, x: Any, axis: int) -> Any:
    """y · (g − Σ g y)."""
    return overwrite(np.multiply, g - inner(g, y, _along(y, axis)), y)


def _log_softmax(x: Any, axis: int) -> Any:
    shifted = _shifted(x, axis)
    shifted -= np.log(total(np.exp(shifted), _along(x, axis)))
    return shifted.astype(x.dtype, copy=False)


def _log_softmax_rule(g: Any, y: Any, x: Any, axis: int) -> Any:
    through_total = overwrite(np.multiply, np.exp(y), -total(g, _along(y, axis)))
    return overwrite(np.add, through_total, g)


softmax = Op(
    "softmax", _softmax, softmax_rule, reads="y", dtypes="float", formula="y * (g - Σ(g * y))"
)
log_softmax = Op(
    "log_softmax",
    _log_softmax,
    _log_softmax_rule,
    reads="y",
    dtypes="float",
    formula="g - exp(y) * Σ(g)",
)
