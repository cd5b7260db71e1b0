"""Reductions beyond sums and extremes, and the running ones. `axis` is as in reductions.py."""

from typing import Any

import numpy as np

from tinygrad_bp.engine import Op
from tinygrad_bp.ops.reductions import (
    count,
    extreme_rule,
    in_long_runs,
    mean,
    summed,
    widened,
    with_axes_kept,
)
from tinygrad_bp.ops.rows import Axes
from tinygrad_bp.ops.selection import gate
from tinygrad_bp.ops.shapes import concatenate, flip, stack


def _degrees_of_freedom(x: Any, axis: Axes, correction: float) -> float:
    return max(count(x, axis) - correction, 0)


def _deviations(x: Any, axis: Axes) -> Any:
    # A second pass removes the first mean's rounding, so that equal entries deviate by 0.
    rough = x - mean(x, axis=axis, keepdims=True)
    return rough - mean(rough, axis=axis, keepdims=True)


def _variance(x: Any, axis: Axes, keepdims: bool, correction: float) -> Any:
    squares = summed(np.square(_deviations(widened(x), axis)), axis, keepdims)
    return squares / _degrees_of_freedom(x, axis, correction)


def _var_rule(g: Any, y: Any, x: Any, axis: Axes, keepdims: bool, correction: float) -> Any:
    scale = 2 * with_axes_kept(g, x, axis) / _degrees_of_freedom(x, axis, correction)
    return scale * _deviations(x, axis)


def _ratio(g: Any, y: Any) -> Any:
    """g / y, but 0 where y is 0: a length has a kink there, and PyTorch calls it flat."""
    return gate(g / (y + (y == 0)), y != 0)


var = Op(
    "var",
    in_long_runs(lambda x, **how: _variance(x, **how).astype(x.dtype)),
    _var_rule,
    reads="x",
    dtypes="float",
    formula="expand(g) * 2 * (x - mean(x)) / (n - correction)",
)
std = Op(
    "std",
    in_long_runs(lambda x, **how: np.sqrt(_variance(x, **how)).astype(x.dtype)),
    lambda g, y, x, **how: _var_rule(_ratio(g, 2 * y), y, x, **how),
    reads="y x",
    dtypes="float",
)


def _norm(x: Any, axis: Axes, keepdims: bool, p: float) -> Any:
    if p == 2:
        return np.sqrt(summed(np.square(widened(x)), axis, keepdims)).astype(x.dtype)
    return np.astype(summed(np.abs(widened(x)) ** p, axis, keepdims) ** (1 / p), x.dtype)


def _norm_rule(g: Any, y: Any, x: Any, axis: Axes, keepdims: bool, p: float) -> Any:
    g, y = with_axes_kept(g, x, axis), with_axes_kept(y, x, axis)
    if p == 2:
        return x * _ratio(g, y)
    flat = (x == 0) | (y == 0)
    share = np.where(flat, 1, np.abs(x)) / (y + (y == 0))
    return gate(g * np.sign(x) * share ** (p - 1), np.logical_not(flat))


# (Σ|x|ᵖ)^(1/p), for a finite p other than 0.
norm = Op("norm", in_long_runs(_norm), _norm_rule, reads="y x", dtypes="float")


def _logsumexp(x: Any, axis: Axes, keepdims: bool) -> Any:
    largest = np.maximum.reduce(x, axis, keepdims=True, initial=-np.inf)
    shift = np.where(np.isfinite(largest), largest, 0)
    result = np.log(summed(np.exp(x - shift), axis, True)) + shift
    return result if keepdims else np.squeeze(result, axis)


def _logsumexp_rule(g: Any, y: Any, x: Any, axis: Axes, keepdims: bool) -> Any:
    finite = gate(y, y != -np.inf)  # a row of -∞ has no gradient, rather than exp(-∞ + ∞)
    return with_axes_kept(g, x, axis) * np.exp(x - with_axes_kept(finite, x, axis))


