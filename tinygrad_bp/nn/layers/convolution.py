"""Convolutional layers, and the layer that pads images for them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tinygrad_bp.nn import functional as F
from tinygrad_bp.nn.functional.convolution import (
    convolve,
    convolve_transposed,
    padding_widths,
    transposed_size,
)
from tinygrad_bp.nn.functional.windows import Ints, images, per_dimension
from tinygrad_bp.nn.layers.linear import Affine
from tinygrad_bp.nn.module import Module
from tinygrad_bp.value import Tensor


class _Convolution(Affine):
    """The weights and settings of any convolution."""

    _rank: int
    _padding_modes: tuple[str, ...] = ("zeros", "reflect", "replicate", "circular")
    transposed = False
    padding: Any

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints | str = 0,
        dilation: Ints = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        name, rank = type(self).__name__, self._rank
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"{name} needs a number of groups that divides both in_channels={in_channels} and "
                f"out_channels={out_channels}, but got groups={groups}"
            )
        if padding_mode not in self._padding_modes:
            raise ValueError(
                f"{name} takes a padding_mode among {self._padding_modes}, not {padding_mode!r}"
            )
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.kernel_size = per_dimension(name, "kernel_size", kernel_size, rank)
        self.stride = per_dimension(name, "stride", stride, rank)
        self.dilation = per_dimension(name, "dilation", dilation, rank)
        widths = padding_widths(name, padding, self.kernel_size, self.stride, self.dilation)
        self.padding = padding if isinstance(padding, str) else tuple(n for n, _ in widths)
        self.output_padding = (0,) * rank
        self.groups = groups
        self.padding_mode = padding_mode

        filters, channels = out_channels, in_channels
        if self.transposed:
            filters, channels = channels, filters
        shape = (filters, channels // groups, *self.kernel_size)
        self._add_weights(shape, out_channels, bias, device=device, dtype=dtype)

    def forward(self, input: Tensor) -> Tensor:
        """Map (N, in_channels, ...) to (N, out_channels, ...). N may be left out."""
        name, padding = self._name(), self.padding
        if self.padding_mode != "zeros":
            widths = padding_widths(name, padding, self.kernel_size, self.stride, self.dilation)
            last_first = [width for pair in reversed(widths) for width in pair]
            input = F.pad(images(name, input, self._rank), last_first, self.padding_mode)
            padding = 0
        settings = (self.stride, padding, self.dilation, self.groups)
        return convolve(name, self._rank, input, self.weight, self.bias, *settings)

    def extra_repr(self) -> str:
        """The channels, the kernel and the stride, and each other setting that is not as usual."""
        zeros, ones = (0,) * self._rank, (1,) * self._rank
        settings = self._settings(
            "kernel_size", "stride", padding=zeros, dilation=ones, output_padding=zeros, groups=1
        )
        if self.bias is None:
            settings += ", bias=False"
        if self.padding_mode != "zeros":
            settings += f", padding_mode={self.padding_mode}"
        return f"{self.in_channels}, {self.out_channels}, {settings}"

    def _name(self) -> str:
        """What errors call this layer."""
        sizes = f"{self.in_channels}, {self.out_channels}, kernel_size={self.kernel_size}"
        return f"{type(self).__name__}({sizes})"


class Conv1d(_Convolution):
    """Slide `out_channels` learned filters along sequences (N, in_channels, length)."""

    _rank = 1


class Conv2d(_Convolution):
    """Slide `out_channels` learned filters over images (N, in_channels, H, W).

    `padding` is a width, "valid" for none, or "same" for a result as large as the input.
    """

    _rank = 2


class _TransposedConvolution(_Convolution):
    _padding_modes = ("zeros",)
    transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints = 0,
        output_padding: Ints = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Ints = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        name, rank = type(self).__name__, self._rank
        padding = per_dimension(name, "padding", padding, rank, least=0)
        window = (kernel_size, stride, padding, dilation)
        super().__init__(
            in_channels, out_channels, *window, groups, bias, padding_mode, device, dtype
        )
        self.output_padding = per_dimension(name, "output_padding", output_padding, rank, least=0)

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        """Map (N, in_channels, ...) to (N, out_channels, ...), of `output_size` if given."""
        extra = self.output_padding if output_size is None else self._extra_for(input, output_size)
        settings = (self.stride, self.padding, extra, self.groups, self.dilation)
        return convolve_transposed(
            self._name(), self._rank, input, self.weight, self.bias, *settings
        )

    def _extra_for(self, input: Tensor, output_size: Sequence[int]) -> tuple[int, ...]:
        """The output padding that gives a result of this size."""
        rank = self._rank
        stops = tuple(images(self._name(), input, rank).shape[-rank:])
        least = transposed_size(stops, self.kernel_size, self.stride, self.padding, self.dilation)
        if len(output_size) in (rank, input.ndim):
            extra = tuple(n - low for n, low in zip(output_size[-rank:], least, strict=True))
            if all(0 <= more < step for more, step in zip(extra, self.stride, strict=True)):
                return extra
        most = tuple(low + step - 1 for low, step in zip(least, self.stride, strict=True))
        raise ValueError(
            f"{self._name()} got an input of shape {tuple(input.shape)}, for which output_size "
            f"can be from {least} to {most}, but not {tuple(output_size)}"
        )


class ConvTranspose1d(_TransposedConvolution):
    """The transpose of `Conv1d`: with a stride, it makes sequences longer."""

    _rank = 1


class ConvTranspose2d(_TransposedConvolution):
    """The transpose of `Conv2d`: with a stride, it makes images larger."""

    _rank = 2


class ZeroPad2d(Module):
    """Surround images with zeros: one width for all sides, or (left, right, top, bottom)."""

    def __init__(self, padding: Ints) -> None:
        self.padding = tuple(padding) if isinstance(padding, Sequence) else (padding,) * 4

    def forward(self, input: Tensor) -> Tensor:
        """Pad the last two dimensions."""
        return F.pad(input, self.padding)

    def extra_repr(self) -> str:
        """The four widths."""
        return str(self.padding)


__all__ = ["Conv1d", "Conv2d", "ConvTranspose1d", "ConvTranspose2d", "ZeroPad2d"]
