"""The largest entry or the sum of each window, in images (N, C, *image)."""

import functools
import math
from typing import Any

import numpy as np

from tinygrad_bp.engine import Op
from tinygrad_bp.ops.windows import (
    Lengths,
    Window,
    bands,
    batch_first,
    batch_last,
    overlay,
    packed,
    patches,
)


def _candidates(band: Any) -> Any:
    """A band of patches as (C, places in the window, *stops, N)."""
    return packed(band).reshape(len(band), -1, *band.shape[band.ndim // 2 :])


def _pool(combine: np.ufunc, x: Any, window: Window, fill: Any) -> Any:
    result = np.empty((x.shape[1], *window.stops, len(x)), x.dtype)
    for band, rows in bands(patches(x, window, fill), window):
        combine.reduce(_candidates(band), 1, out=result[:, rows])
    return batch_first(result)


def _lowest(dtype: Any) -> Any:
    return -np.inf if dtype.kind == "f" else np.iinfo(dtype).min


def _first(hits: Any) -> Any:
    """hits.argmax(1), which NumPy itself would find one short row at a time."""
    count = hits.shape[1]
    ranks = np.arange(count, 0, -1, dtype=np.min_scalar_type(count))
    ranked = hits.view(np.uint8) * ranks.reshape(-1, *[1] * (hits.ndim - 2))
    return count - np.maximum.reduce(ranked, 1)


@functools.lru_cache(maxsize=32)
def _pixel_numbers(window: Window) -> tuple[Any, Any]:
    """The number of the pixel at each stop's corner, and how far from it each place lies."""
    corners = places = np.zeros((), np.int64)
    for size, stride, dilation, padding, image, stops in zip(*window, strict=True):
        corners = np.add.outer(corners * image, np.arange(stops) * stride - padding)
        places = np.add.outer(places * image, np.arange(size) * dilation)
    return corners, places.reshape(-1)


def _winners(x: Any, window: Window) -> Any:
    corners, places = _pixel_numbers(window)
    pixels = np.empty((x.shape[1], *window.stops, len(x)), np.int64)
    lowest = _lowest(x.dtype)
    for band, rows in bands(patches(x, window, lowest), window):
        candidates = _candidates(band)
        largest = np.maximum.reduce(candidates, 1, keepdims=True)
        hits = candidates == largest
        if any(window.padding) and (largest == lowest).any():  # the padding must not win a tie
            real = patches(np.ones((1, 1, *window.image), bool), window, False)
            hits &= _candidates(real[(slice(None),) * (x.ndim - 1) + (rows,)])
        place = _first(hits)
        if np.isnan(largest).any():
            last_nan = len(places) - 1 - _first(np.isnan(candidates[:, ::-1]))
            place = np.where(np.isnan(largest[:, 0]), last_nan, place)
        np.add(places.take(place), corners[rows, ..., None].repeat(len(x), -1), out=pixels[:, rows])
    return batch_first(pixels)


def _flat_positions(pixels: Any, image: Lengths) -> Any:
    """Where the numbered pixels (N, C, *stops) lie in a flat (C, *image, N)."""
    samples, channels, *stops = pixels.shape
    count = math.prod(stops)
    positions = batch_last(pixels).reshape(channels, count * samples) * samples
    positions += np.arange(channels)[:, None] * (math.prod(image) * samples)
    positions += np.arange(samples)[None].repeat(count, 0).reshape(-1)
    return positions.reshape(-1)


def _put_pixels(values: Any, pixels: Any, image: Lengths) -> Any:
    result = np.zeros((values.shape[1], *image, len(values)), values.dtype)
    np.add.at(result.reshape(-1), _flat_positions(pixels, image), batch_last(values).reshape(-1))
    return batch_first(result)


def _take_pixels(x: Any, pixels: Any) -> Any:
    taken = batch_last(x).take(_flat_positions(pixels, x.shape[2:]))
    return batch_first(taken.reshape(*pixels.shape[1:], len(x)))


# The rule finds the winners again, so the result is free to be changed in place.
max_pool = Op(
    "max_pool",
    lambda x, window: _pool(np.maximum, x, window, _lowest(x.dtype)),
    lambda g, y, x, window: put_pixels(g, winners(x, window=window), image=window.image),
    reads="x",
    formula="to_largest(g, x)",
)

# The number of each window's largest pixel: the first of equals, or the last NaN.
winners: Op = Op("max_pool_indices", _winners)

put_pixels: Op = Op(
    "put_pixels",
    _put_pixels,
    lambda g, y, values, pixels, image: take_pixels(g, pixels),
    None,
    reads=("pixels", ""),
    dtypes="own",
)
take_pixels: Op = Op(
    "take_pixels",
    _take_pixels,
    lambda g, y, x, pixels: put_pixels(g, pixels, image=tuple(x.shape[2:])),
    None,
    reads=("pixels", ""),
    dtypes="own",
)


def _share_out(x: Any, window: Window) -> Any:
    amounts = batch_last(x)
    shares = amounts[:, *[None] * len(window.size)]
    shares = np.broadcast_to(shares, (len(amounts), *window.size, *amounts.shape[1:]))
    return overlay([(shares, slice(0, None))], len(amounts), window, like=x)


sum_pool: Op = Op(
    "sum_pool",
    lambda x, window: _pool(np.add, x, window, 0),
    lambda g, y, x, window: share_out(g, window=window),
    reads="",
    formula="to_whole_window(g)",
)

# Each entry is added to every pixel of its window.
share_out: Op = Op(
    "share_out", _share_out, lambda g, y, x, window: sum_pool(g, window=window), reads=""
)
