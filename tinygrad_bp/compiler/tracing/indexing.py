"""Reading and writing by index, as NumPy does."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_bp.compiler.graph import View
from tinygrad_bp.compiler.refusal import Untraceable
from tinygrad_bp.compiler.tracing import primitives
from tinygrad_bp.compiler.tracing.dispatch import (
    is_tracer,
    rearranged,
    run,
    shadows,
    standing_for,
    varies,
    view_of,
)
from tinygrad_bp.engine import mode

if TYPE_CHECKING:
    from tinygrad_bp.compiler.tracing.tracer import Tracer


class ShapeDependsOnData(Untraceable):
    """Leaving the op to NumPy would not help, since its result has no fixed size."""


def _parts(index: Any) -> list[Any]:
    parts = index if isinstance(index, tuple) else (index,)
    return [np.array(part) if isinstance(part, list | bool | np.bool) else part for part in parts]


def _is_array(part: Any) -> bool:
    return is_tracer(part) or isinstance(part, np.ndarray)


def _is_mask(part: Any) -> bool:
    return _is_array(part) and np.result_type(shadows(part)) == np.bool


def _basic(x: Any, parts: list[Any]) -> Any:
    """x[parts] as a view, even of a single entry."""
    index = tuple(parts) if any(part is ... for part in parts) else (*parts, ...)
    return rearranged(np.ndarray.__getitem__, x, index)


def read(x: Tracer, index: Any) -> Any:
    """x[index]."""
    parts = _parts(index)
    if isinstance(x.shadow, np.generic):
        x = standing_for(np.array(x.shadow), view_of(x))
    if not any(map(_is_array, parts)):
        result = x.shadow[index]
        part = _basic(x, parts)
        return part if isinstance(result, np.ndarray) else standing_for(result, view_of(part))
    if any(_is_mask(part) and varies(part) for part in parts):
        raise ShapeDependsOnData(
            "a mask picks entries, so a shape depends on the data. Keep the shape with where()"
        )
    return run(np.ndarray.__getitem__, lambda result, x, index: gather(x, index), x, index)


def gather(x: Any, index: Any) -> View:
    """x[index] for an index with arrays, as a primitive."""
    return primitives.gathered(*places(view_of(x), index))


def write(x: Tracer, index: Any, values: Any) -> None:
    """x[index] = values."""
    parts = _parts(index)
    arrays = [part for part in parts if part is not ...]
    if len(arrays) == 1 and _is_mask(arrays[0]) and parts[0] is not ... and np.ndim(values) == 0:
        mask = arrays[0][(..., *[None] * (x.ndim - arrays[0].ndim))]
        x.shadow[shadows(index)]  # for its error, if the mask does not fit
        x[...] = np.where(mask, np.astype(values, x.dtype) if is_tracer(values) else values, x)
        return
    if any(_is_mask(part) and varies(part) for part in parts):
        raise ShapeDependsOnData("a mask picks the entries to write. Write it with where()")

    value = view_of(values, x.dtype)
    x.memory.writable()
    mode.tracer.on_shadows(np.ndarray.__setitem__, (x.shadow, index, values), {}, writes=True)
    if any(map(_is_array, parts)):
        place, shifts = places(view_of(x), index)
    else:
        place, shifts = view_of(_basic(x, parts)), None
    if place.size:
        extra = max(len(value.shape) - len(place.shape), 0)  # axes of length 1, which NumPy drops
        value = value.permuted(range(extra, len(value.shape)))
        x.memory.node = primitives.written(place, value, shifts=shifts)


def places(x: View, index: Any) -> tuple[View, View]:
    """For an index with arrays: the entries if all the arrays held 0, and how far each moves."""
    parts = _parts(index)
    used = sum(np.ndim(p) if _is_mask(p) else p is not None and p is not ... for p in parts)
    axes = iter(zip(x.shape, x.strides, strict=True))
    kept: list[tuple[int, int]] = []  # the length and stride of each axis that no array takes
    picking: list[int] = []  # which parts are arrays or integers
    offset, shifts, where = x.offset, np.zeros((), np.int64), 0
    for position, part in enumerate(parts):
        if part is None:
            kept.append((1, 0))
        elif part is ...:
            kept += [next(axes) for _ in range(len(x.shape) - used)]
        elif isinstance(part, slice):
            length, stride = next(axes)
            taken = range(length)[part]
            kept.append((len(taken), stride * taken.step))
            offset += taken.start * stride
        else:
            if _is_mask(part) and np.ndim(part) == 0:
                raise Untraceable("an index is True or False")
            for positions in np.nonzero(shadows(part)) if _is_mask(part) else [part]:
                length, stride = next(axes)
                shifts = shifts + within(positions, length) * stride
            picking.append(position)
            where = len(kept)
    kept += axes
    if picking[-1] - picking[0] >= len(picking):  # arrays that stand apart put their axes first
        where = 0

    moves = view_of(shifts, np.int64)
    kept_before, kept_after = kept[:where], kept[where:]
    layout = [*kept_before, *[(length, 0) for length in moves.shape], *kept_after]
    for _ in kept_after:
        moves = moves.with_axis(len(moves.shape))
    shape, strides = tuple(n for n, _ in layout), tuple(step for _, step in layout)
    return View(x.node, shape, strides, offset), moves


def within(positions: Any, length: int) -> Any:
    """Positions counted from the start. One that is out of range fails a check, and becomes 0."""
    if not varies(positions):
        return np.asarray(shadows(positions), np.int64) % length
    positions = mode.tracer.hold(positions).astype(np.int64)
    positions = np.where(positions < 0, positions + length, positions)
    valid = (positions >= 0) & (positions < length)
    mode.tracer.check(valid)
    return np.where(valid, positions, 0)
