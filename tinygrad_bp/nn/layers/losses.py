"""Losses as modules. The arithmetic is in `nn.functional`."""

from __future__ import annotations

from typing import Any

from tinygrad_bp.nn import functional as F
from tinygrad_bp.nn.module import Module
from tinygrad_bp.value import Tensor


class _Loss(Module):
    """Holds `reduction`. PyTorch's older `size_average` and `reduce` override it when given."""

    def __init__(
        self, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean"
    ) -> None:
        if isinstance(size_average, (str, Tensor)):
            name = type(self).__name__
            raise TypeError(
                f"{name} got {type(size_average).__name__} as size_average. Build the loss first, "
                f"then call it: {name}(reduction='mean')(output, target)."
            )
        if reduce is not None and not reduce:
            reduction = "none"
        elif size_average is not None or reduce is not None:
            reduction = "mean" if size_average is None or size_average else "sum"
        self.reduction = reduction


class MSELoss(_Loss):
    """The squared error (input − target)², averaged unless `reduction` is "sum" or "none"."""

    def forward(self, input: Any, target: Any) -> Any:
        """The loss of a prediction against a target of the same shape."""
        return F.mse_loss(input, target, reduction=self.reduction)


class L1Loss(_Loss):
    """The absolute error |input − target|, averaged unless `reduction` is "sum" or "none"."""

    def forward(self, input: Any, target: Any) -> Any:
        """The loss of a prediction against a target of the same shape."""
        return F.l1_loss(input, target, reduction=self.reduction)


class CrossEntropyLoss(_Loss):
    """The negative log of the softmax probability of the right class."""

    weight: Tensor | None

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        ignore_index: int = -100,
        reduce: bool | None = None,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.register_buffer("weight", weight)
        self.ignore_index = ignore_index
        self.label_smoothing = label_smoothing

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        """The loss of logits (no softmax first) against class indices or class probabilities."""
        return F.cross_entropy(
            input,
            target,
            weight=self.weight,
            ignore_index=self.ignore_index,
            reduction=self.reduction,
            label_smoothing=self.label_smoothing,
        )


__all__ = ["CrossEntropyLoss", "L1Loss", "MSELoss"]
