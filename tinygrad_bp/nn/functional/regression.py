"""Losses on the distance between a prediction and its target."""

from typing import Any

from tinygrad_bp.nn.functional.reduction import fused_scale, paired, reduced
from tinygrad_bp.ops import losses
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import apply


def mse_loss(input: Any, target: Any, *, reduction: str = "mean") -> Tensor:
    """The squared error (input − target)²."""
    prediction, target = paired("mse_loss", input, target)
    numbers = prediction._array
    scale = fused_scale(reduction, numbers.size)
    # In float16 the fused sum would overflow.
    if scale is None or numbers.shape != target._array.shape or numbers.itemsize < 4:
        return reduced((prediction - target) ** 2, reduction)
    return apply(losses.squared_error, prediction, target, scale=scale)


def l1_loss(input: Any, target: Any, *, reduction: str = "mean") -> Tensor:
    """The absolute error |input − target|."""
    prediction, target = paired("l1_loss", input, target)
    return reduced((prediction - target).abs(), reduction)


__all__ = ["l1_loss", "mse_loss"]
