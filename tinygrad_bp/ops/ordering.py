"""Where the entries stand in order along an axis. Ties keep their order, and NaN is the largest.

These functions find positions, which have no gradient. Indexing then picks the entries.
"""

from typing import Any

import numpy as np

from tinygrad_bp.engine import Op


def _worth_a_trick(x: Any, axis: int) -> bool:
    """Whether the rows are long enough for anything to beat the plain stable sort."""
    return type(x) is np.ndarray and x.size > 1024 and x.shape[axis] >= 16


def order(x: Any, axis: int, descending: bool = False) -> Any:
    """The positions that sort x."""
    if descending:
        backwards = (*[slice(None)] * axis, slice(None, None, -1))
        return x.shape[axis] - 1 - order(x[backwards], axis)[backwards]
    return np.argsort(x, axis, stable=True)


def _extremes(x: Any, k: int, axis: int, largest: bool) -> Any:
    """The first k positions of `order`."""
    if k == 1 and largest:
        return np.argmax(x, axis, keepdims=True)
    if 0 < 4 * k <= x.shape[axis] and _worth_a_trick(x, axis):
        find = _one_by_one if k <= 16 and x.dtype.kind == "f" else _by_partition
        positions = find(x.swapaxes(axis, -1).copy(), k, largest)
        if positions is not None:
            return np.ascontiguousarray(positions.swapaxes(axis, -1))
    return np.take(order(x, axis, largest), np.arange(k), axis)


def _one_by_one(rows: Any, k: int, largest: bool) -> Any:
    """Strike out the best of each row, k times. None if there is a NaN or an ∞ to confuse that."""
    if not np.isfinite(rows).all():
        return None
    scores = (rows if largest else -rows).reshape(-1, rows.shape[-1])
    each_row = np.arange(len(scores))
    positions = np.empty((len(scores), k), np.int64)
    for rank in range(k):
        positions[:, rank] = best = scores.argmax(1)
        scores[each_row, best] = -np.inf
    return positions.reshape(*rows.shape[:-1], k)


def _by_partition(rows: Any, k: int, largest: bool) -> Any:
    """Find the k best of each row, and sort only those. None if a tie or a NaN is on the limit."""
    length, shape = rows.shape[-1], (*rows.shape[:-1], k)
    limit = _at_rank(rows, length - k if largest else k - 1)
    found = np.flatnonzero(~(rows < limit) if largest else rows <= limit)
    if found.size != limit.size * k or np.isnan(limit).any():
        return None
    ranks = order(rows.take(found).reshape(shape), rows.ndim - 1, largest)
    return np.take_along_axis(found.reshape(shape) % length, ranks, -1)


def _middle(x: Any, axis: int) -> Any:
    """The position of the first NaN, or else of the lower middle entry."""
    rank = (x.shape[axis] - 1) // 2
    if _worth_a_trick(x, axis):
        rows = np.ascontiguousarray(x.swapaxes(axis, -1))
        median = _at_rank(rows, rank)
        ties = rows == median
        # Of the entries that equal the median, so many stand before it.
        before = rank - np.count_nonzero(rows < median, -1, keepdims=True)
        reached = np.cumsum(ties, -1) > before if before.any() else ties
        positions = reached.argmax(-1, keepdims=True).swapaxes(axis, -1)
    else:
        positions = np.take(order(x, axis), [rank], axis)
    nans = x != x
    if type(x) is np.ndarray and not nans.any():
        return np.ascontiguousarray(positions)
    return np.where(nans.any(axis, keepdims=True), nans.argmax(axis, keepdims=True), positions)


def _at_rank(rows: Any, rank: int) -> Any:
    """The entry that sorting each row would put at `rank`."""
    return np.partition(rows, rank)[..., rank, None]


extremes = Op("extremes", _extremes)
middle = Op("middle", _middle)
