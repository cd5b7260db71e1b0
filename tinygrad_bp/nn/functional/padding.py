"""Padding."""

import operator
from collections.abc import Sequence

from tinygrad_bp.ops import borders
from tinygrad_bp.ops import padding as ops
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import apply
from tinygrad_bp.value.grad_fn import named

_BACKWARD_NAMES = {
    "reflect": "ReflectionPad{}DBackward0",
    "replicate": "ReplicationPad{}DBackward0",
    "circular": "CopySlices",
}


def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Widen the last dimensions by `pad`: (left, right), then (top, bottom), and so on.

    A negative width crops. Padding 1 2 3 by (2, 0) gives, in each `mode`:

        constant  0 0 1 2 3     reflect   3 2 1 2 3
        replicate 1 1 1 2 3     circular  2 3 1 2 3
    """
    x = Tensor._of(input)
    numbers = tuple(map(operator.index, pad))
    problem = f"pad got an input of shape {tuple(x.shape)} and pad={numbers}"
    if len(numbers) % 2 or len(numbers) > 2 * x.ndim:
        raise RuntimeError(
            f"{problem}, but takes two widths for each padded dimension, starting from the last: "
            "(left, right, top, bottom, ...)"
        )
    pairs = list(zip(numbers[::2], numbers[1::2], strict=True))[::-1]
    first = x.ndim - len(pairs)
    for length, (before, after) in zip(x.shape[first:], pairs, strict=True):
        cropped = before + after if mode != "constant" else min(before, 0) + min(after, 0)
        if length + cropped < 0:
            raise RuntimeError(f"{problem}, which crops more than a length of {length} has")

    widths = ((0, 0),) * first + tuple(pairs)
    if mode == "constant":
        fill = value.item() if isinstance(value, Tensor) else value or 0
        return named(apply(ops.pad, x, widths=widths, value=fill), "ConstantPadNdBackward0")
    if mode not in _BACKWARD_NAMES:
        raise NotImplementedError(
            f"pad has the modes 'constant', 'reflect', 'replicate' and 'circular', but no {mode!r}"
        )
    if value:
        raise RuntimeError(f"pad takes a value only with mode='constant', not with {mode!r}")
    if not pairs:
        return x.clone()
    return named(_with_copies(problem, x, widths, mode), _BACKWARD_NAMES[mode].format(len(pairs)))


def _with_copies(problem: str, x: Tensor, widths: ops.Widths, mode: str) -> Tensor:
    """Pad with copies of the input's own entries."""
    added = tuple((max(before, 0), max(after, 0)) for before, after in widths)
    cropped = tuple((min(before, 0), min(after, 0)) for before, after in widths)
    for length, pair, crop in zip(x.shape, added, cropped, strict=True):
        if mode == "circular":  # what wraps around is what cropping has left
            length = max(length + sum(crop), 0)
        width = max(pair)
        if width and length < {"reflect": width + 1, "circular": width, "replicate": 1}[mode]:
            raise RuntimeError(
                f"{problem}, but with mode={mode!r} a length of {length} is too short to fill a "
                f"width of {width}. Pad by less, or use mode='constant'."
            )
    if added == widths:
        return apply(borders.extend, x, widths=added, mode=mode)
    if mode == "circular":
        x = apply(ops.pad, x, widths=cropped, value=0)
        return apply(borders.extend, x, widths=added, mode=mode)
    x = apply(borders.extend, x, widths=added, mode=mode)
    return apply(ops.pad, x, widths=cropped, value=0)


__all__ = ["pad"]
