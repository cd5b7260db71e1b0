"""Padding."""

import operator
from collections.abc import Sequence

import numpy as np

from tinygrad_bp.ops import padding as ops
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import apply
from tinygrad_bp.value.functions.shapes import cat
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

    if mode == "constant":
        widths = ((0, 0),) * first + tuple(pairs)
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
    for axis, (before, after) in enumerate(pairs, first):
        x = _extend(problem, x, axis, before, after, mode)
    return named(x, _BACKWARD_NAMES[mode].format(len(pairs)))


def _extend(problem: str, x: Tensor, axis: int, before: int, after: int, mode: str) -> Tensor:
    """Pad one dimension with copies of its own entries."""
    leading = (slice(None),) * axis
    length = x.shape[axis]
    kept = slice(max(-before, 0), max(length + min(after, 0), 0))
    if mode == "circular":  # what wraps around is what cropping has left
        start, length = kept.start, max(kept.stop - kept.start, 0)
        outside = np.arange(-max(before, 0), length + max(after, 0))
    else:
        outside = np.arange(-before, length + after)
    widest = {"reflect": length - 1, "circular": length, "replicate": np.inf}[mode]
    if max(before, after) > widest or not length:
        raise RuntimeError(
            f"{problem}, but with mode={mode!r} a length of {length} is too short to fill a width "
            f"of {max(before, after)}. Pad by less, or use mode='constant'."
        )

    def copies(positions: np.ndarray) -> Tensor:
        if mode == "reflect":
            sources = length - 1 - np.abs(length - 1 - np.abs(positions))
        elif mode == "replicate":
            sources = positions.clip(0, length - 1)
        else:
            sources = start + positions % length
        return x[(*leading, sources)]

    middle = x[(*leading, kept)] if min(before, after) < 0 else x
    return cat([copies(outside[outside < 0]), middle, copies(outside[outside >= length])], axis)


__all__ = ["pad"]
