"""Losses on the distance between a prediction and its target."""

from typing import Any

from tinygrad_bp.nn.functional.reduction import fused_scale, paired, reduced
from tinygrad_bp.ops import losses
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import apply


def mse_loss(input: Any, target: Any, *, reduction: str = "mean") -> Tensor:
    """The squared error (input − target)²."""
    prediction, target = paired("mse_loss", input, target)
    scale = fused_scale(reduction, prediction._array.size)
    if scale is None or prediction._array.shape != target._array.shape:
        return reduced((prediction - target) ** 2, reduction)
    return apply(losses.squared_error, prediction, target, scale=scale)


def l1_loss(input: Any, target: Any, *, reduction: str = "mean") -> Tensor:
    """The absolute error |input − target|."""
    prediction, target = paired("l1_loss", input, target)
    return reduced((prediction - target).abs(), reduction)
