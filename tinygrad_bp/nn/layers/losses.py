"""Losses as modules. The arithmetic is in `nn.functional`."""

from __future__ import annotations

from typing import Any

from tinygrad_bp.nn import functional as F
from tinygrad_bp.nn.failures import refuse_data
from tinygrad_bp.nn.functional.reduction import chosen_reduction
from tinygrad_bp.nn.module import Module
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.missing import refuse_pytorch


class _Loss(Module):
    """Holds `reduction`. PyTorch's older `size_average` and `reduce` override it when given."""

    def __init__(
        self, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean"
    ) -> None:
        refuse_data(self, size_average, reduce, reduction, call="()(output, target)")
        self.reduction = chosen_reduction(size_average, reduce, reduction)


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


class SmoothL1Loss(_Loss):
    """The absolute error, with its corner rounded off up to an error of `beta`."""

    def __init__(
        self,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
        beta: float = 1.0,
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.beta = beta

    def forward(self, input: Any, target: Any) -> Tensor:
        """The loss of a prediction against a target of the same shape."""
        return F.smooth_l1_loss(input, target, reduction=self.reduction, beta=self.beta)


class HuberLoss(_Loss):
    """Half the squared error up to an error of `delta`, and a straight line beyond it."""

    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        super().__init__(reduction=reduction)
        self.delta = delta

    def forward(self, input: Any, target: Any) -> Tensor:
        """The loss of a prediction against a target of the same shape."""
        return F.huber_loss(input, target, self.reduction, self.delta)


class KLDivLoss(_Loss):
    """The Kullback-Leibler divergence, with reduction="batchmean"."""

    def __init__(
        self,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
        log_target: bool = False,
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.log_target = log_target

    def forward(self, input: Any, target: Any) -> Tensor:
        """The loss of log-probabilities against probabilities."""
        return F.kl_div(input, target, reduction=self.reduction, log_target=self.log_target)


class _WeightedLoss(_Loss):
    weight: Tensor | None

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self._keep_weights("weight", weight)

    def _keep_weights(self, name: str, weights: Tensor | None) -> None:
        if isinstance(weights, str):
            raise TypeError(f"the reduction goes by keyword: write reduction={weights!r}")
        if weights is not None and not isinstance(weights, Tensor):
            refuse_pytorch(weights)
            raise TypeError(
                f"{type(self).__name__} takes a Tensor as {name}, but got "
                f"{type(weights).__name__}. Write {name}=tensor(...).float()."
            )
        self.register_buffer(name, weights)


class BCELoss(_WeightedLoss):
    """The negative log of the probability given to the right answer, yes or no."""

    def forward(self, input: Any, target: Any) -> Tensor:
        """The loss of probabilities (after a sigmoid) against targets from 0 to 1."""
        return F.binary_cross_entropy(input, target, self.weight, reduction=self.reduction)


class BCEWithLogitsLoss(_WeightedLoss):
    """A sigmoid and BCELoss in one, which cannot overflow."""

    pos_weight: Tensor | None

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
        pos_weight: Tensor | None = None,
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        self._keep_weights("pos_weight", pos_weight)

    def forward(self, input: Any, target: Any) -> Tensor:
        """The loss of logits (no sigmoid first) against targets from 0 to 1."""
        return F.binary_cross_entropy_with_logits(
            input, target, self.weight, reduction=self.reduction, pos_weight=self.pos_weight
        )


class NLLLoss(_WeightedLoss):
    """The negative log-probability of the right class."""

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        ignore_index: int = -100,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        self.ignore_index = ignore_index

    def forward(self, input: Any, target: Any) -> Tensor:
        """The loss of log-probabilities (after a LogSoftmax) against class indices."""
        return F.nll_loss(
            input, target, self.weight, ignore_index=self.ignore_index, reduction=self.reduction
        )


class CrossEntropyLoss(_WeightedLoss):
    """The negative log of the softmax probability of the right class."""

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        ignore_index: int = -100,
        reduce: bool | None = None,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        self.ignore_index = ignore_index
        self.label_smoothing = label_smoothing

    def forward(self, input: Any, target: Any) -> Tensor:
        """The loss of logits (no softmax first) against class indices or class probabilities."""
        return F.cross_entropy(
            input,
            target,
            self.weight,
            ignore_index=self.ignore_index,
            reduction=self.reduction,
            label_smoothing=self.label_smoothing,
        )


class CosineSimilarity(Module):
    """The cosine of the angle between each pair of vectors along `dim`."""

    def __init__(self, dim: int = 1, eps: float = 1e-8) -> None:
        self.dim = dim
        self.eps = eps

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        """The cosines, from −1 to 1."""
        return F.cosine_similarity(x1, x2, self.dim, self.eps)


__all__ = [
    "BCELoss",
    "BCEWithLogitsLoss",
    "CosineSimilarity",
    "CrossEntropyLoss",
    "HuberLoss",
    "KLDivLoss",
    "L1Loss",
    "MSELoss",
    "NLLLoss",
    "SmoothL1Loss",
]
