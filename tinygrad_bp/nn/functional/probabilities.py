"""Losses that compare probabilities, entry by entry."""

import math
from typing import Any

from tinygrad_bp.nn.functional.reduction import chosen_reduction, paired, reduced, reshaping
from tinygrad_bp.ops import binary_losses
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import apply
from tinygrad_bp.value.functions.arithmetic import where
from tinygrad_bp.value.grad_fn import named

__all__ = ["binary_cross_entropy", "binary_cross_entropy_with_logits", "kl_div"]


def binary_cross_entropy(
    input: Any,
    target: Any,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """−target · log(input) − (1 − target) · log(1 − input), where `input` is a probability."""
    probability, target = _same_shape("binary_cross_entropy", input, target)
    _require_probabilities(probability, "input", "Apply a sigmoid, or use BCEWithLogitsLoss.")
    _require_probabilities(target, "target", "Label the two classes 0 and 1.")
    each = apply(binary_losses.from_probability, probability, target)
    loss = _finish(each, weight, chosen_reduction(size_average, reduce, reduction))
    return named(loss, "BinaryCrossEntropyBackward0")


def binary_cross_entropy_with_logits(
    input: Any,
    target: Any,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """`binary_cross_entropy` of sigmoid(input), without overflow.

    `pos_weight` multiplies the loss of the positive examples.
    """
    logit, target = _same_shape("binary_cross_entropy_with_logits", input, target)
    each = apply(binary_losses.from_logit, logit, target)
    if pos_weight is not None:
        pos_weight = Tensor._of(pos_weight, each.dtype).to(each.dtype)
        safe = where((logit == -math.inf) & (target == 0), 0, logit)
        if_positive = apply(binary_losses.from_logit, safe, safe.new_ones(()))
        each = each + (pos_weight - 1) * target * if_positive
    loss = _finish(each, weight, chosen_reduction(size_average, reduce, reduction))
    return named(loss, "BinaryCrossEntropyWithLogitsBackward0")


def kl_div(
    input: Any,
    target: Any,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """target · (log target − input), where `input` is a log-probability.

    The reduction "batchmean", the sum over the batch's size, gives the Kullback-Leibler divergence.
    """
    log_probability, target = paired("kl_div", input, target)
    if log_target:
        each = target.exp() * (target - log_probability)
    else:
        impossible = target == 0  # where 0 · log 0 counts as 0
        each = target * where(impossible, 0, where(impossible, 1, target).log() - log_probability)
    reduction = chosen_reduction(size_average, reduce, reduction)
    if reduction != "batchmean":
        return reduced(each, reduction)
    total: Tensor = each.sum()
    return total / len(log_probability) if log_probability.ndim else total


def _same_shape(loss: str, input: Any, target: Any) -> tuple[Tensor, Tensor]:
    prediction, target = paired(loss, input, target)
    if prediction.shape != target.shape:
        shape = tuple(prediction.shape)
        raise ValueError(
            f"{loss} got a prediction of shape {shape} and a target of shape "
            f"{tuple(target.shape)}, which must be the same. Use {reshaping(shape)}."
        )
    return prediction, target


def _require_probabilities(tensor: Tensor, role: str, fix: str) -> None:
    numbers = tensor._array
    if numbers.size and not (numbers.min() >= 0 and numbers.max() <= 1):
        raise RuntimeError(
            f"binary_cross_entropy needs every {role} between 0 and 1, but they run from "
            f"{numbers.min():.4g} to {numbers.max():.4g}. {fix}"
        )


def _finish(each: Tensor, weight: Tensor | None, reduction: str) -> Tensor:
    weighted = each if weight is None else each * Tensor._of(weight, each.dtype).to(each.dtype)
    if weighted.shape != each.shape:
        raise RuntimeError(
            f"the weight would stretch losses of shape {tuple(each.shape)} to "
            f"{tuple(weighted.shape)}; give it the target's shape"
        )
    return reduced(weighted, reduction)
