"""Attention with several heads, and the projections around it."""

from __future__ import annotations

from typing import Any

from tinygrad_bp.nn import functional as F
from tinygrad_bp.nn import init
from tinygrad_bp.nn.functional.attention import additive_mask, attention_weights
from tinygrad_bp.nn.layers.linear import Linear
from tinygrad_bp.nn.module import Module
from tinygrad_bp.nn.parameter import Parameter
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.creation import empty, zeros
from tinygrad_bp.value.functions.shapes import cat
from tinygrad_bp.value.grad_fn import named


class NonDynamicallyQuantizableLinear(Linear):
    """A Linear, under the name that PyTorch prints for the output projection."""


class MultiheadAttention(Module):
    """Projects queries, keys and values, attends with `num_heads` heads, and projects the result.

    `kdim` and `vdim` are the widths of the keys and values, if not `embed_dim`. `add_bias_kv`
    appends a learned key and value to each sequence, and `add_zero_attn` a key and value of zeros.
    """

    # One matrix for all three projections if their inputs are equally wide, or else one each.
    in_proj_weight: Parameter | None
    q_proj_weight: Parameter
    k_proj_weight: Parameter
    v_proj_weight: Parameter
    in_proj_bias: Parameter | None
    bias_k: Parameter | None
    bias_v: Parameter | None

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if embed_dim < 1 or num_heads < 1 or embed_dim % num_heads:
            raise ValueError(
                f"MultiheadAttention shares embed_dim={embed_dim} among num_heads={num_heads}, so "
                "both must be positive, and embed_dim must be divisible by num_heads."
            )
        self.embed_dim = embed_dim
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.num_heads = num_heads
        self.head_dim = embed_dim // num_heads
        self.dropout = dropout
        self.batch_first = batch_first
        self.add_zero_attn = add_zero_attn

        def declare(name: str, wanted: bool, *shape: int) -> None:
            parameter = Parameter(empty(shape, device=device, dtype=dtype)) if wanted else None
            self.register_parameter(name, parameter)

        packed = self.kdim == self.vdim == embed_dim
        declare("in_proj_weight", packed, 3 * embed_dim, embed_dim)
        declare("q_proj_weight", not packed, embed_dim, embed_dim)
        declare("k_proj_weight", not packed, embed_dim, self.kdim)
        declare("v_proj_weight", not packed, embed_dim, self.vdim)
        declare("in_proj_bias", bias, 3 * embed_dim)
        declare("bias_k", add_bias_kv, 1, 1, embed_dim)
        declare("bias_v", add_bias_kv, 1, 1, embed_dim)
        self.out_proj = NonDynamicallyQuantizableLinear(embed_dim, embed_dim, bias, device, dtype)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        separate = (self.q_proj_weight, self.k_proj_weight, self.v_proj_weight)
        for weight in separate if self.in_proj_weight is None else [self.in_proj_weight]:
            init.xavier_uniform_(weight)
        for bias in self.in_proj_bias, self.out_proj.bias:
            if bias is not None:
                init.zeros_(bias)
        for appended in self.bias_k, self.bias_v:
            if appended is not None:
                init.xavier_normal_(appended)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The output, shaped like the query, and the weights (N, L, S) or (N, heads, L, S).

        The query is (L, N, E) and the key and value (S, N, E); with `batch_first`, N comes first,
        and for one sequence it may be left out. `key_padding_mask` is (N, S), and `attn_mask`
        (L, S) or (N · heads, L, S). A boolean mask is True where a query may *not* look; a float
        one is added to the scores. `is_causal` only says that `attn_mask` is the causal mask.
        """
        self._check(query, key, value)
        if is_causal and attn_mask is None:
            raise RuntimeError(
                "MultiheadAttention's is_causal only describes attn_mask, so pass that too: "
                "attn_mask=ones(L, L, dtype=bool).triu(1)."
            )
        batched = query.ndim == 3
        q, k, v = map(self._split_heads, self._project(query, key, value))
        mask = self._merge_masks(attn_mask, key_padding_mask, q, k.shape[2], batched)
        if self.bias_k is not None and self.bias_v is not None:
            k, v, mask = self._append(k, v, mask, self.bias_k, self.bias_v)
        if self.add_zero_attn:
            nothing = zeros(1, 1, self.embed_dim, dtype=k.dtype)
            k, v, mask = self._append(k, v, mask, nothing, nothing)

        dropout = self.dropout if self.training else 0.0
        if need_weights:
            weights = attention_weights(q, k, mask, dropout)
            heads = weights @ v
        else:  # which need not keep the weights of a long sequence
            heads = F.scaled_dot_product_attention(q, k, v, mask, dropout)
        heads = heads.permute((0, 2, 1, 3) if self.batch_first else (2, 0, 1, 3))
        output = F.linear(heads.reshape(query.shape), self.out_proj.weight, self.out_proj.bias)
        if batched:
            named(output, "TransposeBackward0" if self.batch_first else "ViewBackward0")
        if not need_weights:
            return output, None
        weights = weights if batched else weights[0]
        return output, weights.mean(-3) if average_attn_weights else weights

    def _project(self, query: Tensor, key: Tensor, value: Tensor) -> list[Tensor]:
        packed, bias = self.in_proj_weight, self.in_proj_bias
        if packed is not None and query is key is value:
            return list(F.linear(query, packed, bias).chunk(3, -1))
        separate = (self.q_proj_weight, self.k_proj_weight, self.v_proj_weight)
        weights = separate if packed is None else packed.chunk(3)
        biases = [None] * 3 if bias is None else bias.chunk(3)
        return list(map(F.linear, (query, key, value), weights, biases))

    def _split_heads(self, x: Tensor) -> Tensor:
        """A sequence or a batch of them as (N, heads, length, head_dim)."""
        if x.ndim == 2:
            x = x.unsqueeze(0 if self.batch_first else 1)
        heads = x.reshape(*x.shape[:2], self.num_heads, self.head_dim)
        return heads.permute((0, 2, 1, 3) if self.batch_first else (1, 2, 0, 3))

    def _merge_masks(
        self, pairs: Tensor | None, padding: Tensor | None, q: Tensor, keys: int, batched: bool
    ) -> Tensor | None:
        """Both masks as one that is added to the scores, (N, heads, L, S)."""
        batch, heads, queries, _ = q.shape
        mask = None
        if pairs is not None:
            _check_mask("attn_mask", pairs, (queries, keys), (batch * heads, queries, keys))
            mask = additive_mask(pairs, q, hides=True)
            mask = mask if mask.ndim == 2 else mask.reshape(batch, heads, queries, keys)
        if padding is not None:
            _check_mask("key_padding_mask", padding, (batch, keys) if batched else (keys,))
            padding = additive_mask(padding, q, hides=True).reshape(batch, 1, 1, keys)
            mask = padding if mask is None else mask + padding
        return mask

    def _append(
        self, k: Tensor, v: Tensor, mask: Tensor | None, last_key: Tensor, last_value: Tensor
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """One more key and value at the end of each sequence, which every query may see."""
        k = cat([k, self._split_heads(last_key).expand(len(k), -1, -1, -1)], 2)
        v = cat([v, self._split_heads(last_value).expand(len(v), -1, -1, -1)], 2)
        if mask is not None:
            mask = cat([mask, zeros(*mask.shape[:-1], 1, dtype=mask.dtype)], -1)
        return k, v, mask

    def _check(self, query: Tensor, key: Tensor, value: Tensor) -> None:
        q, k, v = tuple(query.shape), tuple(key.shape), tuple(value.shape)
        batch = 0 if self.batch_first else 1
        layout = "(batch, length, width)" if self.batch_first else "(length, batch, width)"
        if not len(q) == len(k) == len(v) or len(q) not in (2, 3):
            expects = f"all three to be {layout}, or all (length, width)"
        elif (q[-1], k[-1], v[-1]) != (self.embed_dim, self.kdim, self.vdim):
            expects = (
                f"the widths that it was built for: {self._settings('embed_dim', 'kdim', 'vdim')}"
            )
        elif k[:-1] != v[:-1]:
            expects = "one value for each key"
        elif len(q) == 3 and q[batch] != k[batch]:
            expects = f"one batch size in {layout}, since batch_first={self.batch_first}"
        else:
            return
        raise RuntimeError(
            f"MultiheadAttention got a query {q}, a key {k} and a value {v}, but expects {expects}."
        )


def _check_mask(name: str, mask: Tensor, *shapes: tuple[int, ...]) -> None:
    if mask.shape not in shapes:
        raise RuntimeError(
            f"MultiheadAttention got {name} of shape {tuple(mask.shape)}, but these inputs need "
            f"{' or '.join(map(str, shapes))}. If the batch comes first in them, build the layer "
            "with batch_first=True."
        )


__all__ = ["MultiheadAttention"]
