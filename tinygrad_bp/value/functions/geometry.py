"""Cross products and powers of a matrix."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tinygrad_bp.ops import products as ops
from tinygrad_bp.value.apply import apply
from tinygrad_bp.value.creation import eye
from tinygrad_bp.value.functions.keywords import common_keywords, integer
from tinygrad_bp.value.grad_fn import named
from tinygrad_bp.value.size import axis_of

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor


@common_keywords
def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """The cross product of the vectors along `dim`; by default, the first dimension of length 3."""
    if dim is None:
        dim = input.shape.index(3) if 3 in input.shape else -1
    if input.ndim != other.ndim or input.size(dim) != 3 or other.size(dim) != 3:
        raise RuntimeError(
            f"cross needs vectors of length 3 in the same dimension, not shapes "
            f"{tuple(input.shape)} and {tuple(other.shape)}"
        )
    product = apply(ops.cross, input, other, axis=axis_of(dim, input.ndim))
    return named(product, "LinalgCrossBackward0")


@common_keywords
def matrix_power(input: Tensor, n: int) -> Tensor:
    """The product of `n` copies of each square matrix, or of its inverse if `n` is negative."""
    if input.ndim < 2 or input.shape[-1] != input.shape[-2]:
        raise RuntimeError(f"matrix_power takes square matrices, not shape {tuple(input.shape)}")
    if integer("the power of a matrix", n) < 0:
        return matrix_power(input.inverse(), -n)
    if n == 0:  # tril gives zeros that stay in the graph
        return input.tril(-input.shape[-1]) + eye(input.shape[-1], dtype=input.dtype)
    if n == 1:
        return input.clone()
    root = matrix_power(input, n // 2)
    return root @ root @ input if n % 2 else root @ root


class Methods:
    """The functions above, as methods of a Tensor."""

    __slots__ = ()

    cross = cross
    matrix_power = matrix_power


__all__ = ["cross", "matrix_power"]
