"""Linear algebra, under the names of PyTorch's `linalg`."""

from typing import TYPE_CHECKING, Any

from tinygrad_bp.value import Tensor
from tinygrad_bp.value.functions import matrices
from tinygrad_bp.value.functions.keywords import common_keywords
from tinygrad_bp.value.functions.norms import matrix_norm, vector_norm
from tinygrad_bp.value.missing import lacks
from tinygrad_bp.value.size import Dims, integers_from


@common_keywords
def norm(
    input: Tensor,
    ord: float | str | None = None,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: Any = None,
) -> Tensor:
    """`vector_norm` over one dimension, `matrix_norm` over two; by default, the length of all."""
    if ord is None:
        return vector_norm(input, 2, dim, keepdim, dtype=dtype)
    dims = tuple(range(input.ndim)) if dim is None else integers_from([dim])
    if len(dims) == 1:
        return vector_norm(input, ord, dims, keepdim, dtype=dtype)
    return matrix_norm(input, ord, dims, keepdim, dtype=dtype)


@common_keywords
def inv(A: Tensor) -> Tensor:
    """The inverse of each square matrix."""
    return matrices.inverse(A)


@common_keywords
def det(A: Tensor) -> Tensor:
    """The determinant of each square matrix."""
    return matrices.det(A)


@common_keywords
def svdvals(A: Tensor) -> Tensor:
    """The singular values of each matrix, largest first."""
    return matrices.singular_values(A)


__all__ = ["det", "inv", "matrix_norm", "norm", "svdvals", "vector_norm"]


if not TYPE_CHECKING:
    __getattr__ = lacks(__name__)
