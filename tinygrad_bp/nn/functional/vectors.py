"""Lengths and angles of vectors."""

from tinygrad_bp.value import Tensor
from tinygrad_bp.value.functions.joining import broadcast_tensors
from tinygrad_bp.value.functions.keywords import common_keywords

__all__ = ["cosine_similarity", "normalize", "pairwise_distance"]


@common_keywords
def normalize(input: Tensor, p: float = 2.0, dim: int = 1, eps: float = 1e-12) -> Tensor:
    """The vectors along `dim`, each divided by its p-norm, or by `eps` if that is larger."""
    return input / input.norm(p, dim, keepdim=True).clamp(min=eps)


def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between each pair of vectors along `dim`."""
    x1, x2 = Tensor._of(x1), Tensor._of(x2)
    if not 0 < x1.ndim == x2.ndim or x1.size(dim) != x2.size(dim):
        x1, x2 = broadcast_tensors(x1, x2)  # which may change the vectors' lengths
    return (normalize(x1, dim=dim, eps=eps) * normalize(x2, dim=dim, eps=eps)).sum(dim)


def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    """The p-norm of x1 − x2 + eps along the last dimension."""
    return (x1 - x2 + eps).norm(p, -1, keepdim=keepdim)
