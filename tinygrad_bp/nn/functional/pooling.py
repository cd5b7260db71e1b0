"""Pooling: one number for each window of each channel."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_bp.engine import Op
from tinygrad_bp.nn.functional.windows import Ints, images, per_dimension, sliding
from tinygrad_bp.ops import pooling as ops
from tinygrad_bp.ops import stretches
from tinygrad_bp.ops.windows import Lengths, Window
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import apply, wrap
from tinygrad_bp.value.grad_fn import named

OutputSize = int | Sequence[int | None] | None  # None keeps a length as it is


def max_pool1d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """`max_pool2d` for (N, C, length)."""
    settings = (kernel_size, stride, padding, dilation, ceil_mode, return_indices)
    return max_pool("max_pool1d", 1, input, *settings)


def max_pool2d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The largest entry of each window of (N, C, H, W). Of equals, the first gets the gradient.

    The stride is the kernel's size unless given. With `ceil_mode` a last window may overhang the
    edge. With `return_indices` each result comes with its pixel's number, row · W + column.
    """
    settings = (kernel_size, stride, padding, dilation, ceil_mode, return_indices)
    return max_pool("max_pool2d", 2, input, *settings)


def avg_pool1d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """`avg_pool2d` for (N, C, length)."""
    settings = (kernel_size, stride, padding, ceil_mode, count_include_pad)
    return avg_pool("avg_pool1d", 1, input, *settings)


def avg_pool2d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window of (N, C, H, W), or its sum over `divisor_override`."""
    settings = (kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)
    return avg_pool("avg_pool2d", 2, input, *settings)


def adaptive_avg_pool1d(input: Tensor, output_size: OutputSize) -> Tensor:
    """`adaptive_avg_pool2d` for (N, C, length)."""
    return adaptive_avg_pool("adaptive_avg_pool1d", 1, input, output_size)


def adaptive_avg_pool2d(input: Tensor, output_size: OutputSize) -> Tensor:
    """The means of windows that are chosen to give a result of `output_size`."""
    return adaptive_avg_pool("adaptive_avg_pool2d", 2, input, output_size)


def max_pool(
    name: str,
    rank: int,
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    dilation: Ints,
    ceil_mode: bool,
    return_indices: bool,
) -> Any:
    """Max pooling in `rank` dimensions. Errors speak of it as `name`."""
    x = images(name, input, rank)
    window = _window(name, rank, x, kernel_size, stride, padding, dilation, ceil_mode)
    if max(window.dilation) > min(window.image):
        _refuse_windows_of_padding(name, x, window)
    output = named(_run(ops.max_pool, x, window), _backward_name(rank, "MaxPool2DWithIndices"))
    return (output, _run(ops.winners, x, window)) if return_indices else output


def avg_pool(
    name: str,
    rank: int,
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None = None,
) -> Tensor:
    """Average pooling in `rank` dimensions. Errors speak of it as `name`."""
    x = images(name, input, rank)
    window = _window(name, rank, x, kernel_size, stride, padding, 1, ceil_mode)
    if divisor_override == 0:
        raise RuntimeError(f"{name} cannot divide by divisor_override=0; pass None for the mean")
    sums = _run(ops.sum_pool, _widened(x), window)
    divisor: Any = divisor_override or math.prod(window.size)
    if not divisor_override and (ceil_mode or not count_include_pad):
        divisor = wrap(_counts(window, count_include_pad)).to(sums.dtype)
    means: Tensor = (sums / divisor).to(x.dtype)
    return named(means, _backward_name(rank, "AvgPool2D"))


def adaptive_avg_pool(name: str, rank: int, input: Tensor, output_size: Any) -> Tensor:
    """Adaptive average pooling in `rank` dimensions. Errors speak of it as `name`."""
    x = images(name, input, rank)
    image = tuple(x.shape[-rank:])
    if isinstance(output_size, Sequence) and len(output_size) == rank:
        output_size = [image[axis] if n is None else n for axis, n in enumerate(output_size)]
    wanted = image if output_size is None else output_size
    counts = per_dimension(name, "output_size", wanted, rank, least=0)
    if set(counts) == {1}:
        return x.mean(tuple(range(-rank, 0)), keepdim=True)
    if all(count and length % count == 0 for length, count in zip(image, counts, strict=True)):
        size = [length // count for length, count in zip(image, counts, strict=True)]
        x = avg_pool(name, rank, x, size, None, 0, False, True)
    else:
        sums = apply(stretches.stretch_sums, _widened(x), counts=counts)
        means = sums / wrap(_stretch_sizes(image, counts, sums._array.dtype))
        x = means.to(x.dtype) if x.is_floating_point() else means
    return named(x, _backward_name(rank, "AdaptiveAvgPool2D"))


@functools.lru_cache(maxsize=16)
def _stretch_sizes(image: Lengths, counts: Lengths, dtype: Any) -> Any:
    """How many entries each window of adaptive pooling has."""
    sizes = [ends - starts for starts, ends in map(stretches.limits, image, counts)]
    return functools.reduce(np.multiply.outer, sizes).astype(dtype)


def _widened(x: Tensor) -> Tensor:
    return x if x._array.itemsize >= 4 else x.float()  # narrow sums would overflow


def _window(
    name: str,
    rank: int,
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    dilation: Ints,
    ceil_mode: bool,
) -> Window:
    size = per_dimension(name, "kernel_size", kernel_size, rank)
    stride = size if stride in (None, (), []) else per_dimension(name, "stride", stride, rank)
    dilation = per_dimension(name, "dilation", dilation, rank)
    padding = per_dimension(name, "padding", padding, rank, least=0)
    if any(padding) and any(
        2 * width > length for width, length in zip(padding, size, strict=True)
    ):
        raise RuntimeError(
            f"{name} takes a padding of at most half its kernel {size}, but got {padding}"
        )
    widths = tuple(zip(padding, padding, strict=True))
    return sliding(name, tuple(x.shape), size, stride, dilation, widths, bool(ceil_mode))


def _refuse_windows_of_padding(name: str, x: Tensor, window: Window) -> None:
    if not ops.sum_pool(np.ones((1, 1, *window.image)), window=window).all():
        raise RuntimeError(
            f"{name} got an input of shape {tuple(x.shape)}, which a window with dilation "
            f"{window.dilation} steps right over. Use a larger input or a smaller dilation."
        )


def _counts(window: Window, with_padding: bool) -> Any:
    """How many entries each window has. What overhangs the padding never counts."""
    counts = np.ones((), np.int64)
    for size, stride, _, padding, image, stops in zip(*window, strict=True):
        starts = np.arange(stops) * stride - padding
        low, high = (-padding, image + padding) if with_padding else (0, image)
        counts = np.multiply.outer(counts, np.minimum(starts + size, high) - starts.clip(low))
    return counts


def _run(op: Op, x: Tensor, window: Window) -> Tensor:
    if x.ndim == len(window.size) + 1:
        return _run(op, x.unsqueeze(0), window).squeeze(0)
    return apply(op, x, window=window)


def _backward_name(rank: int, stem: str) -> str:
    return f"{stem}Backward0" if rank == 2 else "SqueezeBackward1"  # PyTorch pools 1-D as 2-D


__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "avg_pool1d",
    "avg_pool2d",
    "max_pool1d",
    "max_pool2d",
]
