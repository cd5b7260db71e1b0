"""Spreads, products, logsumexp, and running sums and products."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tinygrad_bp.engine import Op
from tinygrad_bp.ops import statistics as ops
from tinygrad_bp.value import dtypes
from tinygrad_bp.value.apply import apply
from tinygrad_bp.value.functions.gathering import at_least_1d
from tinygrad_bp.value.functions.keywords import common_keywords
from tinygrad_bp.value.grad_fn import named
from tinygrad_bp.value.size import Dims, axes_of, axis_of

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor


@common_keywords
def var(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The variance over `dim`, or over everything. It divides by n - correction, by default n - 1.

    unbiased=False is the older way to write correction=0.
    """
    return _spread(ops.var, input, dim, unbiased, keepdim, correction)


@common_keywords
def std(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The standard deviation: the square root of `var`."""
    return _spread(ops.std, input, dim, unbiased, keepdim, correction)


@common_keywords
def var_mean(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    """`var` and `mean`."""
    mean = input.mean(None if isinstance(dim, bool) else dim, keepdim)
    return var(input, dim, unbiased, keepdim, correction=correction), mean


@common_keywords
def std_mean(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    """`std` and `mean`."""
    mean = input.mean(None if isinstance(dim, bool) else dim, keepdim)
    return std(input, dim, unbiased, keepdim, correction=correction), mean


def _spread(
    op: Op, input: Tensor, dim: Dims, unbiased: bool | None, keepdim: bool, correction: float | None
) -> Tensor:
    if isinstance(dim, bool):  # as in x.var(False)
        dim, unbiased = None, dim
    if correction is None:
        correction = 1 if unbiased is None or unbiased else 0
    elif unbiased is not None:
        raise TypeError(f"{op.name} takes either `correction` or the older `unbiased`, not both")
    axes = axes_of(dim, input.ndim)
    return apply(op, input, axis=axes, keepdims=keepdim, correction=float(correction))


@common_keywords
def logsumexp(input: Tensor, dim: Dims, keepdim: bool = False) -> Tensor:
    """log(exp(input).sum(dim)), found without overflow."""
    return apply(ops.logsumexp, input, axis=axes_of(dim, input.ndim), keepdims=keepdim)


@common_keywords
def prod(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    """The product along `dim`, or of everything. Integers and bools multiply as int64."""
    factors = _terms(input, dtype)
    if dim is None:
        result = apply(ops.prod, factors.reshape(-1), axis=(0,), keepdims=False)
        return result.reshape([1] * input.ndim) if keepdim else result
    axis = axis_of(dim, input.ndim)
    keepdim = keepdim and input.ndim > 0
    result = apply(ops.prod, at_least_1d(factors), axis=(axis,), keepdims=keepdim)
    return named(result, "ProdBackward1")


@common_keywords
def cumsum(input: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    """The running sum along `dim`. Integers and bools add up as int64."""
    return named(_running(ops.cumsum, _terms(input, dtype), dim), "CumsumBackward0")


@common_keywords
def cumprod(input: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    """The running product along `dim`. Integers and bools multiply as int64."""
    return named(_running(ops.cumprod, _terms(input, dtype), dim), "CumprodBackward0")


def _terms(input: Tensor, dtype: Any) -> Tensor:
    if dtype is None:
        return input if input.is_floating_point() else input.to(dtypes.int64)
    return input.to(dtype)


def _running(op: Op, input: Tensor, dim: int) -> Tensor:
    axis = axis_of(dim, input.ndim)
    return apply(op, input, axis=axis) if input.ndim else input.clone()
