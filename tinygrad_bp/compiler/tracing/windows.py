"""Convolution and pooling as primitives. A sliding window is only a matter of strides.

As in the ops themselves, images lie in memory with the batch last. Products run along the axes
(samples, groups, filters, channels, *stops, *window).
"""

from typing import Any

import numpy as np

from tinygrad_bp.compiler.graph import View, dense
from tinygrad_bp.compiler.native.operations import identity
from tinygrad_bp.compiler.tracing import indexing, primitives
from tinygrad_bp.compiler.tracing.dispatch import view_of
from tinygrad_bp.compiler.tracing.primitives import BOOL, mapped, number, reduced
from tinygrad_bp.ops.windows import Lengths, Window, frame

INT32 = np.dtype(np.int32)


def _batch_last(rank: int) -> list[int]:
    return [*range(1, rank), 0]


def _canvas(images: Lengths, window: Window, fill: Any, dtype: Any) -> View:
    """Room for images of this shape and their padding, all of one number."""
    shape = (*images[:2], *frame(window)[0])
    canvas = dense(None, shape, _batch_last(len(shape)))
    return canvas._replace(node=primitives.filled(fill, dtype, canvas.size))


def _inside(canvas: View, window: Window) -> View:
    """The images without their padding."""
    corner = sum(map(int.__mul__, window.padding, canvas.strides[2:]))
    return canvas._replace(shape=(*canvas.shape[:2], *window.image), offset=corner)


def _slide(canvas: View, window: Window) -> View:
    """What the window sees at each stop, as (N, C, *stops, *size)."""
    between = map(int.__mul__, canvas.strides[2:], window.stride)
    within = map(int.__mul__, canvas.strides[2:], window.dilation)
    shape = (*canvas.shape[:2], *window.stops, *window.size)
    return View(canvas.node, shape, (*canvas.strides[:2], *between, *within)).stretched(shape)


def _patches(images: View, window: Window, fill: Any = 0) -> View:
    canvas = _canvas(images.shape, window, fill, images.dtype)
    return _slide(canvas._replace(node=primitives.written(_inside(canvas, window), images)), window)


def _over_window(view: View, window: Window) -> View:
    """The view with an axis of length 1 for each of the window's."""
    for _ in window.size:
        view = view.with_axis(len(view.shape))
    return view


def _aligned(patches: View, filters: View, amounts: View, window: Window, groups: int) -> Any:
    """The three sides of a convolution, along the same axes."""
    patches = patches.cut(1, groups).with_axis(2)
    amounts = _over_window(amounts.cut(1, groups).with_axis(3), window)
    filters = filters.cut(0, groups).with_axis(0)
    for _ in window.stops:
        filters = filters.with_axis(4)
    shape = np.broadcast_shapes(patches.shape, filters.shape, amounts.shape)
    return [view.stretched(shape) for view in (patches, filters, amounts)]


def _images(x: Any) -> View:
    return primitives.laid_out(view_of(x), _batch_last(x.ndim))


def _with_bias(images: View, bias: Any) -> View:
    if bias is None:
        return images
    per_channel = view_of(bias.reshape(-1, *[1] * (len(images.shape) - 2)))
    return mapped("add", images.dtype, images, per_channel, order=_batch_last(len(images.shape)))


def convolve(result: Any, x: Any, weight: Any, bias: Any, window: Window, groups: int) -> View:
    """The forward function of `convolution`."""
    images = dense(None, result.shape, _batch_last(result.ndim))
    sides = _patches(view_of(x), window), view_of(weight), images
    patches, filters, amounts = _aligned(*sides, window, groups)
    node = primitives.contracted(filters, patches, amounts, images.size)
    return _with_bias(images._replace(node=node), bias)


def convolve_transposed(
    result: Any, x: Any, weight: Any, bias: Any, window: Window, groups: int
) -> View:
    """The forward function of `transposed_convolution`."""
    canvas = _canvas(result.shape, window, 0, result.dtype)._replace(node=None)
    sides = _slide(canvas, window), view_of(weight), _images(x)
    patches, filters, amounts = _aligned(*sides, window, groups)
    node = primitives.contracted(filters, amounts, patches, canvas.size, overlaps=True)
    return _with_bias(_inside(canvas._replace(node=node), window), bias)


def filter_gradient(result: Any, x: Any, g: Any, window: Window, groups: int) -> View:
    """The forward function of `filter_gradient`."""
    weight = dense(None, result.shape)
    sides = _patches(view_of(x), window), weight, _images(g)
    patches, filters, amounts = _aligned(*sides, window, groups)
    return weight._replace(node=primitives.contracted(amounts, patches, filters, weight.size))


def _pooled(candidates: View, window: Window, combine: str) -> View:
    rank = 2 + len(window.stops)
    return reduced(candidates, range(rank, len(candidates.shape)), combine).permuted(range(rank))


def _candidates(x: Any, window: Window) -> View:
    return _patches(view_of(x), window, identity("maximum", x.dtype))


def max_pool(result: Any, x: Any, window: Window) -> View:
    """The forward function of `max_pool`."""
    return _pooled(_candidates(x, window), window, "maximum")


def sum_pool(result: Any, x: Any, window: Window) -> View:
    """The forward function of `sum_pool`."""
    return _pooled(_patches(view_of(x), window), window, "add")


def share_out(result: Any, x: Any, window: Window) -> View:
    """The forward function of `share_out`."""
    canvas = _canvas(result.shape, window, 0, result.dtype)
    node = primitives.written(_slide(canvas, window), _over_window(_images(x), window), "add")
    return _inside(canvas._replace(node=node), window)


def winners(result: Any, x: Any, window: Window) -> View:
    """The forward function of `winners`: the lowest pixel number among each window's largest."""
    candidates = _candidates(x, window)
    order, nobody = candidates.memory_order(), np.iinfo(INT32).max
    pixels = np.arange(np.prod(window.image), dtype=INT32).reshape(1, 1, *window.image)
    numbers = _patches(primitives.constant(pixels), window, nobody)
    largest = _over_window(_pooled(candidates, window, "maximum"), window)
    hits = mapped("equal", BOOL, candidates, largest, order=order)
    ranks = mapped("where", INT32, hits, numbers, number(nobody, INT32), order=order)
    # Inverted, the number of a NaN is below all others, and the last NaN's is the lowest.
    is_nan = mapped("not_equal", BOOL, candidates, candidates, order=order)
    ranks = mapped("where", INT32, is_nan, mapped("invert", INT32, numbers), ranks, order=order)
    best = _pooled(ranks, window, "minimum")
    return mapped("maximum", INT32, best, mapped("invert", INT32, best))


def put_pixels(result: Any, values: Any, pixels: Any, image: Lengths) -> View:
    """The forward function of `put_pixels`."""
    zeros = primitives.filled(0, result.dtype, result.size)
    images = dense(zeros, result.shape, _batch_last(result.ndim))
    first_pixels = View(zeros, values.shape, (*images.strides[:2], *[0] * len(image)))
    shifts = indexing.within(pixels, int(np.prod(image))) * len(values)
    node = primitives.written(first_pixels, _images(values), "add", view_of(shifts))
    return images._replace(node=node)