logsumexp = Op(
    "logsumexp",
    in_long_runs(_logsumexp),
    _logsumexp_rule,
    reads="y x",
    dtypes="float",
    formula="expand(g) * softmax(x)",
)


def _median(x: Any) -> Any:
    if x.size == 0 or np.any(x != x):
        return np.full((), np.nan if x.dtype.kind == "f" else np.iinfo(x.dtype).min, x.dtype)
    middle = (x.size - 1) // 2
    return np.partition(x, middle, axis=None)[middle]


# The lower middle of all entries.
median = Op(
    "median",
    _median,
    lambda g, y, x: extreme_rule(g, y, x, tuple(range(x.ndim)), False),
    reads="y x",
    formula="to_middle(g, x)",
)


def _then(x: Any, number: float, length: int) -> Any:
    """x with `length` copies of a number after each row."""
    return concatenate(x, np.full((*x.shape[:-1], length), number, x.dtype), axis=x.ndim - 1)


def _product_of_others(x: Any) -> Any:
    """For each entry, the product of the rest of its row. Pairing up needs no division by 0."""
    length = x.shape[-1]
    if length <= 1:
        return np.ones(x.shape, x.dtype)
    even = _then(x, 1, length % 2)
    left, right = even[..., 0::2], even[..., 1::2]
    other_pairs = _product_of_others(left * right)
    both = stack(other_pairs * right, other_pairs * left, axis=x.ndim)
    return both.reshape(even.shape)[..., :length]


def _prod_rule(g: Any, y: Any, x: Any, axis: tuple[int], keepdims: bool) -> Any:
    others = np.swapaxes(_product_of_others(np.swapaxes(x, axis[0], -1)), axis[0], -1)
    return with_axes_kept(g, x, axis) * others


# Over one axis only.
prod = Op(
    "prod",
    in_long_runs(lambda x, axis, keepdims: np.multiply.reduce(x, axis, x.dtype, keepdims=keepdims)),
    _prod_rule,
    reads="x",
    formula="expand(g) * product_of_others(x)",
)


def _running(fold: np.ufunc, x: Any, axis: int) -> Any:
    # Rounding adds up along the way, so floats run in float64.
    wide = np.float64 if x.dtype.kind == "f" else x.dtype
    long_rows = axis == x.ndim - 1 and x.shape[axis] > 16
    if type(x) is not np.ndarray or long_rows or x.size <= 200 * x.shape[axis]:
        return fold.accumulate(x, axis, wide).astype(x.dtype, order="C", copy=False)
    # NumPy finishes one run before the next. With many runs, a step of all at a time is quicker.
    result = x.copy()
    steps = np.moveaxis(result, axis, 0)
    so_far = steps[0].astype(wide)
    for step in steps[1:]:
        step[...] = fold(so_far, step, out=so_far)
    return result


cumsum: Op = Op(
    "cumsum",
    lambda x, axis: _running(np.add, x, axis),
    lambda g, y, x, axis: flip(cumsum(flip(g, axes=(axis,)), axis=axis), axes=(axis,)),
    reads="",
    formula="flip(cumsum(flip(g)))",
)


def _cumprod_rule(g: Any, y: Any, x: Any, axis: int) -> Any:
    if x.shape[axis] == 0:
        return g
    g, y, x = (np.swapaxes(each, axis, -1) for each in (g, y, x))
    # later[i] = g[i] + x[i + 1] · later[i + 1], found without division by doubling the reach.
    later, factors, reach = g, _then(x[..., 1:], 0, 1), 1
    while reach < x.shape[-1]:
        later = later + factors * _then(later[..., reach:], 0, reach)
        factors = factors * _then(factors[..., reach:], 0, reach)
        reach *= 2
    of_x = concatenate(later[..., :1], later[..., 1:] * y[..., :-1], axis=x.ndim - 1)
    return np.swapaxes(of_x, axis, -1)


cumprod = Op("cumprod", lambda x, axis: _running(np.multiply, x, axis), _cumprod_rule, reads="y x")
