"""Matrix products."""

import functools
import math
from typing import Any

import numpy as np

from tinygrad_bp.engine import Op


def as_rows(x: Any) -> Any:
    """x as one matrix, with all its leading axes folded into the rows."""
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


@functools.lru_cache(maxsize=64)
def ones(length: int, dtype: Any) -> Any:
    """A vector to sum with: along a short axis, a product is several times faster than np.sum."""
    return np.ones(length, dtype)


def _matmul_left_rule(g: Any, y: Any, a: Any, b: Any) -> Any:
    if b.ndim == 1:
        return g[..., None] * b
    if a.ndim == 1:
        return (b @ g[..., None])[..., 0]
    return g @ b.mT


def _matmul_right_rule(g: Any, y: Any, a: Any, b: Any) -> Any:
    if a.ndim == 1:
        return g * a if b.ndim == 1 else a[:, None] * g[..., None, :]
    if b.ndim == 1:
        return g.reshape(-1) @ as_rows(a)
    if b.ndim == 2:
        return as_rows(a).T @ as_rows(g)  # one product also sums over the batch
    return a.mT @ g


matmul = Op(
    "matmul",
    np.matmul,
    _matmul_left_rule,
    _matmul_right_rule,
    reads=("b", "a"),
    dtypes="same",
    expects="the first input to have as many columns as the second has rows (is a .T missing?)",
)


def _times(x: Any, matrix: Any) -> Any:
    """x @ matrix as a single product, where np.matmul would make one per leading index."""
    if x.ndim <= 2:
        return np.dot(x, matrix)
    return np.dot(as_rows(x), matrix).reshape(*x.shape[:-1], matrix.shape[1])


def _linear(x: Any, weight: Any, bias: Any) -> Any:
    if x.ndim == 0:
        raise ValueError("the input has no dimensions")
    result = _times(x, weight.T)
    if bias is not None:
        result += bias
    return result


def _linear_bias_rule(g: Any, y: Any, x: Any, weight: Any, bias: Any) -> Any:
    if bias.ndim > 1:
        return g
    rows = as_rows(g)
    return np.dot(ones(len(rows), g.dtype), rows)


linear = Op(
    "linear",
    _linear,
    lambda g, y, x, weight, bias: _times(g, weight),
    lambda g, y, x, weight, bias: np.dot(as_rows(g).T, as_rows(x)),
    _linear_bias_rule,
    reads=("weight", "x", ""),
    dtypes="same",
    expects="an input (..., in_features) and a weight (out_features, in_features)",
)
