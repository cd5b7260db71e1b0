"""Reading and writing by index. Here `index` is a tuple, and means what it means in NumPy."""

import math
from typing import Any

import numpy as np

from tinygrad_bp.engine import JointOp, Op
from tinygrad_bp.ops.patches import Patches
from tinygrad_bp.ops.selection import gate
from tinygrad_bp.ops.shapes import copy

Index = tuple[Any, ...]

# From this many entries on, a gradient that changes only in part travels as Patches.
_LARGE = 4096


def all_below(indices: Any, count: int) -> bool:
    """Whether every int64 index is among 0, ..., count − 1."""
    unsigned = indices.view(np.uint64)  # in which a negative index is huge
    if type(unsigned) is np.ndarray and unsigned.size:
        return bool(unsigned.item(unsigned.argmax()) < count)  # quicker than max() and all()
    return bool((unsigned < count).all())


def first_outside(indices: Any, count: int) -> int:
    """The index to name in an error, when `all_below` is false."""
    return int(indices[(indices < 0) | (indices >= count)][0])


def has_array(index: Index) -> bool:
    """Whether the index holds an array, so that reading it makes a copy."""
    return np.ndarray in [part.__class__ for part in index]


def chained(shape: tuple[int, ...], first: Index, second: Index) -> Index | None:
    """One index for x[first][second], if both hold only integers, slices and `...`; else None."""
    if any(part is None or isinstance(part, np.ndarray) for part in first + second):
        return None
    places = [
        range(n)[part] for n, part in zip(shape, _spelled_out(first, len(shape)), strict=True)
    ]
    remaining = [axis for axis, place in enumerate(places) if type(place) is range]
    for axis, part in zip(remaining, _spelled_out(second, len(remaining)), strict=True):
        places[axis] = places[axis][part]
    return (*[slice(p.start, p.stop, p.step) if type(p) is range else p for p in places], ...)


def _spelled_out(index: Index, ndim: int) -> Index:
    """The index with a part for each axis."""
    gap = index.index(...) if ... in index else len(index)
    before, after = index[:gap], index[gap + 1 :]
    return (*before, *[slice(None)] * (ndim - len(before) - len(after)), *after)


def _may_repeat(index: Index) -> bool:
    return has_array(index) and any(isinstance(p, np.ndarray) and p.dtype != np.bool for p in index)


def _flattened(index: Index, shape: tuple[int, ...]) -> Any:
    """A large index with an array for each axis, as one array; else None. NumPy is faster so."""
    parts = index[:-1] if index[-1] is ... else index
    if len(parts) != len(shape) or max([getattr(part, "size", 0) for part in parts]) < _LARGE:
        return None
    for part, length in zip(parts, shape, strict=True):
        if type(part) is not np.ndarray or part.dtype != np.int64 or not all_below(part, length):
            return None
    flat = parts[0]
    for part, length in zip(parts[1:], shape[1:], strict=True):
        flat = flat * length + part
    return flat


def _select(x: Any, index: Index) -> Any:
    if not has_array(index):
        return x[index]
    flat = _flattened(index, x.shape)
    if flat is not None and (x.flags.c_contiguous or 4 * flat.size > x.size):
        return x.take(flat)  # which first copies an x that is out of order
    # Indexing with arrays leaves the axes in any order in memory, where np.take keeps row order.
    axis = len(index) - 2
    one_array = axis >= 0 and index[-1] is ... and type(index[axis]) is np.ndarray
    whole_before = one_array and all(type(p) is slice and p == slice(None) for p in index[:axis])
    if whole_before and index[axis].dtype == np.intp and axis < x.ndim and x.flags.c_contiguous:
        return x.take(index[axis], axis)
    return np.asarray(x[index], order="C")


def add_at(total: Any, index: Index, values: Any) -> None:
    """total[index] += values, where an entry that is named twice gets both of its values."""
    if not _may_repeat(index):
        total[index] += values
    elif values.size * 16 < total.size or values.size < 64 or not total.flags.c_contiguous:
        np.add.at(total, index, values)
    else:  # np.add.at is many times faster in one dimension than in several
        flat = _flattened(index, total.shape)
        if flat is None:
            flat = _select(np.arange(total.size).reshape(total.shape), index)
        np.add.at(total.reshape(-1), flat.ravel(), values.ravel())


def write_at(target: Any, index: Index, values: Any) -> None:
    """target[index] = values."""
    contiguous = type(target) is np.ndarray and target.flags.c_contiguous
    if contiguous and has_array(index) and (flat := _flattened(index, target.shape)) is not None:
        target, index = target.reshape(-1), (flat,)
    target[index] = values


def _spread(values: Any, index: Index, shape: tuple[int, ...]) -> Any:
    result = np.zeros(shape, values.dtype)
    if _may_repeat(index):
        add_at(result, index, values)
    else:
        result[index] = values
    return result


def _select_rule(g: Any, y: Any, x: Any, index: Index) -> Any:
    if type(g) is Patches:
        if g.total is None and not has_array(index):
            return g.within(x.shape, lambda whole: whole[index])
        g = np.asarray(g)
    size = math.prod(x.shape)
    if not issubclass(type(g), np.ndarray | np.generic) or size < _LARGE or g.size > size // 2:
        return spread(g, index=index, shape=x.shape)
    return Patches.of(x, g, lambda total: add_at(total, index, g))


select: Op = Op("index", _select, _select_rule, reads="", view=True, formula="scatter(g)")
select.takes_pending = True

# Zeros with `values` added at `index`: an entry that was picked twice gets both shares.
spread: Op = Op(
    "spread",
    _spread,
    lambda g, y, values, index, shape: select(g, index=index),
    reads="",
    formula="gather(g)",
)


def _assign(x: Any, values: Any, index: Index) -> Any:
    result = np.array(x)
    write_at(result, index, values)
    return result


def _of_values(g: Any, index: Index) -> Any:
    gradient = select(g, index=index)
    if not _may_repeat(index):
        return gradient
    # Of several values written to one place, only the last is in the result.
    writers = np.arange(math.prod(gradient.shape)).reshape(gradient.shape)
    last_writers = np.empty(g.shape, np.intp)
    write_at(last_writers, index, writers)
    return gate(gradient, writers == _select(last_writers, index))


def _assign_rule(g: Any, y: Any, x: Any, values: Any, needed: Any, index: Index) -> list[Any]:
    if type(g) is not Patches and (type(g) is not np.ndarray or g.size < _LARGE):
        # With the part copied out first, machine code can clear it in place.
        of_values = copy(_of_values(g, index), order="K") if needed[1] else None
        return [assign(g, 0, index=index) if needed[0] else None, of_values]
    # A run of writes passes one array back, and each clears its own part of it.
    total = np.asarray(g) if type(g) is Patches else np.array(g)
    of_values = np.array(_of_values(total, index)) if needed[1] else None
    write_at(total, index, 0)
    return [Patches(total.shape, total.dtype, total), of_values]


assign: Op = JointOp(
    "assign",
    _assign,
    _assign_rule,
    reads=("", ""),
    dtypes="own",
    formula=("zero_where_written(g)", "written_part_of(g)"),
)
assign.takes_pending = True
