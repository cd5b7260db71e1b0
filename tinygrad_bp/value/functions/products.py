"""Matrix products."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tinygrad_bp.ops import products as ops
from tinygrad_bp.value.apply import apply
from tinygrad_bp.value.functions.keywords import common_keywords

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor


@common_keywords
def matmul(input: Tensor, other: Any) -> Tensor:
    """input @ other, for vectors, matrices and batches of matrices."""
    return apply(ops.matmul, input, other)


class Methods:
    """The functions above that are also methods of a Tensor."""

    __slots__ = ()

    matmul = matmul


__all__ = ["matmul"]
