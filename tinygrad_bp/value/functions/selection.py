"""Functions that choose between operands, entry by entry."""

from __future__ import annotations

from typing import Any

import numpy as np

import tinygrad_bp.value as kinds
from tinygrad_bp.ops import selection as ops
from tinygrad_bp.value.apply import V, apply, as_operand
from tinygrad_bp.value.functions.keywords import common_keywords
from tinygrad_bp.value.grad_fn import named


@common_keywords
def maximum(input: V, other: Any) -> V:
    """The larger of each pair. A tie shares the gradient."""
    return apply(ops.maximum, input, other)


@common_keywords
def minimum(input: V, other: Any) -> V:
    """The smaller of each pair. A tie shares the gradient."""
    return apply(ops.minimum, input, other)


@common_keywords
def clamp(input: V, min: Any = None, max: Any = None) -> V:
    """Each entry brought within the limits, which are numbers or tensors. One may be left out."""
    if min is None and max is None:
        raise RuntimeError("clamp needs a limit: give it min, max or both")
    if max is None:
        result = apply(ops.clamp_min, input, min)
    elif min is None:
        result = apply(ops.clamp_max, input, max)
    else:
        result = apply(ops.clamp, input, min, max)
    by_tensor = isinstance(min, kinds.Tensor) or isinstance(max, kinds.Tensor)
    return named(result, "ClampBackward0" if by_tensor else "ClampBackward1")


@common_keywords
def clamp_min(input: V, min: Any) -> V:
    """Each entry, or `min` where that is larger."""
    return apply(ops.clamp_min, input, min)


@common_keywords
def clamp_max(input: V, max: Any) -> V:
    """Each entry, or `max` where that is smaller."""
    return apply(ops.clamp_max, input, max)


@common_keywords
def where(condition: Any, input: Any = None, other: Any = None) -> Any:
    """`input` where the condition holds, and `other` elsewhere.

    With the condition alone: the indices at which it holds, one tensor for each dimension.
    """
    if input is None and other is None:
        return kinds.Tensor._of(condition).nonzero(as_tuple=True)
    if input is None or other is None:
        raise TypeError("where takes a condition alone, or with both of the values to choose from")
    return apply(ops.where, _as_mask(condition, "where", kinds_allowed="bu"), input, other)


def masked_fill(input: V, mask: Any, value: Any) -> V:
    """`input`, with the one number `value` wherever the mask is true."""
    if isinstance(value, kinds.Tensor | np.ndarray) and value.ndim:
        raise RuntimeError(
            f"masked_fill expects one value, not a tensor of shape {tuple(value.shape)}. "
            "Write where(mask, values, x)."
        )
    return apply(ops.masked_fill, input, _as_mask(mask, "masked_fill"), value)


def _as_mask(mask: Any, function: str, kinds_allowed: str = "b") -> Any:
    mask = as_operand(mask)
    dtype = mask._array.dtype if isinstance(mask, kinds.Tensor) else np.dtype(type(mask))
    if dtype.kind not in kinds_allowed:
        raise RuntimeError(
            f"{function} expects a boolean mask, but got {dtype}. Write a comparison, "
            "such as mask == 0, or convert it with .bool()."
        )
    return mask.bool() if dtype.kind == "u" else mask


clip = clamp


class Methods:
    """The functions above that are also methods of a Value."""

    __slots__ = ()

    clamp = clamp
    clamp_max = clamp_max
    clamp_min = clamp_min
    clip = clip
    masked_fill = masked_fill
    maximum = maximum
    minimum = minimum

    def where(self, condition: Any, other: Any) -> Any:
        """This value where the condition holds, and `other` elsewhere."""
        return where(condition, self, other)
