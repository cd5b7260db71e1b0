"""The loss of a yes-or-no prediction, from a probability or from a raw score."""

from typing import Any

import numpy as np

from tinygrad_bp.engine import Op
from tinygrad_bp.ops.blocks import in_blocks
from tinygrad_bp.ops.elementwise import log1p, sigmoid
from tinygrad_bp.ops.selection import gate


def _log(x: Any) -> Any:
    return np.maximum(np.log(x), -100)  # so that a certain, wrong answer costs a finite loss


def _log_of_rest(p: Any) -> Any:
    return np.maximum(log1p(-p), -100)


from_probability = Op(
    "binary_cross_entropy",
    lambda p, t: (t - 1) * _log_of_rest(p) - t * _log(p),
    lambda g, y, p, t: g * (p - t) / np.maximum(p * (1 - p), 1e-12),
    lambda g, y, p, t: g * (_log_of_rest(p) - _log(p)),
    reads=("p t", "p"),
    elementwise=True,
    dtypes="float",
)


@in_blocks
def _from_logit(x: Any, t: Any) -> Any:
    # Far from 0 the loss is a straight line. Where that is flat, even an infinite x costs nothing.
    slope = (x > 0) - t
    return gate(x * slope, slope != 0) + log1p(np.exp(-np.abs(x)))


from_logit = Op(
    "binary_cross_entropy_with_logits",
    _from_logit,
    lambda g, y, x, t: g * (sigmoid(x) - t),
    lambda g, y, x, t: g * -x,
    reads=("x t", "x"),
    elementwise=True,
    dtypes="float",
)
