"""The ops whose own forward function is too full of NumPy tricks to trace.

Only forward functions are here. Every derivative comes from tracing the op's own rules.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_bp.compiler.graph import View, dense
from tinygrad_bp.compiler.tracing import indexing, primitives, windows
from tinygrad_bp.compiler.tracing.dispatch import Lowering, order_of, view_of
from tinygrad_bp.engine import Op, mode
from tinygrad_bp.ops import (
    convolution,
    elementwise,
    embedding,
    gaussian,
    pooling,
    selection,
    shapes,
)
from tinygrad_bp.ops.indexing import Index, assign, select, spread


def _select(x: Any, index: Index) -> Any:
    picked = mode.tracer.hold(x)[index]
    return picked if np.may_share_memory(picked, x) else picked.copy(order="C")


def _assign(x: Any, values: Any, index: Index) -> Any:
    result = mode.tracer.hold(x.copy(order="K"))
    result[index] = values
    return result


def _masked_fill(x: Any, mask: Any, value: Any) -> Any:
    # NumPy refuses a number that integers cannot hold, where a cast would not.
    fill = mode.tracer.hold(value) if x.dtype.kind == "f" else np.asarray(value, x.dtype)
    return np.where(mask, fill.astype(x.dtype), x)


def _spread(result: Any, values: Any, index: Index, shape: tuple[int, ...]) -> View | None:
    zeros = dense(primitives.filled(0, result.dtype, result.size), shape, order_of(result))
    arrays = [part for part in index if isinstance(part, np.ndarray)]
    if any(array.dtype == np.bool for array in arrays):
        return None
    if arrays:
        place, shifts = indexing.places(zeros, index)
        return zeros._replace(node=primitives.written(place, view_of(values), "add", shifts))
    total = mode.tracer.hold(np.zeros_like(result))
    total[index] = values
    return view_of(total)


# Plainer NumPy code that gives the same.
PLAIN: dict[Op, Callable[..., Any]] = {
    assign: _assign,
    select: _select,
    elementwise.relu: lambda x: np.maximum(x, 0),
    embedding.embedding: lambda table, rows, **_: mode.tracer.hold(table)[rows, ...],
    selection.masked_fill: _masked_fill,
    shapes.copy: lambda x, order: x.copy(order=order),
    shapes.flip: lambda x, axes: np.flip(x, axes).copy(order="C"),
    shapes.stack: lambda *parts, axis: np.stack(parts, axis),
}

LOWERINGS: dict[Op, Lowering] = {
    spread: _spread,
    embedding.add_rows: lambda result, x, rows, length: _spread(result, x, (rows,), result.shape),
    gaussian.erf: lambda result, x: primitives.mapped("erf", result.dtype, view_of(x)),
    convolution.convolution: windows.convolve,
    convolution.transposed_convolution: windows.convolve_transposed,
    convolution.filter_gradient: windows.filter_gradient,
    pooling.max_pool: windows.max_pool,
    pooling.sum_pool: windows.sum_pool,
    pooling.share_out: windows.share_out,
    pooling.winners: windows.winners,
    pooling.put_pixels: windows.put_pixels,
}
