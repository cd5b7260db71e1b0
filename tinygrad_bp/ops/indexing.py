"""Reading and writing by index. Here `index` is a tuple, and means what it means in NumPy."""

import math
from typing import Any

import numpy as np

from tinygrad_bp.engine import Op, Patches

Index = tuple[Any, ...]


def _may_repeat(index: Index) -> bool:
    return any(isinstance(part, np.ndarray) and part.dtype != np.bool for part in index)


def _flat_positions(shape: tuple[int, ...], index: Index) -> Any:
    return np.arange(math.prod(shape)).reshape(shape)[index]


def _spread(values: Any, index: Index, shape: tuple[int, ...]) -> Any:
    result = np.zeros(shape, values.dtype)
    if _may_repeat(index):
        # np.add.at is many times faster in one dimension than in several.
        np.add.at(result.reshape(-1), _flat_positions(shape, index).ravel(), values.ravel())
    else:
        result[index] = values
    return result


def _select_rule(g: Any, y: Any, x: Any, index: Index) -> Any:
    size = math.prod(x.shape)
    if not isinstance(g, np.ndarray | np.generic) or size < 4096 or 16 * g.size > size:
        return spread(g, index=index, shape=x.shape)

    def add_to(total: Any) -> None:
        if _may_repeat(index):
            np.add.at(total, index, g)
        else:
            total[index] += g

    return Patches(x, add_to)


select: Op = Op("index", lambda x, index: x[index], _select_rule, reads="", view=True)

# Zeros with `values` added at `index`: an entry that was picked twice gets both shares.
spread: Op = Op(
    "spread",
    _spread,
    lambda g, y, values, index, shape: select(g, index=index),
    reads="",
)


def _assign(x: Any, values: Any, index: Index) -> Any:
    result = np.array(x)
    result[index] = values
    return result


def _assigned_values_rule(g: Any, y: Any, x: Any, values: Any, index: Index) -> Any:
    gradient = select(g, index=index)
    if not _may_repeat(index):
        return gradient
    # Of several values written to one place, only the last is in the result.
    writers = np.arange(math.prod(gradient.shape)).reshape(gradient.shape)
    last_writers = _assign(np.zeros(x.shape, np.intp), writers, index)[index]
    return np.where(writers == last_writers, gradient, 0)


assign: Op = Op(
    "assign",
    _assign,
    lambda g, y, x, values, index: assign(g, 0, index=index),
    _assigned_values_rule,
    reads="",
    dtypes="own",
)
