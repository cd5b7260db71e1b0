"""The softmax of scaled dot products, and the mean of the values that it weighs."""

from typing import Any

import numpy as np

from tinygrad_bp.engine import JointOp, unbroadcast
from tinygrad_bp.ops.products import product_like
from tinygrad_bp.ops.reductions import widened
from tinygrad_bp.ops.rows import largest, total
from tinygrad_bp.ops.softmax import softmax_rule


def _scores(query: Any, key: Any, mask: Any, scale: float) -> Any:
    scores = (widened(query) * scale) @ widened(key).mT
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
    of_scores = softmax_rule(g, y, None, y.ndim - 1)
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


def _attention_rule(
    g: Any, y: Any, query: Any, key: Any, mask: Any, value: Any, needed: Any, scale: float
) -> list[Any]:
    weights = attention_weights(query, key, mask, scale=scale)
    of_weights = g @ value.mT
    if of_weights.shape != weights.shape:  # the value has more batch dimensions
        of_weights = unbroadcast(of_weights, weights.shape)
    of_others = _attention_weights_rule(of_weights, weights, query, key, mask, needed, scale)
    return [*of_others, weights.mT @ g if needed[3] else None]


# attention_weights(query, key, mask) @ value. It keeps no weights: its rule finds them again.
attention = JointOp(
    "attention",
    lambda query, key, mask, value, scale: _attention_weights(query, key, mask, scale) @ value,
    _attention_rule,
    reads="query key mask value",
    dtypes="same",
    expects=f"{attention_weights.expects}, and a value (..., S, V)",
)
