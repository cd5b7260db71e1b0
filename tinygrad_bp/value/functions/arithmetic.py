"""Functions of several operands that broadcast against each other."""

from __future__ import annotations

from typing import Any

import tinygrad_bp.value as kinds
from tinygrad_bp.ops import arithmetic as ops
from tinygrad_bp.ops import division
from tinygrad_bp.value import dtypes
from tinygrad_bp.value.apply import V, apply
from tinygrad_bp.value.functions import selection
from tinygrad_bp.value.functions.keywords import common_keywords
from tinygrad_bp.value.functions.selection import (
    clamp,
    clamp_max,
    clamp_min,
    clip,
    masked_fill,
    maximum,
    minimum,
    where,
)
from tinygrad_bp.value.grad_fn import named

_DIVISIONS = {None: ops.div, "floor": division.floor_divide, "trunc": division.trunc_divide}


@common_keywords
def add(input: V, other: Any, *, alpha: float = 1) -> V:
    """input + alpha · other."""
    return apply(ops.add, input, _scaled(other, alpha, input))


@common_keywords
def sub(input: V, other: Any, *, alpha: float = 1) -> V:
    """input − alpha · other."""
    return apply(ops.sub, input, _scaled(other, alpha, input))


@common_keywords
def mul(input: V, other: Any) -> V:
    """input · other."""
    return apply(ops.mul, input, other)


@common_keywords
def div(input: V, other: Any, *, rounding_mode: str | None = None) -> V:
    """input / other, rounded down if the mode is "floor" and towards 0 if it is "trunc"."""
    if rounding_mode not in _DIVISIONS:
        raise RuntimeError(f'rounding_mode must be None, "floor" or "trunc", not {rounding_mode!r}')
    quotient = apply(_DIVISIONS[rounding_mode], input, other)
    return named(quotient, "DivBackward2") if rounding_mode else quotient


@common_keywords
def floor_divide(input: V, other: Any) -> V:
    """input // other."""
    return apply(division.floor_divide, input, other)


@common_keywords
def remainder(input: V, other: Any) -> V:
    """input % other, which has the sign of `other`."""
    return apply(division.remainder, input, other)


@common_keywords
def fmod(input: V, other: Any) -> V:
    """The remainder that has the sign of `input`."""
    return apply(division.fmod, input, other)


@common_keywords
def pow(input: V, exponent: Any) -> V:
    """input to the power of `exponent`."""
    return apply(ops.pow, input, exponent)


@common_keywords
def neg(input: V) -> V:
    """−input."""
    return apply(ops.neg, input)


@common_keywords
def atan2(input: V, other: Any) -> V:
    """The angle of the point whose x is `other` and whose y is `input`."""
    return apply(ops.atan2, input, other)


@common_keywords
def lerp(input: V, end: Any, weight: Any) -> V:
    """input + weight · (end − input)."""
    return apply(ops.lerp, input, end, weight)


@common_keywords
def addcmul(input: V, tensor1: Any, tensor2: Any, *, value: float = 1) -> V:
    """input + value · tensor1 · tensor2."""
    product = _scaled(_widened(tensor1, input, tensor2), value) * tensor2
    return named(apply(ops.add, input, product), "AddcmulBackward0")


@common_keywords
def addcdiv(input: V, tensor1: Any, tensor2: Any, *, value: float = 1) -> V:
    """input + value · tensor1 / tensor2."""
    quotient = _scaled(_widened(tensor1, input, tensor2), value) / tensor2
    return named(apply(ops.add, input, quotient), "AddcdivBackward0")


def _scaled(operand: Any, factor: Any, *partners: Any) -> Any:
    # A Value that happens to equal 1 still needs its gradient.
    if isinstance(factor, int | float) and factor == 1:
        return operand
    return _widened(operand, *partners) * factor


def _widened(operand: Any, *partners: Any) -> Any:
    """The operand in the dtype of the whole formula, so that no step of it loses digits."""
    if not isinstance(operand, kinds.Tensor):
        return operand
    arrays = [partner._array for partner in partners if isinstance(partner, kinds.Tensor)]
    if all(array.dtype == operand._array.dtype for array in arrays):
        return operand
    return operand.to(dtypes.common_dtype([operand._array, *arrays]))


subtract, multiply, divide, true_divide, negative, arctan2 = sub, mul, div, div, neg, atan2


class Methods(selection.Methods):
    """The functions above that are also methods of a Value."""

    __slots__ = ()

    add = add
    addcdiv = addcdiv
    addcmul = addcmul
    arctan2 = arctan2
    atan2 = atan2
    div = div
    divide = divide
    floor_divide = floor_divide
    fmod = fmod
    lerp = lerp
    mul = mul
    multiply = multiply
    neg = neg
    negative = negative
    pow = pow
    remainder = remainder
    sub = sub
    subtract = subtract
    true_divide = true_divide

    def __mod__(self, other: Any) -> Any:
        return apply(division.remainder, self, other)

    def __rmod__(self, other: Any) -> Any:
        return apply(division.remainder, other, self)

    def __floordiv__(self, other: Any) -> Any:
        return apply(division.floor_divide, self, other)

    def __rfloordiv__(self, other: Any) -> Any:
        return apply(division.floor_divide, other, self)


__all__ = [
    "add",
    "addcdiv",
    "addcmul",
    "arctan2",
    "atan2",
    "clamp",
    "clamp_max",
    "clamp_min",
    "clip",
    "div",
    "divide",
    "floor_divide",
    "fmod",
    "lerp",
    "masked_fill",
    "maximum",
    "minimum",
    "mul",
    "multiply",
    "neg",
    "negative",
    "pow",
    "remainder",
    "sub",
    "subtract",
    "true_divide",
    "where",
]
