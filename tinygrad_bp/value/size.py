"""A tensor's shape, and the ways in which users spell shapes and dimensions."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex, overload

Dims = int | Sequence[int] | None


class Size(tuple[int, ...]):
    """The length of each dimension."""

    __slots__ = ()

    def numel(self) -> int:
        """How many entries a tensor of this shape has."""
        return math.prod(self)

    @overload
    def __getitem__(self, key: SupportsIndex) -> int: ...
    @overload
    def __getitem__(self, key: slice) -> Size: ...
    def __getitem__(self, key: Any) -> Any:
        part = tuple.__getitem__(self, key)
        return Size(part) if isinstance(key, slice) else part

    def __add__(self, other: tuple[Any, ...]) -> Size:
        return Size(tuple.__add__(self, other))

    def __repr__(self) -> str:
        return f"torch.Size({list(self)})"  # as a tutorial's printed output has it


def integers_from(arguments: Sequence[Any], keyword: Any = None) -> tuple[int, ...]:
    """The integers of f(2, 3), f((2, 3)) or f(size=(2, 3))."""
    if keyword is not None:
        arguments = (keyword,)
    if len(arguments) == 1 and isinstance(arguments[0], tuple | list):
        arguments = arguments[0]
    try:
        return tuple(map(operator.index, arguments))
    except TypeError:
        raise TypeError(
            f"sizes and dimensions must be integers, not {tuple(arguments)}. "
            "To divide one, write // rather than /."
        ) from None


def axis_of(dim: int, ndim: int) -> int:
    """`dim` counted from 0. A tensor with no dimensions takes 0 and -1, as in PyTorch."""
    count = ndim or 1
    try:
        dim = operator.index(dim)
    except TypeError:
        raise TypeError(
            f"dim must be one integer here, not {dim!r}. To reduce over several dimensions, use "
            "amax, amin, sum or mean."
        ) from None
    if not -count <= dim < count:
        raise IndexError(
            f"dimension {dim} is out of range for a tensor with {ndim} dimensions; "
            f"use one from {-count} to {count - 1}"
        )
    return dim % count


def axes_of(dim: Dims, ndim: int) -> tuple[int, ...]:
    """The axes that a reduction folds away. No `dim` means all."""
    if dim is None:
        return tuple(range(ndim))
    if type(dim) is int and ndim:
        return (axis_of(dim, ndim),)
    axes = tuple([axis_of(each, ndim) for each in integers_from([dim])])
    if len(set(axes)) < len(axes):
        raise RuntimeError(f"dim={dim} names one dimension more than once")
    return axes if axes and ndim else tuple(range(ndim))
