"""Convolutions. As in PyTorch the kernel is not flipped, so strictly they are correlations."""

from typing import Any

from tinygrad_bp.engine import Op
from tinygrad_bp.nn.functional.windows import LAYOUTS, Ints, images, per_dimension, sliding
from tinygrad_bp.ops import convolution as ops
from tinygrad_bp.ops.padding import Widths
from tinygrad_bp.ops.windows import Lengths, Window
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import apply
from tinygrad_bp.value.grad_fn import named


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """Slide filters (out_channels, in_channels / groups, k) along (N, in_channels, length)."""
    return convolve("conv1d", 1, input, weight, bias, stride, padding, dilation, groups)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """Slide filters (out_channels, in_channels / groups, kH, kW) over (N, in_channels, H, W).

    `padding` is a width of zeros, "valid" for none, or "same" for a result as large as the input.
    """
    return convolve("conv2d", 2, input, weight, bias, stride, padding, dilation, groups)


def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
) -> Tensor:
    """`conv_transpose2d` for (N, in_channels, length)."""
    settings = (stride, padding, output_padding, groups, dilation)
    return convolve_transposed("conv_transpose1d", 1, input, weight, bias, *settings)


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
) -> Tensor:
    """Stamp filters (in_channels, out_channels / groups, kH, kW), each scaled by a pixel.

    This is the gradient of `conv2d` for its input. With a stride, inputs of several sizes give
    `conv2d` one size of result, and `output_padding` chooses among them.
    """
    settings = (stride, padding, output_padding, groups, dilation)
    return convolve_transposed("conv_transpose2d", 2, input, weight, bias, *settings)


def convolve(
    name: str,
    rank: int,
    input: Any,
    weight: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: Ints | str,
    dilation: Ints,
    groups: int,
) -> Tensor:
    """The convolution in `rank` dimensions. Errors speak of it as `name`."""
    x = images(name, input, rank)
    size = _checked_kernel(name, rank, x, weight, bias, groups, transposed=False)
    stride = per_dimension(name, "stride", stride, rank)
    dilation = per_dimension(name, "dilation", dilation, rank)
    widths = padding_widths(name, padding, size, stride, dilation)
    window = sliding(name, tuple(x.shape), size, stride, dilation, widths)
    return _run(ops.convolution, input, weight, bias, window, groups)


def convolve_transposed(
    name: str,
    rank: int,
    input: Any,
    weight: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: Ints,
    output_padding: Ints,
    groups: int,
    dilation: Ints,
) -> Tensor:
    """The transposed convolution in `rank` dimensions. Errors speak of it as `name`."""
    x = images(name, input, rank)
    size = _checked_kernel(name, rank, x, weight, bias, groups, transposed=True)
    stride = per_dimension(name, "stride", stride, rank)
    dilation = per_dimension(name, "dilation", dilation, rank)
    padding = per_dimension(name, "padding", padding, rank, least=0)
    extra = per_dimension(name, "output_padding", output_padding, rank, least=0)
    if any(extra[axis] >= max(stride[axis], dilation[axis]) for axis in range(rank)):
        raise RuntimeError(
            f"{name} needs an output_padding below its stride {stride} or its dilation "
            f"{dilation}, but got {extra}"
        )
    stops = tuple(x.shape[-rank:])
    smallest = transposed_size(stops, size, stride, padding, dilation)
    image = tuple(length + more for length, more in zip(smallest, extra, strict=True))
    if min(image) < 1:
        raise RuntimeError(
            f"{name} got an input of shape {tuple(x.shape)}, and its padding {padding} crops the "
            f"result to the size {image}. Use less padding or a larger input."
        )
    window = Window(size, stride, dilation, padding, image, stops)
    return _run(ops.transposed_convolution, input, weight, bias, window, groups)


def transposed_size(
    stops: Lengths, size: Lengths, stride: Lengths, padding: Lengths, dilation: Lengths
) -> Lengths:
    """The smallest image in which a window stops so many times."""
    return tuple(
        (count - 1) * stride[axis] + (size[axis] - 1) * dilation[axis] + 1 - 2 * padding[axis]
        for axis, count in enumerate(stops)
    )


def padding_widths(
    name: str, padding: Ints | str, size: Lengths, stride: Lengths, dilation: Lengths
) -> Widths:
    """The padding before and after each dimension."""
    if not isinstance(padding, str):
        widths = per_dimension(name, "padding", padding, len(size), least=0)
        return tuple(zip(widths, widths, strict=True))
    if padding == "valid":
        return ((0, 0),) * len(size)
    if padding != "same":
        raise ValueError(f"{name} takes for padding a number, 'same' or 'valid', not {padding!r}")
    if max(stride) > 1:
        raise ValueError(
            f"{name} cannot keep the size with padding='same' and stride {stride}. Give the "
            "padding as a number, such as kernel_size // 2."
        )
    totals = [(length - 1) * gap for length, gap in zip(size, dilation, strict=True)]
    return tuple((total // 2, total - total // 2) for total in totals)


def _run(op: Op, x: Any, weight: Tensor, bias: Any, window: Window, groups: int) -> Tensor:
    if x.ndim < weight.ndim:
        return _run(op, x[None], weight, bias, window, groups).squeeze(0)
    output: Tensor = apply(op, x, weight, bias, window=window, groups=groups)
    return named(output, "ConvolutionBackward0")


def _checked_kernel(
    name: str, rank: int, x: Tensor, weight: Tensor, bias: Any, groups: int, transposed: bool
) -> Lengths:
    """The size of the kernel, once the input, the weight and the bias are seen to fit."""
    shape, weight_shape = tuple(x.shape), tuple(weight.shape)
    if len(weight_shape) != rank + 2 or 0 in weight_shape:
        raise RuntimeError(
            f"{name} got a weight of shape {weight_shape}, but needs (filters, {LAYOUTS[rank]}), "
            "with none of them 0. Make one kernel into a filter with kernel[None, None]."
        )
    filters, depth = weight_shape[:2]
    if groups < 1 or filters % groups:
        raise RuntimeError(
            f"{name} cannot split a weight of shape {weight_shape} into groups={groups}. Choose a "
            f"number of groups that divides {filters}."
        )
    taken, given = (filters, depth * groups) if transposed else (depth * groups, filters)
    if shape[-rank - 1] != taken:
        raise RuntimeError(
            f"{name} got an input of shape {shape} with {shape[-rank - 1]} channels, but its "
            f"weight of shape {weight_shape} takes {taken}. {_channels_fix(shape, rank, taken)}"
        )
    if bias is not None and bias.shape != (given,):
        raise RuntimeError(
            f"{name} got a bias of shape {tuple(bias.shape)}, but its weight of shape "
            f"{weight_shape} needs one of shape ({given},), a number for each output channel"
        )
    return weight_shape[2:]


def _channels_fix(shape: Lengths, rank: int, taken: int) -> str:
    axis = len(shape) - rank - 1
    fix = f"Use in_channels={shape[axis]} here, or give the input {taken}."
    if shape[-1] == taken:
        return f"{fix} If its channels come last, pass x.movedim(-1, {axis})."
    if axis == 0 and taken == 1:
        return f"{fix} If it is a batch with no dimension for channels, pass x.unsqueeze(1)."
    return fix


__all__ = ["conv1d", "conv2d", "conv_transpose1d", "conv_transpose2d"]
