"""Reading and writing by index. Here `index` is a tuple, and means what it means in NumPy."""

import math
from typing import Any

import numpy as np

from tinygrad_bp.engine import JointOp, Op, Patches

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


def _copies(index: Index) -> bool:
    return np.ndarray in [part.__class__ for part in index]


def _may_repeat(index: Index) -> bool:
    return _copies(index) and any(isinstance(p, np.ndarray) and p.dtype != np.bool for p in index)


def _select(x: Any, index: Index) -> Any:
    if not _copies(index):
        return x[index]
    # Indexing with arrays leaves the axes in any order in memory, where np.take keeps row order.
    axis = len(index) - 2
    one_array = axis >= 0 and index[-1] is ... and type(index[axis]) is np.ndarray
    whole_before = one_array and all(type(p) is slice and p == slice(None) for p in index[:axis])
    if whole_before and index[axis].dtype == np.intp and axis < x.ndim and x.flags.c_contiguous:
        return np.take(x, index[axis], axis)
    return np.asarray(x[index], order="C")


def _flat_positions(shape: tuple[int, ...], index: Index) -> Any:
    return _select(np.arange(math.prod(shape)).reshape(shape), index)


def _spread(values: Any, index: Index, shape: tuple[int, ...]) -> Any:
    result = np.zeros(shape, values.dtype)
    if _may_repeat(index):
        # np.add.at is many times faster in one dimension than in several.
        np.add.at(result.reshape(-1), _flat_positions(shape, index).ravel(), values.ravel())
    else:
        result[index] = values
    return result


def _select_rule(g: Any, y: Any, x: Any, index: Index) -> Any:
    size, repeats = math.prod(x.shape), _may_repeat(index)
    small_part = size // 16 if repeats else size // 2  # np.add.at is slow in several dimensions
    if not issubclass(type(g), np.ndarray | np.generic) or size < _LARGE or g.size > small_part:
        return spread(g, index=index, shape=x.shape)

    def add_to(total: Any) -> None:
        if repeats:
            np.add.at(total, index, g)
        else:
            total[index] += g

    return Patches(x, add_to)


select: Op = Op("index", _select, _select_rule, reads="", view=True, formula="scatter(g)")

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
    result[index] = values
    return result


def _of_values(g: Any, index: Index) -> Any:
    gradient = select(g, index=index)
    if not _may_repeat(index):
        return gradient
    # Of several values written to one place, only the last is in the result.
    writers = np.arange(math.prod(gradient.shape)).reshape(gradient.shape)
    last_writers = np.empty(g.shape, np.intp)
    last_writers[index] = writers
    return np.where(writers == last_writers[index], gradient, 0)


def _assign_rule(g: Any, y: Any, x: Any, values: Any, needed: Any, index: Index) -> list[Any]:
    if type(g) not in (np.ndarray, Patches) or math.prod(g.shape) < _LARGE:
        of_x = assign(g, 0, index=index) if needed[0] else None
        return [of_x, _of_values(g, index) if needed[1] else None]
    # A run of writes passes one array back, and each clears its own part of it.
    total = np.asarray(g) if type(g) is Patches else np.array(g)
    of_values = np.array(_of_values(total, index)) if needed[1] else None
    total[index] = 0
    return [Patches(total, total=total), of_values]


assign: Op = JointOp(
    "assign",
    _assign,
    _assign_rule,
    reads=("", ""),
    dtypes="own",
    formula=("zero_where_written(g)", "written_part_of(g)"),
)
assign.overwrites = True
