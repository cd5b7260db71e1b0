"""The losses that are fused, for stability or for speed."""

from typing import Any

import numpy as np

from tinygrad_bp.engine import JointOp, Op
from tinygrad_bp.ops.constants import constant
from tinygrad_bp.ops.products import dot


def _squared_error(a: Any, b: Any, scale: float) -> Any:
    error = (a - b).reshape(-1)
    return dot(error, error) * scale


# scale · Σ (a − b)²
squared_error = Op(
    "mse_loss",
    _squared_error,
    lambda g, y, a, b, scale: g * (2 * scale) * (a - b),
    lambda g, y, a, b, scale: g * (2 * scale) * (b - a),
    reads="a b",
    dtypes="float",
    formula=("g * 2 * scale * (a - b)", "g * 2 * scale * (b - a)"),
)


def _cross_entropy(logits: Any, labels: Any, scale: float) -> tuple[Any, Any]:
    samples, classes = logits.shape
    # Short rows are slow to reduce and to index in two dimensions, so use flat positions.
    row_starts = np.arange(0, samples * classes, classes)
    if type(logits) is np.ndarray:
        largest = logits.reshape(-1)[row_starts + logits.argmax(1)]
    else:
        largest = np.max(logits, axis=1)
    shifted = logits - largest[:, None]
    powers = np.exp(shifted)
    totals = dot(powers, constant(1, logits.dtype, classes))
    labelled = row_starts + labels
    losses = np.log(totals) - shifted.reshape(-1)[labelled]
    return dot(losses, constant(scale, logits.dtype, samples)), (powers, totals, labelled)


def _cross_entropy_rule(
    g: Any, y: Any, logits: Any, labels: Any, needed: Any, scale: float, kept: Any
) -> tuple[Any, None]:
    powers, totals, labelled = kept
    g = g * scale
    gradient = (powers * (g / totals)[:, None]).reshape(-1)  # g · softmax
    gradient[labelled] -= g
    return gradient.reshape(logits.shape), None


# scale · Σ −log softmax(logits)[label], for logits (N, C) and labels (N,)
cross_entropy = JointOp(
    "cross_entropy",
    _cross_entropy,
    _cross_entropy_rule,
    keeps=True,
    reads="",
    dtypes="own",
    formula=("g * scale * (softmax(logits) - one_hot(labels))", ""),
)
