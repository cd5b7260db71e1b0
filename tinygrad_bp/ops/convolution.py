"""Convolution as a matrix product: each patch of the image is a column, and each filter a row.

Convolution, its transpose and the gradient of its filters are the same product, solved for each
of its three matrices. So the derivatives of any one of them are the other two.
"""

import math
from typing import Any

import numpy as np

from tinygrad_bp.engine import Op
from tinygrad_bp.ops.windows import (
    Window,
    backwards,
    band_rows,
    bands,
    batch_first,
    batch_last,
    overlay,
    packed,
    patches,
)


def _matrices(x: Any, groups: int) -> Any:
    """One matrix for each group, with a row for each filter or channel of x."""
    return x.reshape(groups, len(x) // groups, math.prod(x.shape[1:]))


def _with_bias(images: Any, bias: Any) -> Any:
    if bias is not None:
        images += bias.reshape(-1, *[1] * (images.ndim - 2))
    return images


def _columns(band: Any, groups: int) -> Any:
    """One matrix for each group, with a column for each patch."""
    return packed(band).reshape(groups, -1, math.prod(band.shape[band.ndim // 2 :]))


def _convolve(x: Any, weight: Any, bias: Any, window: Window, groups: int) -> Any:
    filters = _matrices(weight, groups)
    result = np.empty((len(weight), *window.stops, len(x)), x.dtype)
    for band, rows in bands(patches(x, window), window):
        np.matmul(filters, _columns(band, groups), out=_matrices(result[:, rows], groups))
    return _with_bias(batch_first(result), bias)


def _turned(weight: Any, groups: int) -> Any:
    """The weight with its kernels flipped, and its filters and channels in each other's place."""
    filters, depth, *size = weight.shape
    kernels = weight.reshape(groups, filters // groups, depth, -1)
    return kernels[..., ::-1].swapaxes(1, 2).copy().reshape(groups * depth, -1, *size)


def _convolve_transposed(x: Any, weight: Any, bias: Any, window: Window, groups: int) -> Any:
    channels = weight.shape[1] * groups
    # Copying patches out is quicker than adding them in, unless there are more of them.
    if len(weight) <= channels and (back := backwards(window)):
        return _convolve(x, _turned(weight, groups), bias, back, groups)
    filters = _matrices(weight, groups).mT
    amounts = batch_last(x)
    # With one filter to a group there is nothing to sum, and matmul would be slow at that.
    product = np.multiply if filters.shape[2] == 1 else np.matmul

    def shares(rows: slice) -> tuple[Any, slice]:
        own = amounts[:, rows]
        columns = product(filters, _matrices(own, groups))
        return columns.reshape(channels, *window.size, *own.shape[1:]), rows

    banded = map(shares, band_rows(channels, len(x), window))
    return _with_bias(overlay(banded, channels, window, like=x), bias)


def _filter_gradient(x: Any, g: Any, window: Window, groups: int) -> Any:
    result = np.zeros((g.shape[1], x.shape[1] // groups, *window.size), x.dtype)
    filters = _matrices(result, groups)
    amounts = batch_last(g)
    for band, rows in bands(patches(x, window), window):
        filters += _matrices(amounts[:, rows], groups) @ _columns(band, groups).mT
    return result


def _bias_rule(g: Any, y: Any, x: Any, weight: Any, bias: Any, **how: Any) -> Any:
    return np.add.reduce(g, (0, *range(2, g.ndim)))


# x (N, C, *image) and weight (F, C / groups, *size) give (N, F, *stops).
convolution: Op = Op(
    "convolution",
    _convolve,
    lambda g, y, x, weight, bias, **how: transposed_convolution(g, weight, None, **how),
    lambda g, y, x, weight, bias, **how: filter_gradient(x, g, **how),
    _bias_rule,
    reads=("weight", "x", ""),
    dtypes="same",
    formula=("conv_transpose(g, weight)", "correlate(x, g)", "Σ(g)"),
)

# x (N, F, *stops) and weight (F, C / groups, *size) give (N, C, *image).
transposed_convolution: Op = Op(
    "conv_transpose",
    _convolve_transposed,
    lambda g, y, x, weight, bias, **how: convolution(g, weight, None, **how),
    lambda g, y, x, weight, bias, **how: filter_gradient(g, x, **how),
    _bias_rule,
    reads=("weight", "x", ""),
    dtypes="same",
    formula=("conv(g, weight)", "correlate(g, x)", "Σ(g)"),
)

# x (N, C, *image) and amounts (N, F, *stops) give (F, C / groups, *size).
filter_gradient: Op = Op(
    "filter_gradient",
    _filter_gradient,
    lambda g, y, x, amounts, **how: transposed_convolution(amounts, g, None, **how),
    lambda g, y, x, amounts, **how: convolution(x, g, None, **how),
    reads=("amounts", "x"),
)
