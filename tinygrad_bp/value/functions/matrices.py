"""Diagonals, triangles, determinants and inverses."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tinygrad_bp.ops import indexing
from tinygrad_bp.ops import matrices as ops
from tinygrad_bp.value.apply import apply
from tinygrad_bp.value.functions.keywords import common_keywords, integer
from tinygrad_bp.value.grad_fn import named
from tinygrad_bp.value.mutation import update

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor


@common_keywords
def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """Each matrix with zeros above a diagonal: the main one, or so many above it."""
    return apply(ops.tril, _matrices("tril", input), k=integer("diagonal", diagonal))


@common_keywords
def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """Each matrix with zeros below a diagonal: the main one, or so many above it."""
    return apply(ops.triu, _matrices("triu", input), k=integer("diagonal", diagonal))


def tril_(input: Tensor, diagonal: int = 0) -> Tensor:
    """`tril`, in place."""
    return update(input, tril, diagonal)


def triu_(input: Tensor, diagonal: int = 0) -> Tensor:
    """`triu`, in place."""
    return update(input, triu, diagonal)


@common_keywords
def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A read-only view of a diagonal across two dimensions, which becomes the last dimension."""
    matrices = _matrices("diagonal", input)
    if (dim1, dim2) != (input.ndim - 2, input.ndim - 1):
        matrices = matrices.movedim((dim1, dim2), (-2, -1))
    return apply(ops.diagonal, matrices, offset=integer("offset", offset))


@common_keywords
def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """The matrix with a vector on its diagonal, or a copy of the diagonal of a matrix."""
    offset = integer("diagonal", diagonal)
    if input.ndim == 2:
        return named(input.diagonal(offset).clone(), "DiagonalBackward0")
    if input.ndim != 1:
        raise RuntimeError(f"diag takes a vector or a matrix, not shape {tuple(input.shape)}")
    index, side = ops.diagonal_index(len(input), offset), len(input) + abs(offset)
    result = apply(indexing.spread, input, index=index, shape=(side, side))
    return named(result, "DiagEmbedBackward0")


@common_keywords
def trace(input: Tensor) -> Tensor:
    """The sum of the diagonal of a matrix."""
    if input.ndim != 2:
        raise RuntimeError(f"trace takes a matrix, not shape {tuple(input.shape)}")
    return named(diagonal(input).sum(), "TraceBackward0")


@common_keywords
def det(input: Tensor) -> Tensor:
    """The determinant of each square matrix."""
    return named(apply(ops.det, float_matrices("det", input)), "LinalgDetBackward0")


@common_keywords
def inverse(input: Tensor) -> Tensor:
    """The inverse of each square matrix."""
    return named(apply(ops.inverse, float_matrices("inverse", input)), "LinalgInvExBackward0")


def singular_values(input: Tensor) -> Tensor:
    """The singular values of each matrix, largest first."""
    return apply(ops.svd, float_matrices("svdvals", input))[..., input.shape[-2], :]


def float_matrices(name: str, input: Tensor) -> Tensor:
    """The input, if linear algebra can be done on it."""
    if not input.is_floating_point() or input.dtype.itemsize < 4:
        raise RuntimeError(f"{name} takes float32 or float64, not {input.dtype}; use .float()")
    return _matrices(name, input)


def _matrices(name: str, input: Tensor) -> Tensor:
    if input.ndim < 2:
        raise RuntimeError(f"{name} needs at least 2 dimensions, not shape {tuple(input.shape)}")
    return input


class Methods:
    """The functions above that are also methods of a Tensor."""

    __slots__ = ()

    det = det
    diag = diag
    diagonal = diagonal
    inverse = inverse
    trace = trace
    tril = tril
    tril_ = tril_
    triu = triu
    triu_ = triu_


__all__ = ["det", "diag", "diagonal", "inverse", "trace", "tril", "triu"]
