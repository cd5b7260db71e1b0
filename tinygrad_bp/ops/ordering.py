"""Where the entries stand in order along an axis. Ties keep their order, and NaN is the largest.

These functions find positions, which have no gradient. Indexing then picks the entries.
"""

from typing import Any

import numpy as np


def _worth_a_trick(x: Any, axis: int) -> bool:
    """Whether the rows are long enough for anything to beat the plain stable sort."""
    return type(x) is np.ndarray and x.size > 1024 and x.shape[axis] >= 16


def order(x: Any, axis: int, descending: bool = False) -> Any:
    """The positions that sort x."""
    if descending:
        backwards = (*[slice(None)] * axis, slice(None, None, -1))
        return x.shape[axis] - 1 - order(x[backwards], axis)[backwards]
    if x.dtype.kind != "f" or not _worth_a_trick(x, axis):
        return np.argsort(x, axis, stable=True)
    # The sort that may swap ties is several times faster, and few rows of floats have any.
    rows = x.swapaxes(axis, -1)
    positions, ordered = np.argsort(rows), np.sort(rows)
    tied = ~np.all(ordered[..., :-1] < ordered[..., 1:], axis=-1)
    positions[tied] = np.argsort(rows[tied], stable=True)
    return np.ascontiguousarray(positions.swapaxes(axis, -1))


def extremes(x: Any, k: int, axis: int, largest: bool) -> Any:
    """The first k positions of `order`."""
    length = x.shape[axis]
    if k == 1 and largest:
        return np.argmax(x, axis, keepdims=True)
    if 0 < 4 * k <= length and _worth_a_trick(x, axis):
        # Find the few that matter, and sort only those. A tie or a NaN can spoil their number.
        rows = np.ascontiguousarray(x.swapaxes(axis, -1))
        limit = _at_rank(rows, length - k if largest else k - 1)
        wanted = ~(rows < limit) if largest else rows <= limit
        found = np.flatnonzero(wanted)
        shape = (*rows.shape[:-1], k)
        if found.size == limit.size * k and not np.isnan(limit).any():
            ranks = order(rows.take(found).reshape(shape), x.ndim - 1, largest)
            positions = np.take_along_axis(found.reshape(shape) % length, ranks, -1)
            return np.ascontiguousarray(positions.swapaxes(axis, -1))
    return np.take(order(x, axis, largest), np.arange(k), axis)


def middle(x: Any, axis: int) -> Any:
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
