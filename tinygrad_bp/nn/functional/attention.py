"""Attention: each query takes a mean of the values, weighted by how well it matches their keys."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from tinygrad_bp.nn import functional as F
from tinygrad_bp.ops import attention as ops
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import apply, wrap
from tinygrad_bp.value.functions.joining import cat

# The weights grow as the square of a sequence's length. So long ones go a block of queries at a
# time: few enough weights to stay in the cache, yet enough queries to be worth a matrix product.
BLOCK_WEIGHTS = 1 << 20
BLOCK_QUERIES = 64


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """softmax(query keyᵀ / √E + mask) value, for shapes (..., L, E), (..., S, E) and (..., S, V).

    A boolean `attn_mask` is True where a query may look; a float one is added to the scores. With
    `is_causal`, query i sees keys 0 to i. A query that may look nowhere gets zeros. With
    `enable_gqa`, each head of the key and value serves several heads of the query.
    """
    query, key, value = Tensor._of(query), Tensor._of(key), Tensor._of(value)
    _check(query, key, value, enable_gqa)
    if enable_gqa:
        key, value = _repeat_heads(key, query.shape[-3]), _repeat_heads(value, query.shape[-3])
    mask = None if attn_mask is None else additive_mask(attn_mask, query, hides=False)
    weights_per_query = math.prod(query.shape[:-2]) * key.shape[-2]
    height = max(BLOCK_QUERIES, BLOCK_WEIGHTS // (weights_per_query or 1))
    if query.shape[-2] > height and not dropout_p:
        return _in_blocks(query, key, value, mask, is_causal, _scale(query, scale), height)
    if is_causal:
        causal = wrap(_causal_mask(query.shape[-2], key.shape[-2], query._array.dtype))
        mask = causal if mask is None else mask + causal
    return attention_weights(query, key, mask, dropout_p, scale) @ value


def _in_blocks(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    is_causal: bool,
    scale: float,
    height: int,
) -> Tensor:
    """Attention for `height` queries at a time, with none of the weights kept for backward."""
    queries, keys = query.shape[-2], key.shape[-2]
    masks = [] if mask is None else [mask.expand(*mask.shape[:-2], queries, keys)]
    if is_causal:
        masks.append(wrap(_causal_view(queries, keys, query._array.dtype)))
    blocks = []
    for top in range(0, queries, height):
        rows = slice(top, top + height)
        seen = slice(top + height if is_causal else None)
        parts = [each[..., rows, seen] for each in masks]
        own_mask = functools.reduce(Tensor.add, parts) if parts else None
        inputs = query[..., rows, :], key[..., seen, :], own_mask, value[..., seen, :]
        blocks.append(apply(ops.attention, *inputs, scale=scale))
    return cat(blocks, -2)


def _scale(query: Tensor, scale: float | None) -> float:
    return 1 / math.sqrt(query.shape[-1] or 1) if scale is None else float(scale)


def attention_weights(
    query: Tensor, key: Tensor, mask: Tensor | None, dropout_p: float, scale: float | None = None
) -> Tensor:
    """How much each query takes from each key, (..., L, S), given a mask to add to the scores."""
    weights = apply(ops.attention_weights, query, key, mask, scale=_scale(query, scale))
    return F.dropout(weights, dropout_p) if dropout_p else weights


def additive_mask(mask: Tensor, query: Tensor, hides: bool) -> Tensor:
    """A mask as numbers to add to the scores: a boolean one gives -∞ where it equals `hides`."""
    mask = Tensor._of(mask)
    if mask.is_floating_point():
        return mask.to(query.dtype)
    if mask._array.dtype.kind != "b":
        raise RuntimeError(
            f"an attention mask must be boolean or floating-point, but got {mask.dtype}. Write "
            f"mask.bool(), with True where a query {'may not' if hides else 'may'} look."
        )
    number = query._array.dtype.type
    return wrap(np.where(mask._array == hides, number(-np.inf), number(0)))


@functools.lru_cache(maxsize=1)  # every block of a model asks for the same one
def _causal_mask(queries: int, keys: int, dtype: Any) -> Any:
    return _causal_view(queries, keys, dtype).copy()


def _causal_view(queries: int, keys: int, dtype: Any) -> Any:
    """−∞ above the diagonal and 0 elsewhere. All the rows are views of one line."""
    line = np.zeros(queries + keys, dtype)
    line[queries + 1 :] = -np.inf
    return np.lib.stride_tricks.sliding_window_view(line, keys)[:0:-1]


def _repeat_heads(x: Tensor, heads: int) -> Tensor:
    own = x.shape[-3]
    return x[..., np.arange(own).repeat(heads // own), :, :]


def _check(query: Tensor, key: Tensor, value: Tensor, grouped: bool) -> None:
    q, k, v = query._array.shape, key._array.shape, value._array.shape
    if min(len(q), len(k), len(v)) < 2 + grouped or q[-1] != k[-1] or k[-2] != v[-2]:
        heads = "heads, " if grouped else ""
        expects = f"shapes (..., {heads}L, E), (..., {heads}S, E) and (..., {heads}S, V)"
    elif grouped and (0 in (k[-3], v[-3]) or q[-3] % k[-3] or q[-3] % v[-3]):
        expects = "the heads of the key and the value to divide the query's in number"
    elif not query.is_floating_point():
        expects = f"floats, not {query.dtype}; convert them with .float()"
    else:
        return
    raise RuntimeError(
        f"scaled_dot_product_attention got a query {q}, a key {k} and a value {v}, but expects "
        f"{expects}."
    )


__all__ = ["scaled_dot_product_attention"]
