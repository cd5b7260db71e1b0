"""Reading and writing entries by position: x[index]. gathering.py has the functions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

import tinygrad_bp.value as kinds
from tinygrad_bp.ops import indexing as ops
from tinygrad_bp.value.apply import apply
from tinygrad_bp.value.functions.gathering import (
    gather,
    index_select,
    masked_select,
    narrow,
    scatter,
    scatter_,
    scatter_add,
    scatter_add_,
    select,
    take,
    take_along_dim,
    view_at,
)
from tinygrad_bp.value.functions.keywords import integer
from tinygrad_bp.value.missing import refuse_pytorch
from tinygrad_bp.value.mutation import assign

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor

_PLAIN = {int, type(None)}


def getitem(input: Tensor, index: Any) -> Tensor:
    """input[index]: a view for integers and slices, a copy for arrays and masks."""
    if type(index) is int:
        return view_at(input, (index, ...))
    source, numpy_index = _resolve(input, index)
    if ops.has_array(numpy_index):
        return apply(ops.select, source, index=numpy_index)
    return view_at(source, numpy_index)


def setitem(input: Tensor, index: Any, values: Any) -> None:
    """input[index] = values."""
    target, numpy_index = _resolve(input, index)
    assign(target, numpy_index, values)


def _resolve(input: Tensor, index: Any) -> tuple[Tensor, ops.Index]:
    """A tensor and a NumPy index into it that together mean what `index` means in PyTorch."""
    if type(index) is int:
        return input, (index, ...)
    parts = list(map(_numpy_part, index)) if isinstance(index, tuple) else [_numpy_part(index)]
    types = {part.__class__ for part in parts}
    if type(...) not in types:
        parts.append(...)  # so that even a single entry comes as a view
    if np.ndarray in types and int in types:
        # PyTorch applies the integers first. NumPy counts them among the arrays, which can
        # move the dimensions around.
        input = apply(ops.select, input, index=_integers_only(parts))
        parts = [part for part in parts if type(part) is not int]
    return input, tuple(parts)


def _integers_only(parts: list[Any]) -> ops.Index:
    index: list[Any] = []
    for part in parts:
        if type(part) is int or part is ...:
            index.append(part)
        elif part is not None:
            is_mask = isinstance(part, np.ndarray) and part.dtype == np.bool
            index += [slice(None)] * (part.ndim if is_mask else 1)
    return tuple(index)


def _numpy_part(part: Any) -> Any:
    """One part of an index, as a snapshot that later changes to the user's object cannot reach."""
    if type(part) is int or part is None or part is ...:
        return part
    if type(part) is slice:
        if part.step is None and type(part.start) in _PLAIN and type(part.stop) in _PLAIN:
            return part
        given = part.start, part.stop, part.step
        bounds = [x if x is None else integer("each part of a slice", x) for x in given]
        if bounds[2] is not None and bounds[2] <= 0:
            raise ValueError("a slice's step must be positive; to reverse a tensor, use flip")
        return slice(*bounds)

    if isinstance(part, kinds.Tensor):
        array = part._array.copy()
    else:
        refuse_pytorch(part)
        array = np.array(part)
    if array.size == 0 and isinstance(part, list | tuple | range):
        return array.astype(np.intp)
    if array.dtype == np.uint8 and isinstance(part, kinds.Tensor):
        return array.astype(np.bool)  # PyTorch's older kind of mask
    if array.dtype.kind not in "biu":
        raise IndexError(
            f"an index must hold integers or bools, not {array.dtype}. Convert a tensor with "
            ".long(), and divide with // rather than /."
        )
    return int(array) if array.ndim == 0 and array.dtype != np.bool else array


class Methods:
    """The functions above that are also methods of a Tensor."""

    __slots__ = ()

    gather = gather
    index_select = index_select
    masked_select = masked_select
    narrow = narrow
    scatter = scatter
    scatter_ = scatter_
    scatter_add = scatter_add
    scatter_add_ = scatter_add_
    select = select
    take = take
    take_along_dim = take_along_dim


__all__ = [
    "gather",
    "index_select",
    "masked_select",
    "narrow",
    "scatter",
    "scatter_add",
    "select",
    "take",
    "take_along_dim",
]
