"""Sliding windows, which convolution and pooling share. Any number of dimensions may slide.

Users see images as (N, C, H, W), but the work is done with the batch last, as (C, H, W, N). NumPy
is fast only along long runs of memory, and there a row of pixels is one run for the whole batch.
"""

import functools
import itertools
import math
import operator
from collections.abc import Iterable, Iterator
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


@functools.lru_cache(maxsize=256)
def backwards(window: Window) -> Window | None:
    """The window that slides over the stops and shows each pixel those that see it, if any does."""
    spans = zip(window.size, window.dilation, window.padding, strict=True)
    padding = tuple((size - 1) * dilation - before for size, dilation, before in spans)
    if max(window.stride) > 1 or min(padding) < 0:
        return None
    return window._replace(padding=padding, image=window.stops, stops=window.image)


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
        return _slide(batch_last(x), window)
    canvas = np.full((x.shape[1], *padded, len(x)), fill, x.dtype)
    canvas[inside] = x.transpose(*range(1, x.ndim), 0)
    return _slide(canvas, window)


def _slide(canvas: Any, window: Window) -> Any:
    """The patches of a contiguous, padded (C, H, W, N), in its own memory."""
    channel, *pixel, sample = canvas.strides
    within = map(operator.mul, pixel, window.dilation)
    between = map(operator.mul, pixel, window.stride)
    shape = (len(canvas), *window.size, *window.stops, canvas.shape[-1])
    return np.ndarray(shape, canvas.dtype, canvas, 0, (channel, *within, *between, sample))


def band_rows(channels: int, samples: int, window: Window) -> list[slice]:
    """The rows of stops in each band."""
    if not channels * samples:
        return []
    entries = channels * math.prod(window.size)
    per_row = math.prod(window.stops[1:]) * samples
    height = math.ceil(max(BAND_ENTRIES / entries, BAND_PATCHES) / per_row)
    return [slice(top, top + height) for top in range(0, window.stops[0], height)]


def bands(patches: Any, window: Window) -> Iterator[tuple[Any, slice]]:
    """The patches in bands, each with its rows of stops."""
    before_rows = (slice(None),) * (1 + len(window.size))
    for rows in band_rows(len(patches), patches.shape[-1], window):
        yield patches[*before_rows, rows], rows


def packed(patches: Any) -> Any:
    """The patches in contiguous memory."""
    if patches.shape[-1] < 2:
        return np.ascontiguousarray(patches)
    # A stride breaks the runs into single pixels. Copy each, for the whole batch, as one item.
    pixels = patches.view(f"V{patches.shape[-1] * patches.itemsize}")
    return np.ascontiguousarray(pixels).view(patches.dtype)


@functools.lru_cache(maxsize=256)
def _layers(window: Window) -> list[tuple[Any, Any, Any]]:
    """Parts of the window whose copies never overlap: (its places, their phases, their offset).

    Pixel number p has the phase p % stride, and is the (p // stride)th of that phase.
    """
    dimensions = []
    for size, stride, dilation in zip(window.size, window.stride, window.dilation, strict=True):
        parts, most = [], stride if dilation == 1 else 1
        for first in range(0, size, most):
            count = min(most, size - first)
            offset, phase = divmod(first * dilation, stride)
            parts.append((slice(first, first + count), slice(phase, phase + count), offset))
        dimensions.append(parts)
    return [tuple(zip(*parts, strict=True)) for parts in itertools.product(*dimensions)]


@np.errstate()  # which also puts the buffer size back
def overlay(shares: Iterable[tuple[Any, slice]], channels: int, window: Window, like: Any) -> Any:
    """The images in which each pixel is the sum of its shares from all the patches that have it.

    `shares` is like what `bands` gives. The batch and the dtype are those of the images `like`.
    """
    np.setbufsize(64)  # or NumPy would copy each row to a buffer and back, just to add to it
    padded, inside = frame(window)
    rank = len(padded)
    # With the pixels sorted by phase, a stride breaks no row.
    per_phase = [math.ceil(n / stride) for n, stride in zip(padded, window.stride, strict=True)]
    by_phase = np.zeros((channels, *window.stride, *per_phase, len(like)), like.dtype)
    for band, rows in shares:
        stops = band.shape[1 + rank : -1]
        for places, phases, (top, *others) in _layers(window):
            starts = (top + rows.start, *others)
            pixels = map(slice, starts, map(operator.add, starts, stops))
            target = by_phase[:, *phases, *pixels]
            target += band[:, *places]
    return batch_first(np.ascontiguousarray(_interleaved(by_phase, window.stride)[inside]))


def _interleaved(by_phase: Any, stride: Lengths) -> Any:
    """(C, *phases, *pixels of a phase, N) as (C, H, W, N)."""
    rank = len(stride)
    pairs = [axis for phase in range(1, 1 + rank) for axis in (rank + phase, phase)]
    lengths = map(operator.mul, stride, by_phase.shape[1 + rank : -1])
    canvas = packed(by_phase.transpose(0, *pairs, -1))
    return canvas.reshape(len(canvas), *lengths, canvas.shape[-1])
