"""Losses on the distance between a prediction and its target."""

from typing import Any

from tinygrad_bp.nn.functional.reduction import chosen_reduction, fused_scale, paired, reduced
from tinygrad_bp.ops import losses
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import apply
from tinygrad_bp.value.grad_fn import named

__all__ = ["huber_loss", "l1_loss", "mse_loss", "smooth_l1_loss"]


def mse_loss(
    input: Any,
    target: Any,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The squared error (input − target)². With `weight`, the mean is a weighted one."""
    if size_average is not None or reduce is not None:
        reduction = chosen_reduction(size_average, reduce, reduction)
    prediction, target = paired("mse_loss", input, target)
    numbers = prediction._array
    scale = fused_scale(reduction, numbers.size)
    alike = numbers.shape == target._array.shape
    if scale and alike and weight is None and numbers.itemsize > 2:  # float16 would overflow
        return apply(losses.squared_error, prediction, target, scale=scale)
    return named(_weighted((prediction - target) ** 2, weight, reduction), "MseLossBackward0")


def l1_loss(
    input: Any,
    target: Any,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The absolute error |input − target|. With `weight`, the mean is a weighted one."""
    prediction, target = paired("l1_loss", input, target)
    reduction = chosen_reduction(size_average, reduce, reduction)
    return _weighted((prediction - target).abs(), weight, reduction)


def huber_loss(
    input: Any,
    target: Any,
    reduction: str = "mean",
    delta: float = 1.0,
    weight: Tensor | None = None,
) -> Tensor:
    """Half the squared error up to an error of `delta`, and a straight line beyond it."""
    if not delta > 0:
        raise RuntimeError(f"huber_loss needs a delta above 0, not {delta}")
    each = _huber("huber_loss", input, target, delta)
    return named(
        reduced(each if weight is None else each * weight, reduction), "HuberLossBackward0"
    )


def smooth_l1_loss(
    input: Any,
    target: Any,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """The absolute error, with its corner rounded off up to an error of `beta`."""
    if not beta >= 0:
        raise RuntimeError(f"smooth_l1_loss needs a beta of 0 or more, not {beta}")
    reduction = chosen_reduction(size_average, reduce, reduction)
    if beta == 0:
        return l1_loss(input, target, reduction=reduction)
    each = _huber("smooth_l1_loss", input, target, beta)
    return named(reduced(each, reduction) / beta, "SmoothL1LossBackward0")


def _huber(loss: str, input: Any, target: Any, delta: float) -> Tensor:
    prediction, target = paired(loss, input, target)
    error: Tensor = prediction - target
    return apply(losses.huber, error, delta=float(delta))


def _weighted(each: Tensor, weight: Tensor | None, reduction: str) -> Tensor:
    if weight is None:
        return reduced(each, reduction)
    if weight.shape != each.shape:
        raise ValueError(
            f"weight needs the input's shape {tuple(each.shape)}, not {tuple(weight.shape)}"
        )
    if reduction == "mean":
        return (each * weight).sum() / weight.sum()
    return reduced(each * weight, reduction)
