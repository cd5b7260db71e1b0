"""Softmax, its logarithm, and the softmax of scaled dot products that attention uses."""

from typing import Any

import numpy as np

from tinygrad_bp.engine import JointOp, Op
from tinygrad_bp.ops.products import product_like
from tinygrad_bp.ops.rows import inner, largest, overwrite, total


def _along(x: Any, axis: int) -> tuple[int, ...]:
    return (axis,) if x.ndim else ()


def _widened(x: Any) -> Any:
    """x, or float32 in place of float16, which is too coarse for the steps on the way."""
    return x.astype(np.float32) if x.itemsize < 4 else x


def _shifted(x: Any, axis: int) -> Any:
    """x less its largest entry, which changes no softmax and keeps exp from overflowing."""
    return (_widened(x) - largest(x, axis))[...]  # an array, even with no dimensions


def _softmax(x: Any, axis: int) -> Any:
    shifted = _shifted(x, axis)
    powers = np.exp(shifted, out=shifted)
    powers /= total(powers, _along(x, axis))
    return powers.astype(x.dtype, copy=False)


def _softmax_rule(g: Any, y: Any, x: Any, axis: int) -> Any:
    return overwrite(np.multiply, g - inner(g, y, _along(y, axis)), y)


def _log_softmax(x: Any, axis: int) -> Any:
    shifted = _shifted(x, axis)
    shifted -= np.log(total(np.exp(shifted), _along(x, axis)))
    return shifted.astype(x.dtype, copy=False)


def _log_softmax_rule(g: Any, y: Any, x: Any, axis: int) -> Any:
    return g - np.exp(y) * total(g, _along(y, axis))


softmax = Op(
    "softmax", _softmax, _softmax_rule, reads="y", dtypes="float", formula="y * (g - Σ(g * y))"
)
log_softmax = Op(
    "log_softmax",
    _log_softmax,
    _log_softmax_rule,
    reads="y",
    dtypes="float",
    formula="g - exp(y) * Σ(g)",
)


def _scores(query: Any, key: Any, mask: Any, scale: float) -> Any:
    scores = (_widened(query) * scale) @ _widened(key).mT
    return scores if mask is None else np.add(scores, mask, out=scores)


def _attention_weights(query: Any, key: Any, mask: Any, scale: float) -> Any:
    scores = _scores(query, key, mask, scale)
    last = scores.ndim - 1
    if type(scores) is np.ndarray:
        # Scores are nearly always moderate, and then softmax can do without its costly shift.
        powers = np.exp(scores, out=scores)
        totals = total(powers, (last,))
        if totals.min(initial=1) > 1e-15 and totals.max(initial=1) < 1e30:
            return np.divide(powers, totals, out=powers).astype(query.dtype, copy=False)
        scores = _scores(query, key, mask, scale)
    # A row that is masked all along must come out as zeros: hence no -∞ + ∞, and no 0 / 0.
    scores -= np.maximum(largest(scores, last), np.finfo(scores.dtype).min)
    powers = np.exp(scores, out=scores)
    totals = np.maximum(total(powers, (last,)), 1)  # in any other row, one power is e⁰
    powers /= totals
    return powers.astype(query.dtype, copy=False)


def _attention_weights_rule(
    g: Any, y: Any, query: Any, key: Any, mask: Any, needed: Any, scale: float
) -> list[Any]:
    of_scores = _softmax_rule(g, y, None, y.ndim - 1)
    of_query = product_like(of_scores, key, query) * scale if needed[0] else None
    of_key = product_like(of_scores.mT, query, key) * scale if needed[1] else None
    return [of_query, of_key, of_scores]


# softmax(scale · query keyᵀ + mask) along the keys. The mask may be None.
attention_weights = JointOp(
    "attention_weights",
    _attention_weights,
    _attention_weights_rule,
    reads=("y key", "y query", "y"),
    dtypes="same",
    expects="a query (..., L, E), a key (..., S, E) and a mask that broadcasts to (..., L, S)",
)
