"""Pooling layers."""

from typing import Any

from tinygrad_bp.nn.functional.pooling import OutputSize, adaptive_avg_pool, avg_pool, max_pool
from tinygrad_bp.nn.functional.windows import Ints
from tinygrad_bp.nn.module import Module
from tinygrad_bp.value import Tensor


class _MaxPool(Module):
    _rank: int

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        dilation: Ints = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        self.kernel_size = kernel_size
        self.stride = kernel_size if stride is None else stride
        self.padding = padding
        self.dilation = dilation
        self.return_indices = return_indices
        self.ceil_mode = ceil_mode

    def forward(self, input: Tensor) -> Any:
        """The largest entry of each window and, with `return_indices`, where it was."""
        name = f"{type(self).__name__}({self.kernel_size})"
        window = (self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode)
        return max_pool(name, self._rank, input, *window, self.return_indices)

    def extra_repr(self) -> str:
        """How the window slides."""
        return self._settings("kernel_size", "stride", "padding", "dilation", "ceil_mode")


class MaxPool1d(_MaxPool):
    """Keep the largest entry of each window of sequences (N, C, length)."""

    _rank = 1


class MaxPool2d(_MaxPool):
    """Keep the largest entry of each window of images (N, C, H, W)."""

    _rank = 2


class AvgPool2d(Module):
    """Keep the mean of each window of images (N, C, H, W)."""

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        self.kernel_size = kernel_size
        self.stride = kernel_size if stride is None else stride
        self.padding = padding
        self.ceil_mode = ceil_mode
        self.count_include_pad = count_include_pad
        self.divisor_override = divisor_override

    def forward(self, input: Tensor) -> Tensor:
        """The mean of each window."""
        name = f"{type(self).__name__}({self.kernel_size})"
        window = (self.kernel_size, self.stride, self.padding, self.ceil_mode)
        return avg_pool(name, 2, input, *window, self.count_include_pad, self.divisor_override)

    def extra_repr(self) -> str:
        """How the window slides."""
        return self._settings("kernel_size", "stride", "padding")


class _AdaptiveAvgPool(Module):
    _rank: int

    def __init__(self, output_size: OutputSize) -> None:
        self.output_size = output_size

    def forward(self, input: Tensor) -> Tensor:
        """The means of as many windows as `output_size` asks for."""
        return adaptive_avg_pool(type(self).__name__, self._rank, input, self.output_size)

    def extra_repr(self) -> str:
        """The size of the result."""
        return self._settings("output_size")


class AdaptiveAvgPool1d(_AdaptiveAvgPool):
    """Average sequences (N, C, length) of any length down to `output_size`."""

    _rank = 1


class AdaptiveAvgPool2d(_AdaptiveAvgPool):
    """Average images (N, C, H, W) of any size down to `output_size`."""

    _rank = 2


__all__ = ["AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "AvgPool2d", "MaxPool1d", "MaxPool2d"]
