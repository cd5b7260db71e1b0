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
    a, b = (normalize(x, dim=dim, eps=eps) for x in broadcast_tensors(x1, x2))
    return (a * b).sum(dim)


def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    """The p-norm of x1 − x2 + eps along the last dimension."""
    return (x1 - x2 + eps).norm(p, -1, keepdim=keepdim)
