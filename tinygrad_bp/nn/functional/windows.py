"""What convolution and pooling share: reading their arguments, and saying what is wrong."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

from tinygrad_bp.ops.padding import Widths
from tinygrad_bp.ops.windows import Lengths, Window
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import as_operand

Ints = int | Sequence[int]  # one number for all dimensions, or one for each

LAYOUTS = {1: "channels, length", 2: "channels, height, width"}


def per_dimension(name: str, what: str, given: Any, rank: int, least: int = 1) -> Lengths:
    """An argument such as `stride` as one integer for each dimension."""
    if type(given) is int and given >= least:
        return (given,) * rank
    try:
        numbers = tuple(map(operator.index, given if hasattr(given, "__len__") else [given]))
    except TypeError:
        raise TypeError(
            f"{name} takes whole numbers for {what}, but got {given!r}. To divide, write //."
        ) from None
    if len(numbers) not in (1, rank) or min(numbers) < least:
        count = "one number" if rank == 1 else f"one number or {rank}"
        raise RuntimeError(f"{name} takes for {what} {count}, of at least {least}, not {given!r}")
    return numbers if len(numbers) == rank else numbers * rank


def images(name: str, input: Any, rank: int) -> Tensor:
    """The input as a Tensor, which is one image or a batch of them."""
    x = as_operand(input)
    if not isinstance(x, Tensor):
        raise TypeError(f"{name} takes a Tensor, but got {type(input).__name__}")
    shape = tuple(x.shape)
    if len(shape) - rank not in (1, 2):
        fix = "Merge or drop the extra dimensions with x.reshape(...) or x.squeeze(dim)."
        if len(shape) <= rank:
            fix = f"Give it that shape, as in x.reshape(-1, {LAYOUTS[rank]})."
        raise RuntimeError(
            f"{name} got an input of shape {shape}, but needs (batch, {LAYOUTS[rank]}) "
            f"or ({LAYOUTS[rank]}). {fix}"
        )
    if 0 in shape[-rank - 1 :]:
        raise RuntimeError(f"{name} got an input of shape {shape}, but only the batch may be empty")
    return x


@functools.lru_cache(maxsize=256)
def sliding(
    name: str,
    shape: Lengths,
    size: Lengths,
    stride: Lengths,
    dilation: Lengths,
    padding: Widths,
    ceil_mode: bool = False,
) -> Window:
    """The window that slides over an input. With `ceil_mode` its last stop may overhang."""
    image = shape[-len(size) :]
    spans = tuple((length - 1) * gap + 1 for length, gap in zip(size, dilation, strict=True))
    stops = []
    for length, span, step, (before, after) in zip(image, spans, stride, padding, strict=True):
        room = before + length + after - span
        last = room // step
        if ceil_mode and room % step and (last + 1) * step < before + length:
            last += 1
        stops.append(last + 1)
    if min(stops) < 1:
        padded = tuple(length + sum(pair) for length, pair in zip(image, padding, strict=True))
        raise RuntimeError(
            f"{name} got an input of shape {shape}, whose size with padding, {padded}, is "
            f"smaller than the kernel, which spans {spans}. Use a larger input, a smaller kernel, "
            "more padding, or fewer layers that shrink the input before this one."
        )
    before_image = tuple(before for before, _ in padding)
    return Window(size, stride, dilation, before_image, image, tuple(stops))
