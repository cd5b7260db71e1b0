"""Functions of several operands that broadcast against each other."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tinygrad_bp.ops import arithmetic as ops
from tinygrad_bp.ops import selection
from tinygrad_bp.value.apply import V, apply
from tinygrad_bp.value.functions.keywords import common_keywords

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor


@common_keywords
def add(input: V, other: Any, *, alpha: float = 1) -> V:
    """input + alpha · other."""
    return apply(ops.add, input, _scaled(other, alpha))


@common_keywords
def sub(input: V, other: Any, *, alpha: float = 1) -> V:
    """input − alpha · other."""
    return apply(ops.sub, input, _scaled(other, alpha))


@common_keywords
def mul(input: V, other: Any) -> V:
    """input · other."""
    return apply(ops.mul, input, other)


@common_keywords
def div(input: V, other: Any) -> V:
    """input / other."""
    return apply(ops.div, input, other)


@common_keywords
def pow(input: V, exponent: Any) -> V:
    """input to the power of `exponent`."""
    return apply(ops.pow, input, exponent)


@common_keywords
def neg(input: V) -> V:
    """−input."""
    return apply(ops.neg, input)


@common_keywords
def maximum(input: V, other: Any) -> V:
    """The larger of each pair. A tie shares the gradient."""
    return apply(selection.maximum, input, other)


@common_keywords
def minimum(input: V, other: Any) -> V:
    """The smaller of each pair. A tie shares the gradient."""
    return apply(selection.minimum, input, other)


@common_keywords
def where(condition: Any, input: Any, other: Any) -> Tensor:
    """`input` where the condition holds, and `other` elsewhere."""
    chosen: Tensor = apply(selection.where, condition, input, other)
    return chosen


def _scaled(other: Any, alpha: Any) -> Any:
    # A Value that happens to equal 1 still needs its gradient.
    return other if isinstance(alpha, int | float) and alpha == 1 else other * alpha


class Methods:
    """The functions above that are also methods of a Value."""

    __slots__ = ()

    add = add
    div = div
    maximum = maximum
    minimum = minimum
    mul = mul
    neg = neg
    pow = pow
    sub = sub


__all__ = ["add", "div", "maximum", "minimum", "mul", "neg", "pow", "sub", "where"]
