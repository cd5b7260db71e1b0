"""The one normalisation. Batch, layer, group and RMS norm differ in the axes they average over."""

from typing import Any

import numpy as np

from tinygrad_bp.engine import JointOp
from tinygrad_bp.ops.reductions import count
from tinygrad_bp.ops.rows import Axes, inner, overwrite, total


def moments(x: Any, axes: Axes, centre: bool = True) -> tuple[Any, Any, Any]:
    """The mean over `axes` (0 without `centre`), the deviations from it, and their mean square."""
    n = count(x, axes) or 1
    mean = total(x, axes) / n if centre else 0
    deviations = x - mean if centre else x
    return mean, deviations, inner(deviations, deviations, axes) / n


def _normalize(
    x: Any, weight: Any, bias: Any, axes: Axes, eps: float, centre: bool
) -> tuple[Any, Any]:
    _, deviations, variance = moments(x, axes, centre)
    inverse_std = 1 / np.sqrt(variance + eps)
    standard = overwrite(np.multiply, deviations, inverse_std) if centre else x * inverse_std
    result = standard * (1 if weight is None else weight)  # new memory, which users may change
    if bias is not None:
        result = overwrite(np.add, result, bias)
    return result, (standard, inverse_std)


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
    standard, inverse_std = kept
    of_x = of_weight = of_bias = None
    if needed[0]:
        # x reaches the result by three paths: directly, through the variance and through the mean.
        n = count(x, axes) or 1
        of_x = g * (1 if weight is None else weight)
        through_variance = standard * (inner(of_x, standard, axes) / n)
        if centre:
            of_x = overwrite(np.subtract, of_x, total(of_x, axes) / n)
        of_x = overwrite(np.subtract, of_x, through_variance)
        of_x = overwrite(np.multiply, of_x, inverse_std)
    if needed[1]:
        of_weight = inner(g, standard, _shared_axes(weight, x)).reshape(weight.shape)
    if needed[2]:
        of_bias = total(g, _shared_axes(bias, x)).reshape(bias.shape)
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
