"""The lengths of vectors and the norms of matrices."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from tinygrad_bp.ops import statistics as ops
from tinygrad_bp.ops.selection import where
from tinygrad_bp.value.apply import apply
from tinygrad_bp.value.functions.keywords import common_keywords
from tinygrad_bp.value.functions.matrices import singular_values
from tinygrad_bp.value.grad_fn import named
from tinygrad_bp.value.size import Dims, axes_of

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor


@common_keywords
def norm(
    input: Tensor,
    p: float | str | None = "fro",
    dim: Dims = None,
    keepdim: bool = False,
    dtype: Any = None,
) -> Tensor:
    """The p-norm of the entries over `dim`, or of all. By default it is the Euclidean length."""
    if p == "nuc":
        return matrix_norm(input, "nuc", (-2, -1) if dim is None else dim, keepdim, dtype=dtype)
    return vector_norm(input, 2 if p is None or p == "fro" else p, dim, keepdim, dtype=dtype)


def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    """The p-norm of input - other."""
    return named(vector_norm(input - other, p), "DistBackward0")


@common_keywords
def vector_norm(
    x: Tensor, ord: Any = 2, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    """(Σ|x|^ord)^(1/ord) over `dim`. ±inf give the extremes of |x|, and 0 counts the nonzeros."""
    if isinstance(ord, str):
        raise RuntimeError(f"the order of a vector's norm must be a number, not {ord!r}")
    x, p = _floats(x, dtype), float(ord)
    if p == 0:
        result = apply(where, x, x.new_ones(()), 0).sum(dim, keepdim)  # x is only the condition
    elif p == 1 or (p == math.inf and x.numel() == 0):
        result = x.abs().sum(dim, keepdim)
    elif math.isinf(p):
        result = _extreme(x.abs(), p, dim, keepdim)
    else:
        result = apply(ops.norm, x, axis=axes_of(dim, x.ndim), keepdims=keepdim, p=p)
    return named(result, "LinalgVectorNormBackward0")


@common_keywords
def matrix_norm(
    input: Tensor,
    ord: Any = "fro",
    dim: Dims = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: Any = None,
) -> Tensor:
    """A norm of the matrices across two dimensions: "fro", "nuc", ±1, ±2 or ±inf."""
    axes = axes_of(dim, input.ndim) if input.ndim > 1 else ()
    if len(axes) != 2 or ord not in ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise RuntimeError(
            f"a matrix norm got shape {tuple(input.shape)}, dim={dim} and order {ord!r}, but "
            "expects two dimensions, and one of 'fro', 'nuc', ±1, ±2 and ±inf"
        )
    if ord == "fro":
        return vector_norm(input, 2, axes, keepdim, dtype=dtype)
    matrices = _floats(input, dtype).movedim(axes, (-2, -1))
    if ord in ("nuc", 2, -2):
        sizes = singular_values(matrices)
    else:
        sizes = matrices.abs().sum(-2 if abs(ord) == 1 else -1)
    if ord == "nuc" or (ord > 0 and sizes.shape[-1] == 0):
        result = sizes.sum(-1)
    else:
        result = _extreme(sizes, ord, -1, False)
    kept = [1 if axis in axes else length for axis, length in enumerate(input.shape)]
    return result.reshape(kept) if keepdim else result


def _extreme(x: Tensor, sign: float, dim: Dims, keepdim: bool) -> Tensor:
    return x.amax(dim, keepdim) if sign > 0 else x.amin(dim, keepdim)


def _floats(x: Tensor, dtype: Any) -> Tensor:
    converted = x if dtype is None else x.to(dtype)
    if not converted.is_floating_point():
        raise RuntimeError(f"a norm needs floating-point entries, not {x.dtype}; use .float()")
    return converted
