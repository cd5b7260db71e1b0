"""Layers that normalise their input, and then scale and shift it by learned amounts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tinygrad_bp.nn import functional as F
from tinygrad_bp.nn import init
from tinygrad_bp.nn.module import Module
from tinygrad_bp.nn.parameter import Parameter
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.creation import ones, tensor, zeros
from tinygrad_bp.value.size import integers_from


class _Norm(Module):
    """A scale that starts at 1 and a shift that starts at 0. Either may be None."""

    weight: Parameter | None
    bias: Parameter | None

    def __init__(self, shape: Sequence[int], weight: bool, bias: bool, **options: Any) -> None:
        self.register_parameter("weight", Parameter(ones(shape, **options)) if weight else None)
        shifts = weight and bias
        self.register_parameter("bias", Parameter(zeros(shape, **options)) if shifts else None)

    def reset_parameters(self) -> None:
        """Go back to a scale of 1 and a shift of 0."""
        if self.weight is not None:
            init.ones_(self.weight)
        if self.bias is not None:
            init.zeros_(self.bias)


class LayerNorm(_Norm):
    """Gives each sample mean 0 and variance 1 over its last dimensions, `normalized_shape`."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.normalized_shape = shape = integers_from([normalized_shape])
        self.eps = eps
        self.elementwise_affine = elementwise_affine
        super().__init__(shape, elementwise_affine, bias, device=device, dtype=dtype)

    def forward(self, input: Tensor) -> Tensor:
        """Normalise an input (..., *normalized_shape)."""
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        """The shape and the settings."""
        settings = self._settings("eps", "elementwise_affine")
        return f"{self.normalized_shape}, {settings}, bias={self.bias is not None}"


class RMSNorm(_Norm):
    """Divides each sample by its root mean square over its last dimensions, `normalized_shape`."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.normalized_shape = shape = integers_from([normalized_shape])
        self.eps = eps
        self.elementwise_affine = elementwise_affine
        super().__init__(shape, elementwise_affine, bias=False, device=device, dtype=dtype)

    def forward(self, x: Tensor) -> Tensor:
        """Normalise an input (..., *normalized_shape)."""
        return F.rms_norm(x, self.normalized_shape, self.weight, self.eps)

    def extra_repr(self) -> str:
        """The shape and the settings."""
        return f"{self.normalized_shape}, {self._settings('eps', 'elementwise_affine')}"


class GroupNorm(_Norm):
    """Gives each group of channels in each sample mean 0 and variance 1."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        if num_groups < 1 or num_channels % num_groups:
            raise ValueError(
                f"GroupNorm's num_channels ({num_channels}) must be divisible by num_groups "
                f"({num_groups}). The order is GroupNorm(num_groups, num_channels)."
            )
        self.num_groups = num_groups
        self.num_channels = num_channels
        self.eps = eps
        self.affine = affine
        super().__init__([num_channels], affine, bias, device=device, dtype=dtype)

    def forward(self, input: Tensor) -> Tensor:
        """Normalise an input (N, num_channels, ...)."""
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        """The sizes and the settings."""
        settings = self._settings("eps", "affine")
        return f"{self.num_groups}, {self.num_channels}, {settings}, bias={self.bias is not None}"


class _BatchNorm(_Norm):
    """Normalises each channel: by the batch in training, by running averages after `eval()`.

    With `momentum=None`, the running averages weigh all batches so far equally.
    """

    _layouts: tuple[str, ...]  # the shapes that it takes, with a letter to a dimension
    running_mean: Tensor | None
    running_var: Tensor | None
    num_batches_tracked: Tensor | None

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        self.num_features = num_features
        self.eps = eps
        self.momentum = momentum
        self.affine = affine
        self.track_running_stats = track_running_stats
        super().__init__([num_features], affine, bias, device=device, dtype=dtype)
        statistics = {
            "running_mean": zeros(num_features, dtype=dtype),
            "running_var": ones(num_features, dtype=dtype),
            "num_batches_tracked": tensor(0),
        }
        for name, start in statistics.items():
            self.register_buffer(name, start if track_running_stats else None)

    def reset_running_stats(self) -> None:
        """Forget the batches seen so far."""
        starts = (self.running_mean, 0), (self.running_var, 1), (self.num_batches_tracked, 0)
        for statistic, start in starts:
            if statistic is not None and self.track_running_stats:
                statistic.fill_(start)

    def reset_parameters(self) -> None:
        """Go back to a scale of 1 and a shift of 0, and forget the batches seen so far."""
        super().reset_parameters()
        self.reset_running_stats()

    def forward(self, input: Tensor) -> Tensor:
        """Normalise an input that has its channels in dimension 1."""
        if isinstance(input, Tensor) and input.ndim not in map(len, self._layouts):
            shapes = " or ".join(f"({', '.join(layout)})" for layout in self._layouts)
            raise ValueError(
                f"{type(self).__name__}({self.num_features}) expected an input {shapes}, but got "
                f"shape {tuple(input.shape)}. One sample needs x.unsqueeze(0); BatchNorm1d is for "
                "vectors and sequences, and BatchNorm2d for images."
            )
        frozen = self.training and not self.track_running_stats
        mean, variance = (None, None) if frozen else (self.running_mean, self.running_var)
        counter = self.num_batches_tracked if self.training and not frozen else None
        momentum = self.momentum
        if momentum is None:
            momentum = 0.0 if counter is None else 1 / (counter.item() + 1)

        by_batch = self.training or mean is None
        output = F.batch_norm(
            input, mean, variance, self.weight, self.bias, by_batch, momentum, self.eps
        )
        if counter is not None:  # only now, since a batch that is refused does not count
            counter.fill_(counter.item() + 1)
        return output

    def extra_repr(self) -> str:
        """The size and the settings."""
        return (
            f"{self.num_features}, {self._settings('eps', 'momentum', 'affine')}, "
            f"bias={self.bias is not None}, {self._settings('track_running_stats')}"
        )


class BatchNorm1d(_BatchNorm):
    """Batch normalisation of vectors (N, C) or sequences (N, C, L)."""

    _layouts = ("NC", "NCL")


class BatchNorm2d(_BatchNorm):
    """Batch normalisation of images (N, C, H, W)."""

    _layouts = ("NCHW",)


__all__ = ["BatchNorm1d", "BatchNorm2d", "GroupNorm", "LayerNorm", "RMSNorm"]
