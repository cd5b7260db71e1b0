"""Sliding windows, which convolution and pooling share. Any number of dimensions may slide.

Users see images as (N, C, H, W), but the work is done with the batch last, as (C, H, W, N). NumPy
is fast only along long runs of memory, and there a row of pixels is one run for the whole batch.
"""

import functools
import itertools
import math
import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

Lengths = tuple[int, ...]

# All the patches together are many times the image, so they are copied a band of rows at a time:
# few enough entries to stay in the cache, yet enough patches to be worth a matrix product.
BAND_ENTRIES = 1 << 19
BAND_PATCHES = 512


class Window(NamedTuple):
    """How a window slides. Each field has one entry for each dimension of the image."""

    size: Lengths
    stride: Lengths
    dilation: Lengths
    padding: Lengths  # before the image; after it comes as much as the last stop needs
    image: Lengths
    stops: Lengths  # how many places the window stops at


@functools.lru_cache(maxsize=256)
def frame(window: Window) -> tuple[Lengths, tuple[slice, ...]]:
    """The lengths of the image with its padding, and where it lies in a padded (C, H, W, N)."""
    padded, inside = [], [slice(None)]
    for size, stride, dilation, padding, image, stops in zip(*window, strict=True):
        reach = (stops - 1) * stride + (size - 1) * dilation + 1
        padded.append(max(reach, padding + image))
        inside.append(slice(padding, padding + image))
    return tuple(padded), tuple(inside)


def batch_last(x: Any) -> Any:
    """(N, C, H, W) as (C, H, W, N), copied unless it lies so in memory already."""
    return np.ascontiguousarray(x.transpose(*range(1, x.ndim), 0))


def batch_first(x: Any) -> Any:
    """(C, H, W, N) as (N, C, H, W). The memory stays batch last, ready for the next layer."""
    return x.transpose(-1, *range(x.ndim - 1))


def patches(x: Any, window: Window, fill: Any = 0) -> Any:
    """What the window sees of x at each stop, as a view (C, *size, *stops, N)."""
    padded, inside = frame(window)
    if padded == window.image:
        return slide(batch_last(x), window)
    canvas = np.full((x.shape[1], *padded, len(x)), fill, x.dtype)
    canvas[inside] = x.transpose(*range(1, x.ndim), 0)
    return slide(canvas, window)


def blank_canvas(channels: int, window: Window, like: Any) -> Any:
    """Zeros for a padded (C, H, W, N), with the batch and dtype of the images `like`."""
    padded, _ = frame(window)
    return np.zeros((channels, *padded, len(like)), like.dtype)


def slide(canvas: Any, window: Window) -> Any:
    """The patches of a contiguous, padded (C, H, W, N), in its own memory."""
    channel, *pixel, sample = canvas.strides
    within = map(operator.mul, pixel, window.dilation)
    between = map(operator.mul, pixel, window.stride)
    shape = (len(canvas), *window.size, *window.stops, canvas.shape[-1])
    return np.ndarray(shape, canvas.dtype, canvas, 0, (channel, *within, *between, sample))


def bands(patches: Any, window: Window) -> Iterator[tuple[Any, slice]]:
    """The patches in bands, each with its rows of stops."""
    if not patches.size:
        return
    rows_axis = 1 + len(window.size)
    entries = math.prod(patches.shape[:rows_axis])
    per_row = math.prod(patches.shape[rows_axis + 1 :])
    height = math.ceil(max(BAND_ENTRIES / entries, BAND_PATCHES) / per_row)
    for top in range(0, window.stops[0], height):
        rows = slice(top, top + height)
        yield patches[(slice(None),) * rows_axis + (rows,)], rows


def packed(patches: Any) -> Any:
    """The patches in contiguous memory."""
    if patches.shape[-1] < 2:
        return np.ascontiguousarray(patches)
    # A stride breaks the runs into single pixels. Copy each, for the whole batch, as one item.
    pixels = patches.view(f"V{patches.shape[-1] * patches.itemsize}")
    return np.ascontiguousarray(pixels).view(patches.dtype)


@np.errstate()  # which also puts the buffer size back
def add_to_patches(patches: Any, shares: Any, window: Window) -> None:
    """patches += shares, where a pixel that lies in several patches gets a share from each."""
    np.setbufsize(64)  # or NumPy would copy each row to a buffer and back, just to add to it
    spans = zip(window.size, window.dilation, window.stride, strict=True)
    if all((size - 1) * dilation < stride for size, dilation, stride in spans):
        _add(patches, shares)
        return
    # Neither one place in the window nor one stop has a pixel twice. Loop over the fewer.
    rank = len(window.size)
    stops = patches.shape[1 + rank : -1]
    skipped, looped = (1, window.size)
    if math.prod(stops) < math.prod(window.size):
        skipped, looped = (1 + rank, stops)
    for place in itertools.product(*map(range, looped)):
        index = (slice(None),) * skipped + place
        _add(patches[index], shares[index])


def _add(pixels: Any, shares: Any) -> None:
    samples = pixels.shape[-1]
    if 1 < samples < 8 and pixels.strides[-2] != samples * pixels.itemsize:
        for sample in range(samples):  # a strided row is a longer run than so small a batch
            _add(pixels[..., sample, None], shares[..., sample, None])
    else:
        pixels += shares


def unpadded(canvas: Any, window: Window) -> Any:
    """The images (N, C, H, W) that lie in a padded (C, H, W, N)."""
    _, inside = frame(window)
    return batch_first(np.ascontiguousarray(canvas[inside]))
