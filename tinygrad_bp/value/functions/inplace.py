"""The in-place forms, whose names end in an underscore, and +=, -=, *=, /= and **=."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tinygrad_bp.value.functions import arithmetic, elementwise
from tinygrad_bp.value.mutation import assign, update

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor


def copy_(input: Tensor, src: Any, non_blocking: bool = False) -> Tensor:
    """Overwrite every entry with `src`, which may broadcast."""
    return assign(input, (...,), src)


def fill_(input: Tensor, value: Any) -> Tensor:
    """Set every entry to `value`."""
    return copy_(input, value)


def zero_(input: Tensor) -> Tensor:
    """Set every entry to 0."""
    return copy_(input, 0)


def add_(input: Tensor, other: Any, *, alpha: float = 1) -> Tensor:
    """`add`, in place."""
    return update(input, arithmetic.add, other, alpha=alpha)


def sub_(input: Tensor, other: Any, *, alpha: float = 1) -> Tensor:
    """`sub`, in place."""
    return update(input, arithmetic.sub, other, alpha=alpha)


def mul_(input: Tensor, other: Any) -> Tensor:
    """`mul`, in place."""
    return update(input, arithmetic.mul, other)


def div_(input: Tensor, other: Any) -> Tensor:
    """`div`, in place."""
    return update(input, arithmetic.div, other)


def pow_(input: Tensor, exponent: Any) -> Tensor:
    """`pow`, in place."""
    return update(input, arithmetic.pow, exponent)


def neg_(input: Tensor) -> Tensor:
    """`neg`, in place."""
    return update(input, arithmetic.neg)


def abs_(input: Tensor) -> Tensor:
    """`abs`, in place."""
    return update(input, elementwise.abs)


def cos_(input: Tensor) -> Tensor:
    """`cos`, in place."""
    return update(input, elementwise.cos)


def exp_(input: Tensor) -> Tensor:
    """`exp`, in place."""
    return update(input, elementwise.exp)


def log_(input: Tensor) -> Tensor:
    """`log`, in place."""
    return update(input, elementwise.log)


def relu_(input: Tensor) -> Tensor:
    """`relu`, in place."""
    return update(input, elementwise.relu)


def sigmoid_(input: Tensor) -> Tensor:
    """`sigmoid`, in place."""
    return update(input, elementwise.sigmoid)


def sin_(input: Tensor) -> Tensor:
    """`sin`, in place."""
    return update(input, elementwise.sin)


def sqrt_(input: Tensor) -> Tensor:
    """`sqrt`, in place."""
    return update(input, elementwise.sqrt)


def tanh_(input: Tensor) -> Tensor:
    """`tanh`, in place."""
    return update(input, elementwise.tanh)


class Methods:
    """The functions above that are also methods of a Tensor."""

    __slots__ = ()

    abs_ = abs_
    add_ = add_
    copy_ = copy_
    cos_ = cos_
    div_ = div_
    exp_ = exp_
    fill_ = fill_
    log_ = log_
    mul_ = mul_
    neg_ = neg_
    pow_ = pow_
    relu_ = relu_
    sigmoid_ = sigmoid_
    sin_ = sin_
    sqrt_ = sqrt_
    sub_ = sub_
    tanh_ = tanh_
    zero_ = zero_
