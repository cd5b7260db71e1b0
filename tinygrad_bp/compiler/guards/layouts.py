"""What the signature says of tensors and arrays: all but their numbers and their identity."""

from collections.abc import Hashable
from typing import Any

from numpy.lib.array_utils import byte_bounds


def layout(array: Any) -> Hashable:
    """How an array lies in memory."""
    return array.shape, array.strides, array.dtype, array.flags.writeable


def sharing(things: list[Any]) -> tuple[int, ...]:
    """For each thing, the position at which it first occurs."""
    first: dict[int, int] = {}
    return tuple([first.setdefault(id(thing), at) for at, thing in enumerate(things)])


def overlaps(arrays: list[Any]) -> list[tuple[tuple[int, int], ...]]:
    """The groups of arrays whose memory may overlap: each one's position, and offset in bytes."""
    if all(array.base is None for array in arrays) and len(set(map(id, arrays))) == len(arrays):
        return []
    groups: list[list[tuple[int, int]]] = []
    start = end = 0
    bounds = sorted((byte_bounds(array), at) for at, array in enumerate(arrays) if array.size)
    for (low, high), at in bounds:
        if low >= end:
            groups.append([])
            start = low
        groups[-1].append((at, low - start))
        end = max(end, high)
    return sorted(tuple(group) for group in groups if len(group) > 1)
