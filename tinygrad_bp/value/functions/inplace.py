"""The in-place forms, whose names end in an underscore, and +=, -= and their kin."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

import tinygrad_bp.value as kinds
from tinygrad_bp.engine import mode
from tinygrad_bp.value.apply import QUIET
from tinygrad_bp.value.functions import arithmetic, elementwise, selection
from tinygrad_bp.value.mutation import assign, check_writable, update

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor


def unrecorded(*tensors: Tensor) -> bool:
    """Whether neither a graph nor the compiler needs to hear of an op on these tensors."""
    return mode.tracer is None and not (mode.recording and any(x.requires_grad for x in tensors))


def _written_directly(input: Tensor, ufunc: np.ufunc, other: Any, factor: Any = 1) -> bool:
    """Run ufunc(input, factor · other) straight into the input, if this is a plain weight update.

    Anything else is left to `update`, which promotes dtypes, records and explains errors.
    """
    array = input._array
    if array.dtype.kind != "f" or type(factor) not in (int, float):
        return False
    if type(other) in (int, float) and unrecorded(input):
        operand = other
    elif isinstance(other, kinds.Tensor) and unrecorded(input, other):
        operand = other._array
        if operand.dtype != array.dtype or operand.shape != array.shape:
            return False
    else:
        return False
    check_writable(input)
    QUIET.copy().run(lambda: ufunc(array, operand if factor == 1 else operand * factor, out=array))
    input._version.touch()
    return True


def copy_(input: Tensor, src: Any, non_blocking: bool = False) -> Tensor:
    """Overwrite every entry with `src`, which may broadcast."""
    return assign(input, (...,), src)


def fill_(input: Tensor, value: Any) -> Tensor:
    """Set every entry to `value`."""
    return copy_(input, value)


def zero_(input: Tensor) -> Tensor:
    """Set every entry to 0."""
    return copy_(input, 0)


def add_(input: Tensor, other: Any, *older: Any, alpha: float = 1) -> Tensor:
    """`add`, in place. Older programs write add_(alpha, other)."""
    if older:
        alpha, other = other, *older
    if _written_directly(input, np.add, other, alpha):
        return input
    return update(input, arithmetic.add, other, alpha=alpha)


def sub_(input: Tensor, other: Any, *older: Any, alpha: float = 1) -> Tensor:
    """`sub`, in place. Older programs write sub_(alpha, other)."""
    if older:
        alpha, other = other, *older
    if _written_directly(input, np.subtract, other, alpha):
        return input
    return update(input, arithmetic.sub, other, alpha=alpha)


def mul_(input: Tensor, other: Any) -> Tensor:
    """`mul`, in place."""
    if _written_directly(input, np.multiply, other):
        return input
    return update(input, arithmetic.mul, other)


def div_(input: Tensor, other: Any, *, rounding_mode: str | None = None) -> Tensor:
    """`div`, in place."""
    if rounding_mode is None and _written_directly(input, np.divide, other):
        return input
    return update(input, arithmetic.div, other, rounding_mode=rounding_mode)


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


def floor_(input: Tensor) -> Tensor:
    """`floor`, in place."""
    return update(input, elementwise.floor)


def ceil_(input: Tensor) -> Tensor:
    """`ceil`, in place."""
    return update(input, elementwise.ceil)


def trunc_(input: Tensor) -> Tensor:
    """`trunc`, in place."""
    return update(input, elementwise.trunc)


def sign_(input: Tensor) -> Tensor:
    """`sign`, in place."""
    return update(input, elementwise.sign)


def square_(input: Tensor) -> Tensor:
    """`square`, in place."""
    return update(input, elementwise.square)


def reciprocal_(input: Tensor) -> Tensor:
    """`reciprocal`, in place."""
    return update(input, elementwise.reciprocal)


def rsqrt_(input: Tensor) -> Tensor:
    """`rsqrt`, in place."""
    return update(input, elementwise.rsqrt)


def log1p_(input: Tensor) -> Tensor:
    """`log1p`, in place."""
    return update(input, elementwise.log1p)


def erf_(input: Tensor) -> Tensor:
    """`erf`, in place."""
    return update(input, elementwise.erf)


def round_(input: Tensor, *, decimals: int = 0) -> Tensor:
    """`round`, in place."""
    return update(input, elementwise.round, decimals=decimals)


def nan_to_num_(
    input: Tensor, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """`nan_to_num`, in place."""
    return update(input, elementwise.nan_to_num, nan, posinf, neginf)


def remainder_(input: Tensor, other: Any) -> Tensor:
    """`remainder`, in place."""
    return update(input, arithmetic.remainder, other)


def floor_divide_(input: Tensor, other: Any) -> Tensor:
    """`floor_divide`, in place."""
    return update(input, arithmetic.floor_divide, other)


def lerp_(input: Tensor, end: Any, weight: Any) -> Tensor:
    """`lerp`, in place."""
    return update(input, arithmetic.lerp, end, weight)


def addcmul_(input: Tensor, tensor1: Any, tensor2: Any, *older: Any, value: float = 1) -> Tensor:
    """`addcmul`, in place. Older programs put `value` first."""
    if older:
        value, tensor1, tensor2 = tensor1, tensor2, *older
    return update(input, arithmetic.addcmul, tensor1, tensor2, value=value)


def addcdiv_(input: Tensor, tensor1: Any, tensor2: Any, *older: Any, value: float = 1) -> Tensor:
    """`addcdiv`, in place. Older programs put `value` first."""
    if older:
        value, tensor1, tensor2 = tensor1, tensor2, *older
    return update(input, arithmetic.addcdiv, tensor1, tensor2, value=value)


def clamp_(input: Tensor, min: Any = None, max: Any = None) -> Tensor:
    """`clamp`, in place."""
    return update(input, selection.clamp, min, max)


def clamp_min_(input: Tensor, min: Any) -> Tensor:
    """`clamp_min`, in place."""
    return update(input, selection.clamp_min, min)


def clamp_max_(input: Tensor, max: Any) -> Tensor:
    """`clamp_max`, in place."""
    return update(input, selection.clamp_max, max)


def masked_fill_(input: Tensor, mask: Any, value: Any) -> Tensor:
    """`masked_fill`, in place."""
    return update(input, selection.masked_fill, mask, value)


class Methods:
    """The functions above that are also methods of a Tensor."""

    __slots__ = ()

    abs_ = abs_
    add_ = add_
    addcdiv_ = addcdiv_
    addcmul_ = addcmul_
    ceil_ = ceil_
    clamp_ = clamp_
    clamp_max_ = clamp_max_
    clamp_min_ = clamp_min_
    copy_ = copy_
    cos_ = cos_
    div_ = div_
    erf_ = erf_
    exp_ = exp_
    fill_ = fill_
    floor_ = floor_
    floor_divide_ = floor_divide_
    lerp_ = lerp_
    log1p_ = log1p_
    log_ = log_
    masked_fill_ = masked_fill_
    mul_ = mul_
    nan_to_num_ = nan_to_num_
    neg_ = neg_
    pow_ = pow_
    reciprocal_ = reciprocal_
    relu_ = relu_
    remainder_ = remainder_
    round_ = round_
    rsqrt_ = rsqrt_
    sigmoid_ = sigmoid_
    sign_ = sign_
    sin_ = sin_
    sqrt_ = sqrt_
    square_ = square_
    sub_ = sub_
    tanh_ = tanh_
    trunc_ = trunc_
    zero_ = zero_

    clip_ = clamp_
    __ifloordiv__ = floor_divide_
    __imod__ = remainder_
