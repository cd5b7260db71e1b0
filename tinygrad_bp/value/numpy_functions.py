"""The NumPy functions that can be recorded, each with NumPy's meaning of its arguments."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

import tinygrad_bp.value as kinds
from tinygrad_bp.engine import Op
from tinygrad_bp.ops import arithmetic, division, elementwise, products, reductions, selection
from tinygrad_bp.value.apply import apply
from tinygrad_bp.value.functions import shapes
from tinygrad_bp.value.functions.selection import clamp

UFUNCS: dict[np.ufunc, Op] = {
    np.add: arithmetic.add,
    np.subtract: arithmetic.sub,
    np.multiply: arithmetic.mul,
    np.divide: arithmetic.div,
    np.power: arithmetic.pow,
    np.negative: arithmetic.neg,
    np.square: elementwise.square,
    np.absolute: elementwise.abs,
    np.sign: elementwise.sign,
    np.exp: elementwise.exp,
    np.log: elementwise.log,
    np.sqrt: elementwise.sqrt,
    np.sin: elementwise.sin,
    np.cos: elementwise.cos,
    np.tanh: elementwise.tanh,
    np.expm1: elementwise.expm1,
    np.log1p: elementwise.log1p,
    np.log2: elementwise.log2,
    np.log10: elementwise.log10,
    np.tan: elementwise.tan,
    np.arcsin: elementwise.asin,
    np.arccos: elementwise.acos,
    np.arctan: elementwise.atan,
    np.sinh: elementwise.sinh,
    np.cosh: elementwise.cosh,
    np.reciprocal: elementwise.reciprocal,
    np.floor: elementwise.floor,
    np.ceil: elementwise.ceil,
    np.trunc: elementwise.trunc,
    np.arctan2: arithmetic.atan2,
    np.remainder: division.remainder,
    np.fmod: division.fmod,
    np.floor_divide: division.floor_divide,
    np.maximum: selection.maximum,
    np.minimum: selection.minimum,
    np.matmul: products.matmul,
}

# These give nothing that has a gradient, so they simply look at the numbers.
INSPECTORS = {
    *(np.shape, np.ndim, np.size, np.zeros_like, np.ones_like, np.empty_like),
    *(np.all, np.any, np.allclose, np.isclose, np.array_equal, np.count_nonzero),
    *(np.argmax, np.argmin, np.argsort, np.nonzero),
}


def unlisted(operand: Any) -> Any:
    """A list as a tensor, in float64 as NumPy would read it. Anything else stays as it is."""
    if not isinstance(operand, list | tuple):
        return operand
    tensor = kinds.Tensor._of(operand)
    return kinds.Tensor._of(operand, np.float64) if tensor.is_floating_point() else tensor


def _tensor(value: Any) -> Any:
    return kinds.Tensor._of(unlisted(value), np.float64)


def _reduction(op: Op) -> Callable[..., Any]:
    def reduction(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
        axes = normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim)
        return apply(op, a, axis=axes, keepdims=keepdims)

    return reduction


def _dot(a: Any, b: Any) -> Any:
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return unlisted(a) * unlisted(b)
    if np.ndim(b) > 2:
        raise TypeError("np.dot can be recorded only up to a 2-D second input; write a @ b")
    return apply(products.matmul, *[x if hasattr(x, "shape") else np.array(x) for x in (a, b)])


def _transpose(a: Any, axes: Any = None) -> Any:
    return shapes.permute(a, tuple(reversed(range(a.ndim)) if axes is None else axes))


def _concatenate(arrays: Any, axis: int | None = 0) -> Any:
    if axis is None:
        return shapes.cat([_tensor(part).flatten() for part in arrays])
    return shapes.cat(list(arrays), axis)


def _clip(a: Any, a_min: Any = None, a_max: Any = None) -> Any:
    if a_min is None and a_max is None:
        return a
    return clamp(unlisted(a), unlisted(a_min), unlisted(a_max))


REDUCTIONS: dict[np.ufunc, Callable[..., Any]] = {
    np.add: _reduction(reductions.sum),
    np.maximum: _reduction(reductions.amax),
    np.minimum: _reduction(reductions.amin),
}

FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    np.sum: _reduction(reductions.sum),
    np.mean: _reduction(reductions.mean),
    np.max: _reduction(reductions.amax),
    np.amax: _reduction(reductions.amax),
    np.min: _reduction(reductions.amin),
    np.amin: _reduction(reductions.amin),
    np.where: lambda condition, x, y: apply(selection.where, *map(unlisted, (condition, x, y))),
    np.clip: _clip,
    np.round: lambda a, decimals=0: a.round(decimals=decimals),
    np.dot: _dot,
    np.vdot: lambda a, b: (_tensor(a).flatten() * _tensor(b).flatten()).sum(),
    np.outer: lambda a, b: _tensor(a).reshape(-1, 1) * _tensor(b).flatten(),
    np.reshape: lambda a, shape: _tensor(a).reshape(shape),
    np.ravel: lambda a: _tensor(a).flatten(),
    np.squeeze: lambda a, axis=None: shapes.squeeze(a, axis),
    np.expand_dims: lambda a, axis: _tensor(a).reshape(np.expand_dims(a.detach(), axis).shape),
    np.transpose: _transpose,
    np.swapaxes: lambda a, axis1, axis2: shapes.transpose(a, axis1, axis2),
    np.broadcast_to: lambda array, shape: _tensor(array).expand(shape),
    np.concatenate: _concatenate,
    np.stack: lambda arrays, axis=0: shapes.stack(list(arrays), axis),
    np.copy: lambda a: _tensor(a).clone(),
    np.astype: lambda x, dtype: x if np.dtype(x.dtype) == np.dtype(dtype) else _tensor(x).to(dtype),
}
