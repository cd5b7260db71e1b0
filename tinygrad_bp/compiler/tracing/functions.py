"""NumPy's functions as primitives.

Each lowering takes the result on the shadows and then the call's own arguments. It returns None
for a case that it does not cover, which is then left to NumPy.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from tinygrad_bp.compiler.graph import Filled, View, dense
from tinygrad_bp.compiler.native.loops import SHARED_SIZE
from tinygrad_bp.compiler.native.operations import has_kernel
from tinygrad_bp.compiler.tracing import primitives
from tinygrad_bp.compiler.tracing.dispatch import Lowering, order_of, shadows, view_of
from tinygrad_bp.compiler.tracing.primitives import BOOL, INT64, mapped, number, reduced

BLAS_FROM = 1 << 30  # multiply-adds, from which on BLAS beats our own kernel
CROWDED = 512  # entries in a stride

_COMBINES: dict[Any, str] = {
    np.add: "add",
    np.maximum: "maximum",
    np.minimum: "minimum",
    np.logical_or: "maximum",
    np.logical_and: "minimum",
}
_ON_TRUTHS = {
    "logical_and": "bitwise_and",
    "logical_or": "bitwise_or",
    "logical_xor": "bitwise_xor",
    "logical_not": "invert",
}


def elementwise(ufunc: np.ufunc, result: Any, *inputs: Any) -> View | None:
    """ufunc(*inputs)."""
    if ufunc is np.matmul:
        return matmul(result, *inputs)
    name = _ON_TRUTHS.get(ufunc.__name__, ufunc.__name__)
    dtypes = {BOOL} if ufunc.__name__ in _ON_TRUTHS else _loop_dtypes(ufunc, result, inputs)
    dtype = dtypes.pop()
    if dtypes or not has_kernel(name, dtype):
        return None
    operands = [view_of(x, dtype) for x in inputs]
    if name == "power":
        return _power(*operands)
    if name == "add" and (total := primitives.added_to_part(*operands)):
        return total
    if name == "multiply" and primitives.is_number(operands[1], 1):
        return operands[0].stretched(np.shape(result))
    return mapped(name, np.asarray(result).dtype, *operands, order=order_of(result))


def _loop_dtypes(ufunc: np.ufunc, result: Any, inputs: Any) -> set[np.dtype[Any]]:
    """The dtypes that the inputs are converted to."""
    plain = shadows(inputs)
    if type(result) in (int, float):  # Python's own arithmetic, in which True + True is 2
        return {np.dtype(type(result))}
    kinds = [type(x) if type(x) in (int, float) else np.asarray(x).dtype for x in plain]
    return set(ufunc.resolve_dtypes((*kinds, *[None] * ufunc.nout))[: ufunc.nin])


def _power(base: View, exponent: View) -> View | None:
    dtype = base.dtype
    known = exponent.node.value if isinstance(exponent.node, Filled) else None
    if known is not None:
        base = base.stretched(np.broadcast_shapes(base.shape, exponent.shape))
    if known in (1, 2, 3, 4):
        result = base
        for _ in range(int(known) - 1):
            result = mapped("multiply", dtype, result, base)
        return result
    if known in (-1, -2):
        positive = base if known == -1 else mapped("multiply", dtype, base, base)
        return mapped("reciprocal", dtype, positive)
    if known in (0.5, -0.5):
        root = mapped("sqrt", dtype, base)
        return root if known == 0.5 else mapped("reciprocal", dtype, root)
    # The C library takes one entry at a time, so NumPy is quicker on any more.
    return mapped("power", dtype, base, exponent) if base.size == exponent.size == 1 else None


def reduction(ufunc: np.ufunc, default_axis: int | None = None) -> Lowering:
    """The lowering of ufunc.reduce, or of a function such as np.sum that stands for it."""

    def lower(result: Any, x: Any, axis: Any = default_axis, *more: Any, **how: Any) -> View | None:
        combine, dtype = _COMBINES.get(ufunc), np.asarray(result).dtype
        start = how.pop("initial", None)
        if combine is None or more or how.keys() - {"keepdims", "dtype"}:
            return None
        if not has_kernel(combine, dtype):
            return None
        axes = _axes(x, axis)
        view = reduced(view_of(x, dtype), axes, combine)
        if start is not None:
            view = mapped(combine, dtype, view, view_of(start, dtype))
        return _without(view, axes, result)

    return lower


def _axes(x: Any, axis: Any) -> tuple[int, ...]:
    if axis is None or np.ndim(x) == 0:
        return tuple(range(np.ndim(x)))
    return normalize_axis_tuple(axis, np.ndim(x))


def _without(view: View, axes: tuple[int, ...], result: Any) -> View:
    """The view without the axes that were folded, unless the result keeps them."""
    return view if np.ndim(result) == len(view.shape) else view.without(*axes)


def _position_of(combine: str) -> Lowering:
    """np.argmax or np.argmin: the first place of the extreme, or of a NaN."""

    def lower(result: Any, x: Any, axis: Any = None, **how: Any) -> View | None:
        if how.keys() - {"keepdims"}:
            return None
        axes, entries = _axes(x, axis), view_of(x)
        extreme = mapped("equal", BOOL, entries, reduced(entries, axes, combine))
        hits = mapped("bitwise_or", BOOL, extreme, mapped("not_equal", BOOL, entries, entries))
        along = [n if i in axes else 1 for i, n in enumerate(entries.shape)]
        places = primitives.constant(np.arange(np.prod(along, dtype=int)).reshape(along))
        candidates = mapped("where", INT64, hits, places, number(places.size, INT64))
        return _without(reduced(candidates, axes, "minimum"), axes, result)

    return lower


def matmul(result: Any, left: Any, right: Any) -> View | None:
    """left @ right, as a product along the axes (*batch, rows, inner, columns)."""
    dtype = np.asarray(result).dtype
    if dtype.kind != "f" or not np.size(left):
        return None
    a, b = view_of(left, dtype), view_of(right, dtype)
    a = a.with_axis(0) if np.ndim(left) == 1 else a
    b = b.with_axis(1) if np.ndim(right) == 1 else b
    a, b = a.with_axis(len(a.shape)), b.with_axis(len(b.shape) - 2)
    shape = np.broadcast_shapes(a.shape, b.shape)
    rows, inner, columns = range(len(shape) - 3, len(shape))

    if math.prod(shape[rows:]) >= BLAS_FROM:
        return None
    if primitives.is_number(a, 1) or primitives.is_number(b, 1):  # a sum, written as a product
        summed = b if primitives.is_number(a, 1) else a
        product = reduced(summed.stretched(shape), [inner], "add")
    elif shape[inner] == 1 or shape[rows] == shape[columns] == 1:
        product = reduced(mapped("multiply", dtype, a, b, order=range(len(shape))), [inner], "add")
    else:
        product = _product(a.stretched(shape), b.stretched(shape), inner)
    vector_axes = [rows] * (np.ndim(left) == 1) + [columns] * (np.ndim(right) == 1)
    return product.without(inner, *vector_axes)


def _product(a: View, b: View, inner: int) -> View:
    """a · b, summed along the axis `inner`, which stays with the length 1."""
    rows, length, columns = a.shape[-3:]
    # In a weight's gradient, the sum goes over a batch of which each thread holds a part.
    over_batch = inner == 1 and abs(a.strides[1]) >= rows and abs(b.strides[1]) >= columns
    worth_it = length * min(rows, columns) >= SHARED_SIZE and length >= 2 * max(rows, columns)
    if over_batch and worth_it and (pieces := primitives.shares(length)):
        a, b = (view.cut(1, pieces).permuted((1, 0, 2, 3)) for view in (a, b))
        return reduced(_product(a, b, inner=2), [0], "add").without(0)
    # Columns whose entries lie a large power of two apart push each other out of the cache.
    if a.strides[inner] % CROWDED == 0 < a.strides[inner] and min(a.shape[-3:]) >= 128:
        first_column = a._replace(shape=(*a.shape[:-1], 1))
        a = primitives.laid_out(first_column, range(len(a.shape))).stretched(a.shape)
    product = dense(None, (*a.shape[:inner], 1, columns))
    node = primitives.contracted(a, b, product.stretched(a.shape), product.size)
    return product._replace(node=node)


def dot(result: Any, a: Any, b: Any) -> View | None:
    """np.dot, which is `@` on vectors and matrices."""
    return matmul(result, a, b) if {np.ndim(a), np.ndim(b)} <= {1, 2} else None


def converted(result: Any, x: Any, *how: Any, **more: Any) -> View | None:
    """x in the dtype and layout of the result: a copy or a cast."""
    dtype = np.asarray(result).dtype
    if dtype == np.uint64 and view_of(x).dtype.kind == "f":
        return None
    return view_of(x, dtype)


def _where(result: Any, condition: Any, *choices: Any) -> View | None:
    options = [view_of(choice, result.dtype) for choice in choices]
    return mapped("where", result.dtype, view_of(condition, BOOL), *options, order=order_of(result))


def _clip(result: Any, x: Any, *limits: Any, **how: Any) -> View | None:
    dtype = np.asarray(result).dtype
    if how or len(limits) != 2 or dtype.kind != "f":
        return None
    view = view_of(x, dtype)
    for name, limit in zip(("maximum", "minimum"), limits, strict=True):
        if limit is not None:
            view = mapped(name, dtype, view, view_of(limit, dtype))
    return view


def _concatenate(result: Any, parts: Any, axis: Any = 0, **how: Any) -> View | None:
    if how or axis is None:
        return None
    views = [view_of(part) for part in parts]
    return primitives.joined(views, axis % result.ndim, result.dtype, order_of(result))


def _stack(result: Any, parts: Any, axis: int = 0, **how: Any) -> View | None:
    axis %= result.ndim
    views = [view_of(part).with_axis(axis) for part in parts]
    return None if how else primitives.joined(views, axis, result.dtype, order_of(result))


def _triangle(function: Callable[..., Any]) -> Lowering:
    def lower(result: Any, x: Any, k: int = 0) -> View | None:
        kept = function(np.ones(result.shape[-2:], bool), k)
        return _where(result, kept, x, 0)

    return lower


# By name, since a method and a function of one name do the same.
LOWERINGS: dict[str, Lowering] = {
    "all": reduction(np.logical_and),
    "any": reduction(np.logical_or),
    "argmax": _position_of("maximum"),
    "argmin": _position_of("minimum"),
    "clip": _clip,
    "concatenate": _concatenate,
    "copy": converted,
    "dot": dot,
    "max": reduction(np.maximum),
    "min": reduction(np.minimum),
    "stack": _stack,
    "sum": reduction(np.add),
    "tril": _triangle(np.tril),
    "triu": _triangle(np.triu),
    "where": _where,
}
