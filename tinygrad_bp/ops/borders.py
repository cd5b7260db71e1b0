"""Padding with copies of an array's own entries, and folding the copies back onto them."""

import functools
from typing import Any

import numpy as np

from tinygrad_bp.engine import Op
from tinygrad_bp.ops.padding import Widths

Part = tuple[slice, ...]


@functools.lru_cache(maxsize=256)
def _plan(shape: tuple[int, ...], widths: Widths, mode: str) -> tuple[Any, Part, list[Any]]:
    """The padded shape, where the array lies in it, and each border with the part it copies."""
    padded, inside, borders = [], [], []
    for axis, (length, (before, after)) in enumerate(zip(shape, widths, strict=True)):
        end = before + length
        padded.append(end + after)
        inside.append(slice(before, end))
        left, right = {
            "reflect": (slice(2 * before, before, -1), slice(end - 2, _stop(end - 2 - after), -1)),
            "replicate": (slice(before, before + 1), slice(end - 1, end)),
            "circular": (slice(length, end), slice(before, before + after)),
        }[mode]
        leading = (slice(None),) * axis
        if before:
            borders.append((axis, (*leading, slice(before)), (*leading, left)))
        if after:
            borders.append((axis, (*leading, slice(end, None)), (*leading, right)))
    return tuple(padded), tuple(inside), borders


def _stop(position: int) -> int | None:
    return None if position < 0 else position  # in a slice, −1 would mean the last entry


def _extend(x: Any, widths: Widths, mode: str) -> Any:
    padded, inside, borders = _plan(x.shape, widths, mode)
    result = np.empty_like(x, shape=padded)
    result[inside] = x
    for _, border, source in borders:  # a later axis fills the corners
        result[border] = result[source]
    return result


def _fold(x: Any, widths: Widths, mode: str) -> Any:
    shape = tuple(length - sum(pair) for length, pair in zip(x.shape, widths, strict=True))
    _, inside, borders = _plan(shape, widths, mode)
    total = x.copy(order="K")
    for axis, border, source in reversed(borders):
        copies = total[border]
        total[source] += np.sum(copies, axis, keepdims=True) if mode == "replicate" else copies
    return total[inside].copy(order="K")


# `widths` has a pair for each axis, none negative. `mode` is "reflect", "replicate" or "circular".
extend: Op = Op(
    "pad_with_copies",
    _extend,
    lambda g, y, x, **how: fold(g, **how),
    reads="",
    formula="fold_borders(g)",
)
fold: Op = Op("fold_borders", _fold, lambda g, y, x, **how: extend(g, **how), reads="")
