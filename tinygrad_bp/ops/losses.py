"""The losses that are fused, for stability or for speed."""

from typing import Any

import numpy as np

from tinygrad_bp.engine import JointOp, Op
from tinygrad_bp.ops.blocks import in_blocks
from tinygrad_bp.ops.constants import constant
from tinygrad_bp.ops.indexing import Index, spread
from tinygrad_bp.ops.products import dot
from tinygrad_bp.ops.selection import clamp_max, clamp_min, gate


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


@in_blocks
def _huber(error: Any, delta: float) -> Any:
    slope = np.clip(error, -delta, delta)
    loss = slope * -0.5
    loss += error
    loss *= slope
    return loss


# error² / 2 up to ±delta, and from there on a straight line
huber = Op(
    "huber",
    _huber,
    lambda g, y, error, delta: g * clamp_max(clamp_min(error, -delta), delta),
    reads="error",
    elementwise=True,
    dtypes="float",
)


def _negative_picks_rule(g: Any, y: Any, x: Any, index: Index, counts: Any) -> Any:
    return spread(gate(-g, counts), index=index, shape=x.shape)


# −x[index] where `counts` holds, and 0 elsewhere
negative_picks = Op(
    "nll_loss",
    lambda x, index, counts: gate(-x[index], counts),
    _negative_picks_rule,
    reads="",
    formula="scatter(-g)",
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
