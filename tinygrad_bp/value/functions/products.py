"""Matrix products."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_bp.ops import products as ops
from tinygrad_bp.ops.selection import gate
from tinygrad_bp.value.apply import apply
from tinygrad_bp.value.functions.einsum import einsum
from tinygrad_bp.value.functions.keywords import common_keywords
from tinygrad_bp.value.grad_fn import named

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor


@common_keywords
def matmul(input: Tensor, other: Any) -> Tensor:
    """input @ other, for vectors, matrices and batches of matrices."""
    return apply(ops.matmul, input, other)


@common_keywords
def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """The product of two matrices."""
    _expect("mm", "two matrices", input, mat2, input.ndim == mat2.ndim == 2)
    return apply(ops.matmul, input, mat2)


@common_keywords
def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """The product of each pair of matrices in two batches."""
    paired = input.ndim == mat2.ndim == 3 and len(input) == len(mat2)
    _expect("bmm", "shapes (batch, n, m) and (batch, m, p)", input, mat2, paired)
    return named(apply(ops.matmul, input, mat2), "BmmBackward0")


@common_keywords
def mv(input: Tensor, vec: Tensor) -> Tensor:
    """The product of a matrix and a vector."""
    _expect("mv", "a matrix and a vector", input, vec, (input.ndim, vec.ndim) == (2, 1))
    return named(apply(ops.matmul, input, vec), "MvBackward0")


@common_keywords
def dot(input: Tensor, tensor: Tensor) -> Tensor:
    """The inner product of two vectors."""
    alike = input.ndim == 1 and input.shape == tensor.shape
    _expect("dot", "two vectors of one length", input, tensor, alike)
    return named(apply(ops.matmul, input, tensor), "DotBackward0")


@common_keywords
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """The matrix of the products of each entry of one vector with each of another."""
    if input.ndim != 1 or vec2.ndim != 1:
        raise RuntimeError(
            f"outer got {tuple(input.shape)} and {tuple(vec2.shape)}, but expects two vectors"
        )
    return input.unsqueeze(1) * vec2


@common_keywords
def addmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """beta * input + alpha * (mat1 @ mat2). With beta=0, not even a NaN of `input` gets through."""
    return named(_add_to(mm(mat1, mat2), input, beta, alpha), "AddmmBackward0")


@common_keywords
def baddbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """`addmm` for batches of matrices."""
    return named(_add_to(bmm(batch1, batch2), input, beta, alpha), "BaddbmmBackward0")


def _add_to(product: Tensor, input: Tensor, beta: float, alpha: float) -> Tensor:
    if not product.is_floating_point():
        beta, alpha = int(beta), int(alpha)
    if beta != 1:
        input = input * beta if beta else apply(gate, input, np.array(False))
    result = input + (product if alpha == 1 else product * alpha)
    if result.shape != product.shape:
        raise RuntimeError(
            f"shape {tuple(input.shape)} does not broadcast to that of the product it is added "
            f"to, {tuple(product.shape)}"
        )
    return result


def _expect(name: str, wanted: str, a: Tensor, b: Tensor, holds: bool) -> None:
    if not holds:
        raise RuntimeError(
            f"{name} got {tuple(a.shape)} and {tuple(b.shape)}, but expects {wanted}. "
            "For other shapes, write a @ b."
        )


class Methods:
    """The functions above that are also methods of a Tensor."""

    __slots__ = ()

    addmm = addmm
    baddbmm = baddbmm
    bmm = bmm
    dot = dot
    matmul = matmul
    mm = mm
    mv = mv
    outer = outer


__all__ = ["addmm", "baddbmm", "bmm", "dot", "einsum", "matmul", "mm", "mv", "outer"]
