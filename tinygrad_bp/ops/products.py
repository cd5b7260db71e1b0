"""Matrix products, and the cross product."""

import math
from typing import Any

import numpy as np

from tinygrad_bp.engine import JointOp, Op
from tinygrad_bp.ops.constants import constant


def as_rows(x: Any) -> Any:
    """x as one matrix, with all its leading axes folded into the rows."""
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def product_like(a: Any, b: Any, model: Any) -> Any:
    """a @ b, laid out in memory as `model` is if it has that shape.

    Attention's heads are views of one wide tensor. Gradients in the same layout join up again
    without a copy.
    """
    if type(a) is type(b) is type(model) is np.ndarray and model.ndim > 3:
        same_batch = a.shape[:-2] == b.shape[:-2] == model.shape[:-2]
        if same_batch and model.strides[-1] == model.itemsize:
            return np.matmul(a, b, out=np.empty_like(model))
    return a @ b


def _matmul(a: Any, b: Any) -> Any:
    if type(a) is type(b) is np.ndarray and a.ndim > 2 and b.ndim == 2:
        # One product, where np.matmul would make one for each leading index.
        return (as_rows(a) @ b).reshape(*a.shape[:-1], b.shape[1])
    return np.matmul(a, b)


def _matmul_left_rule(g: Any, y: Any, a: Any, b: Any) -> Any:
    if b.ndim == 1:
        return g[..., None] * b
    if a.ndim == 1:
        return (b @ g[..., None])[..., 0]
    return _matmul(g, b.mT)


def _matmul_right_rule(g: Any, y: Any, a: Any, b: Any) -> Any:
    if a.ndim == 1:
        return g * a if b.ndim == 1 else a[:, None] * g[..., None, :]
    if b.ndim == 1:
        return g.reshape(-1) @ as_rows(a)
    if b.ndim == 2:
        return as_rows(a).T @ as_rows(g)  # one product also sums over the batch
    return product_like(a.mT, g, b)


matmul = Op(
    "matmul",
    _matmul,
    _matmul_left_rule,
    _matmul_right_rule,
    reads=("b", "a"),
    dtypes="same",
    expects="the first input to have as many columns as the second has rows (is a .T missing?)",
    formula=("g @ b.T", "a.T @ g"),
)


def _cross(a: Any, b: Any, axis: int) -> Any:
    # np.cross takes longer over its checks than over a few hundred vectors.
    (a1, a2, a3), (b1, b2, b3) = a.swapaxes(0, axis), b.swapaxes(0, axis)
    parts = np.array([a2 * b3 - a3 * b2, a3 * b1 - a1 * b3, a1 * b2 - a2 * b1])
    return np.ascontiguousarray(parts.swapaxes(0, axis))


cross: Op = Op(
    "cross",
    _cross,
    lambda g, y, a, b, axis: cross(b, g, axis=axis),
    lambda g, y, a, b, axis: cross(g, a, axis=axis),
    reads=("b", "a"),
    expects="shapes that broadcast",
    formula=("cross(b, g)", "cross(g, a)"),
)


def dot(a: Any, b: Any) -> Any:
    """a @ b for matrices and vectors. On small arrays the method takes half the time."""
    return a.dot(b) if type(a) is type(b) is np.ndarray and a.size < 32768 else a @ b


def _times_transposed(rows: Any, weight: Any) -> Any:
    """rows @ weight.T. With few rows and a large weight, BLAS is quicker the other way round."""
    plain = type(rows) is type(weight) is np.ndarray
    if plain and weight.size > 32768 and 2 * len(rows) <= min(weight.shape):
        return np.ascontiguousarray((weight @ rows.T).T)
    return dot(rows, weight.T)


def _linear(x: Any, weight: Any, bias: Any) -> Any:
    if x.ndim == 0 or weight.ndim != 2:
        raise ValueError("too few or too many dimensions")
    if x.ndim == 2:
        result = _times_transposed(x, weight)
    else:
        # One product, where np.matmul would make one for each leading index.
        result = _times_transposed(as_rows(x), weight).reshape(*x.shape[:-1], len(weight))
    if bias is not None:
        result += bias
    return result


def _linear_rule(g: Any, y: Any, x: Any, weight: Any, bias: Any, needed: Any) -> list[Any]:
    flat = x.ndim == 2
    rows = g if flat else as_rows(g)
    of_x = of_weight = of_bias = None
    if needed[0]:
        of_x = dot(rows, weight) if flat else dot(rows, weight).reshape(x.shape)
    if needed[1]:
        of_weight = dot(rows.T, x if flat else as_rows(x))
    if needed[2]:
        of_bias = dot(constant(1, g.dtype, len(rows)), rows) if bias.ndim == 1 else g
    return [of_x, of_weight, of_bias]


linear = JointOp(
    "linear",
    _linear,
    _linear_rule,
    reads=("weight", "x", ""),
    dtypes="same",
    expects="an input (..., in_features) and a weight (out_features, in_features)",
    formula=("g @ weight", "g.T @ x", "unbroadcast(g)"),
)
