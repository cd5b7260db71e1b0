"""Looking up rows of a table, and adding to them. Each is the other's derivative."""

from typing import Any

import numpy as np

from tinygrad_bp.engine import Op
from tinygrad_bp.ops.patches import Patches
from tinygrad_bp.ops.selection import gate


def _add_into(table: Any, values: Any, rows: Any) -> Any:
    """table[rows] += values, where a row that is named twice gets both shares."""
    width = table.shape[1]
    if not table.flags.c_contiguous:  # a part of the gradient of a larger tensor
        np.add.at(table, rows, values)
        return table
    if values.size > 8192 * len(table):  # so much for each row that a loop over the rows is cheap
        values, rows = values.reshape(-1, width), rows.ravel()
        ends = np.cumsum(np.bincount(rows))
        for row, uses in enumerate(np.split(np.argsort(rows, stable=True), ends[:-1])):
            table[row] += values[uses].sum(0)
        return table
    entries, shares = table.reshape(-1), values.ravel()
    if width % 2 == 0 and table.dtype == shares.dtype == np.float32:
        # np.add.at pays by the entry, and a complex entry carries two floats.
        entries, shares, width = entries.view(np.complex64), shares.view(np.complex64), width // 2
    np.add.at(entries, (rows.reshape(-1, 1) * width + np.arange(width)).ravel(), shares)
    return table


def _embedding_rule(
    g: Any, y: Any, table: Any, rows: Any, padding: int | None = None, by_frequency: bool = False
) -> Any:
    if by_frequency:
        g = g / np.bincount(rows.ravel())[rows][..., None].astype(table.dtype)
    if padding is not None:
        g = gate(g, (rows != padding)[..., None])
    if type(g) is np.ndarray and 16 * rows.size < table.shape[0]:
        # A loop that looks up one word at a time must not pay for the whole table each time.
        return Patches.of(table, g, lambda total: _add_into(total, g, rows))
    return add_rows(g, rows=rows, length=table.shape[0])


# `rows` is an int64 array with no negative entry.
embedding: Op = Op(
    "embedding",
    lambda table, rows, **_: table.take(rows, 0),
    _embedding_rule,
    reads="",
    formula="add_to_rows(g)",
)

add_rows: Op = Op(
    "add_rows",
    lambda x, rows, length: _add_into(np.zeros((length, x.shape[-1]), x.dtype), x, rows),
    lambda g, y, x, rows, length: embedding(g, rows=rows),
    reads="",
)
