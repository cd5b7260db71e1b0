"""A table of vectors, one for each token."""

from __future__ import annotations

from typing import Any, Self

from tinygrad_bp.nn import functional as F
from tinygrad_bp.nn import init
from tinygrad_bp.nn.functional.embedding import padding_row, refuse_sparse
from tinygrad_bp.nn.module import Module
from tinygrad_bp.nn.parameter import Parameter
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.creation import empty


class Embedding(Module):
    """Looks up a trained vector for each index. `functional.embedding` explains the options."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        refuse_sparse(sparse)
        self.num_embeddings = num_embeddings
        self.embedding_dim = embedding_dim
        self.padding_idx = padding_row(padding_idx, num_embeddings)
        self.max_norm = max_norm
        self.norm_type = norm_type
        self.scale_grad_by_freq = scale_grad_by_freq
        self.sparse = sparse
        shape = (num_embeddings, embedding_dim)
        table = empty(shape, device=device, dtype=dtype) if _weight is None else _weight
        if table.shape != shape:
            raise ValueError(f"Embedding{shape} cannot take a weight of {tuple(table.shape)}.")
        self.weight = Parameter(table, requires_grad=not _freeze)
        if _weight is None:
            self.reset_parameters()

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
    ) -> Self:
        """A layer whose weight is `embeddings` itself, and is not trained unless `freeze=False`."""
        if embeddings.ndim != 2:
            raise ValueError(
                f"Embedding.from_pretrained takes one row for each token, but got shape "
                f"{tuple(embeddings.shape)}. Reshape it to (num_embeddings, embedding_dim)."
            )
        count, width = embeddings.shape
        options = (padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse)
        return cls(count, width, *options, _weight=embeddings, _freeze=freeze)

    def reset_parameters(self) -> None:
        """Draw the weight from the standard normal distribution, and zero the padding row."""
        init.normal_(self.weight)
        if self.padding_idx is not None:
            self.weight.detach()[self.padding_idx] = 0

    def forward(self, input: Tensor) -> Tensor:
        """Map indices of shape (...) to vectors of shape (..., embedding_dim)."""
        return F.embedding(
            input,
            self.weight,
            self.padding_idx,
            self.max_norm,
            self.norm_type,
            self.scale_grad_by_freq,
            self.sparse,
        )

    def extra_repr(self) -> str:
        """The sizes, and the options that are not at their defaults."""
        sizes = f"{self.num_embeddings}, {self.embedding_dim}"
        options = self._settings(
            padding_idx=None, max_norm=None, norm_type=2, scale_grad_by_freq=False
        )
        return f"{sizes}, {options}" if options else sizes


__all__ = ["Embedding"]
