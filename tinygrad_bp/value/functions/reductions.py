"""Folding dimensions away: sums, means and extremes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tinygrad_bp.engine import Op
from tinygrad_bp.ops import reductions as ops
from tinygrad_bp.ops import softmax as softmax_ops
from tinygrad_bp.value import dtypes
from tinygrad_bp.value.apply import apply
from tinygrad_bp.value.functions.arithmetic import maximum, minimum
from tinygrad_bp.value.functions.chosen import ValuesAndIndices, pick
from tinygrad_bp.value.functions.keywords import common_keywords
from tinygrad_bp.value.functions.norms import dist, norm
from tinygrad_bp.value.functions.statistics import (
    cumprod,
    cumsum,
    logsumexp,
    prod,
    std,
    std_mean,
    var,
    var_mean,
)
from tinygrad_bp.value.grad_fn import named
from tinygrad_bp.value.size import Dims, axes_of, axis_of

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor


def reduce(op: Op, input: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    """Run a reduction with PyTorch's arguments."""
    return apply(op, input, axis=axes_of(dim, input.ndim), keepdims=keepdim)


@common_keywords
def sum(input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """The sum over `dim`, or over everything. Integers and bools add up as int64."""
    if dtype is not None:
        return reduce(ops.sum, input.to(dtype), dim, keepdim).to(dtype)
    terms = input if input.dtype.is_floating_point else input.to(dtypes.int64)
    return reduce(ops.sum, terms, dim, keepdim)


@common_keywords
def mean(input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """The mean over `dim`, or over everything."""
    terms = input if dtype is None else input.to(dtype)
    if not terms.dtype.is_floating_point:
        raise RuntimeError(f"mean needs floats, not {terms.dtype}; write .float().mean()")
    return reduce(ops.mean, terms, dim, keepdim)


@common_keywords
def amax(input: Tensor, dim: Dims = (), keepdim: bool = False) -> Tensor:
    """The largest entry over `dim`, or over everything. Ties share the gradient."""
    return named(reduce(ops.amax, input, dim, keepdim), "AmaxBackward0")


@common_keywords
def amin(input: Tensor, dim: Dims = (), keepdim: bool = False) -> Tensor:
    """The smallest entry over `dim`, or over everything. Ties share the gradient."""
    return named(reduce(ops.amin, input, dim, keepdim), "AminBackward0")


@common_keywords
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """Where the first largest entry is, along `dim` or in the flattened tensor."""
    return apply(ops.argmax, input, axis=_one_axis(input, dim), keepdims=keepdim)


@common_keywords
def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """Where the first smallest entry is, along `dim` or in the flattened tensor."""
    return apply(ops.argmin, input, axis=_one_axis(input, dim), keepdims=keepdim)


@common_keywords
def max(input: Tensor, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
    """The largest entry; along `dim`, the values and indices; with a second tensor, `maximum`."""
    if other is not None or hasattr(dim, "requires_grad"):
        return maximum(input, dim if other is None else other)
    if dim is None:
        return named(amax(input), "MaxBackward1")
    return _extremes("max", ops.argmax, input, dim, keepdim)


@common_keywords
def min(input: Tensor, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
    """The smallest entry; along `dim`, the values and indices; with a second tensor, `minimum`."""
    if other is not None or hasattr(dim, "requires_grad"):
        return minimum(input, dim if other is None else other)
    if dim is None:
        return named(amin(input), "MinBackward1")
    return _extremes("min", ops.argmin, input, dim, keepdim)


def _extremes(function: str, op: Op, input: Tensor, dim: int, keepdim: bool) -> ValuesAndIndices:
    axis = axis_of(dim, input.ndim)
    return pick(function, input, apply(op, input, axis=axis, keepdims=True)._array, axis, keepdim)


@common_keywords
def all(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether every entry is true, over `dim` or over everything."""
    return _truth(ops.all, input, dim, keepdim)


@common_keywords
def any(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether some entry is true, over `dim` or over everything."""
    return _truth(ops.any, input, dim, keepdim)


@common_keywords
def softmax(input: Tensor, dim: int, dtype: Any = None) -> Tensor:
    """exp(input), scaled to sum to 1 along `dim`."""
    scores = input if dtype is None else input.to(dtype)
    return apply(softmax_ops.softmax, scores, axis=axis_of(dim, input.ndim))


@common_keywords
def log_softmax(input: Tensor, dim: int, dtype: Any = None) -> Tensor:
    """The logarithm of `softmax`, found without overflow."""
    scores = input if dtype is None else input.to(dtype)
    return apply(softmax_ops.log_softmax, scores, axis=axis_of(dim, input.ndim))


def _truth(op: Op, input: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    # Unlike the other reductions, these read an empty list as no dimensions rather than all.
    axes = () if isinstance(dim, tuple | list) and not dim else axes_of(dim, input.ndim)
    result = apply(op, input, axis=axes, keepdims=keepdim)
    return result.to(dtypes.uint8) if input.dtype is dtypes.uint8 else result


def _one_axis(input: Tensor, dim: int | None) -> int | None:
    return None if dim is None else axis_of(dim, input.ndim)


class Methods:
    """The functions above that are also methods of a Tensor."""

    __slots__ = ()

    all = all
    amax = amax
    amin = amin
    any = any
    argmax = argmax
    argmin = argmin
    cumprod = cumprod
    cumsum = cumsum
    dist = dist
    log_softmax = log_softmax
    logsumexp = logsumexp
    max = max
    mean = mean
    min = min
    norm = norm
    prod = prod
    softmax = softmax
    std = std
    sum = sum
    var = var


__all__ = [
    "all",
    "amax",
    "amin",
    "any",
    "argmax",
    "argmin",
    "cumprod",
    "cumsum",
    "dist",
    "log_softmax",
    "logsumexp",
    "max",
    "mean",
    "min",
    "norm",
    "prod",
    "softmax",
    "std",
    "std_mean",
    "sum",
    "var",
    "var_mean",
]
