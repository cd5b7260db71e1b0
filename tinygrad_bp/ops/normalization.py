"""Normalisation. Batch, layer, group and RMS norm differ only in the axes they average over."""

from typing import Any

import numpy as np

from tinygrad_bp.engine import JointOp
from tinygrad_bp.ops.reductions import count
from tinygrad_bp.ops.rows import Axes, inner, overwrite, total, unbuffered


def moments(x: Any, axes: Axes, centre: bool = True) -> tuple[Any, Any, Any]:
    """The mean over `axes` (0 without `centre`), the deviations from it, and their mean square."""
    n = count(x, axes) or 1
    mean = total(x, axes) / n if centre else 0
    deviations = x - mean if centre else x
    return mean, deviations, inner(deviations, deviations, axes) / n


def _normalize(
    x: Any, weight: Any, bias: Any, axes: Axes, eps: float, centre: bool
) -> tuple[Any, Any]:
    with unbuffered(x):
        mean, deviations, variance = moments(x, axes, centre)
        inverse_std = 1 / np.sqrt(variance + eps)
        standard = overwrite(np.multiply, deviations, inverse_std) if centre else x * inverse_std
        result = standard * (1 if weight is None else weight)  # new memory, which users may change
        if bias is not None:
            result = overwrite(np.add, result, bias)
    return result, (standard, inverse_std, mean, variance)


def _shared_axes(parameter: Any, x: Any) -> Axes:
    """The axes of x along which a weight or bias is broadcast."""
    added = x.ndim - parameter.ndim
    return (*range(added), *[added + axis for axis, n in enumerate(parameter.shape) if n == 1])


def _normalize_rule(
    g: Any,
    y: Any,
    x: Any,
    weight: Any,
    bias: Any,
    needed: Any,
    axes: Axes,
    eps: float,
    centre: bool,
    kept: Any,
) -> list[Any]:
    standard, inverse_std, _, _ = kept
    # Everything needs these two. Sum them once, as far as the weight and the bias are the same.
    parameters = [each for each in (weight, bias) if each is not None]
    even = tuple(a for a in axes if all(a in _shared_axes(each, x) for each in parameters))
    sums, products = total(g, even), inner(g, standard, even)

    def weighted_mean(amounts: Any) -> Any:
        summed = total(amounts, axes) if weight is None else inner(amounts, weight, axes)
        return summed / (count(x, axes) or 1)

    of_x = of_weight = of_bias = None
    if needed[1]:
        of_weight = total(products, _shared_axes(weight, x)).reshape(weight.shape)
    if needed[2]:
        of_bias = total(sums, _shared_axes(bias, x)).reshape(bias.shape)
    if needed[0]:
        # x reaches the result by three paths: directly, through the variance and through the mean.
        with unbuffered(g):
            of_x = g * (1 if weight is None else weight)
            of_x = overwrite(np.subtract, of_x, standard * weighted_mean(products))
            if centre:
                of_x = overwrite(np.subtract, of_x, weighted_mean(sums))
            of_x = overwrite(np.multiply, of_x, inverse_std)
    return [of_x, of_weight, of_bias]


# (x − mean) / √(variance + eps) · weight + bias. The weight and the bias may be None.
normalize = JointOp(
    "normalize",
    _normalize,
    _normalize_rule,
    keeps=True,
    reads="",
    dtypes="same",
    formula=("", "unbroadcast(g * normalized(x))", "unbroadcast(g)"),
)


def _by_channel(vector: Any, x: Any) -> Any:
    return vector.reshape(len(vector), *[1] * (x.ndim - 2))


def _normalize_by(x: Any, weight: Any, bias: Any, mean: Any, inverse_std: Any) -> Any:
    scale = inverse_std if weight is None else weight * inverse_std
    shift = (0 if bias is None else bias) - mean * scale
    with unbuffered(x):
        return overwrite(np.add, x * _by_channel(scale, x), _by_channel(shift, x))


def _normalize_by_rule(
    g: Any, y: Any, x: Any, weight: Any, bias: Any, needed: Any, mean: Any, inverse_std: Any
) -> list[Any]:
    axes = (0, *range(2, g.ndim))
    of_x = of_weight = of_bias = None
    with unbuffered(g):
        if needed[0]:
            of_x = g * _by_channel(inverse_std if weight is None else weight * inverse_std, g)
        if needed[1]:
            of_weight = inner(g, x - _by_channel(mean, g), axes).reshape(-1) * inverse_std
        if needed[2]:
            of_bias = total(g, axes).reshape(-1)
    return [of_x, of_weight, of_bias]


# The same for x (N, C, ...), with a given mean and 1 / √(variance + eps) for each channel.
normalize_by = JointOp(
    "normalize_by",
    _normalize_by,
    _normalize_by_rule,
    reads=("weight", "x", ""),
    dtypes="same",
    formula=("g * weight / running_std(x)", "Σ(g * normalized(x))", "Σ(g)"),
)
