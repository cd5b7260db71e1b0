"""The plans worth considering for a contraction, and the choice among them."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tinygrad_bp.compiler.native.contraction import cost
from tinygrad_bp.compiler.native.contraction.axes import UNIT, Axis, ceil_div, merged, separates
from tinygrad_bp.compiler.native.contraction.plan import Loop, Plan
from tinygrad_bp.compiler.native.target import Target

# Longer sums are taken in pieces. That keeps b's strip in the first cache, and rounding errors low.
MOST_TERMS = 256
MOST_DOT_BYTES = 4096
MOST_ROW_BYTES = 256 * 1024  # of a and out, which every strip of b meets: half the second cache
MOST_ROWS = 12
FINALISTS = 3


class Layout(NamedTuple):
    """The roles of the axes. `free` holds those of out, with the columns and the rows last."""

    swapped: bool
    free: tuple[Axis, ...]
    sums: tuple[Axis, ...]
    dot: bool


@functools.cache
def best_plan(
    axes: tuple[Axis, ...], dtype: np.dtype[Any], accumulate: bool, target: Target
) -> Plan:
    """The plan with the lowest estimated cost."""
    whole = merged(axes)
    layouts = sorted(_layouts(whole), key=lambda layout: _roughly(layout, target.lanes(dtype)))
    choices = []
    for layout in layouts[:FINALISTS]:
        for shared, parts, handover in _splits(layout, dtype, target):
            for plan in _plans(layout, shared, parts, dtype, accumulate, target):
                choices.append((cost.estimate(plan) + handover, plan))
    return min(choices, key=lambda choice: choice[0])[1]


def _layouts(axes: list[Axis]) -> Iterator[Layout]:
    """Each choice of columns, of rows, and of the direction of the vectors."""
    for number in [number for number, axis in enumerate(axes) if axis.out] or [len(axes)]:
        others = [*axes, UNIT]
        columns = others.pop(number)
        swapped = columns.b == 0
        if swapped:
            columns, others = columns.swapped(), [axis.swapped() for axis in others]
        free = [axis for axis in others if axis.out]
        sums = [axis for axis in others if not axis.out and axis != UNIT] or [UNIT]
        # Rows are of use where they share what is loaded: b's vectors, or else a's.
        useful = [axis for axis in free if not axis.b] or [axis for axis in free if not axis.a]
        for rows in useful or [UNIT]:
            order = (*_without(free, rows), columns, rows)
            # The last summed axis is best a long one, or one that b can be transposed along.
            by_use = sorted(sums, key=lambda axis: (axis.b == 1 and axis.length > 3, axis.length))
            yield Layout(swapped, order, (*_without(sums, by_use[-1]), by_use[-1]), dot=False)
            dense = [axis for axis in by_use if {axis.a, axis.b} in ({1}, {0, 1})]
            if dense:
                yield Layout(swapped, order, (*_without(sums, dense[-1]), dense[-1]), dot=True)


def _without(axes: Sequence[Axis], axis: Axis) -> list[Axis]:
    others = list(axes)
    if axis in others:
        others.remove(axis)
    return others


def _roughly(layout: Layout, lanes: int) -> float:
    """A quick guess at the cycles for each term, to spare most layouts a closer look."""
    *_, columns, rows = layout.free
    terms = math.prod(axis.length for axis in layout.sums)
    along = layout.sums[-1] if layout.dot else columns
    vectors = ceil_div(along.length, lanes)
    width = columns.length if layout.dot else vectors
    cycles = (
        vectors / along.length * max(1 + 0.5 / width + 0.5 / rows.length, 8 / width / rows.length)
    )
    if layout.dot:
        return cycles + 3 / terms
    gathering = (columns.b != 1) / rows.length + (columns.a not in (0, 1))
    return cycles + gathering + 3 * (columns.out != 1) / terms


def _splits(
    layout: Layout, dtype: np.dtype[Any], target: Target
) -> Iterator[tuple[int | None, int, float]]:
    """The free axis to share among threads, if any, the number of parts, and what it costs."""
    axes = (*layout.free, *layout.sums)
    work = math.prod(axis.length for axis in axes) / target.lanes(dtype)
    splits = []
    if target.threads > 1 and work > cost.HANDOVER:
        for number, axis in enumerate(layout.free):
            if separates(axes, number):
                parts = min(target.threads, axis.length)
                handover = cost.handover(axes, axis, parts, dtype)
                time = work / 2 * ceil_div(axis.length, parts) / axis.length + handover
                splits.append((time, number, parts, handover))
    splits.sort()
    if not splits or splits[0][0] > work / 3:
        yield None, 1, 0
    for _, number, parts, handover in splits[:2]:
        yield number, parts, handover


def _plans(
    layout: Layout,
    shared: int | None,
    parts: int,
    dtype: np.dtype[Any],
    accumulate: bool,
    target: Target,
) -> Iterator[Plan]:
    """A plan for each shape of tile, with and without a panel."""
    *others, columns, rows = (
        Loop(axis, 1, parts, shared=True) if number == shared else Loop(axis)
        for number, axis in enumerate(layout.free)
    )
    outer = tuple(loop for loop in others if loop.axis.b)
    inner = tuple(loop for loop in others if not loop.axis.b)
    room = columns.axis.length // columns.pieces
    if layout.dot:
        dot = layout.sums[-1]
        lanes = min(target.lanes(dtype), 1 << (dot.length.bit_length() - 1))
        most = MOST_DOT_BYTES // (lanes * dtype.itemsize)
        sums = _cut((*layout.sums[:-1], dot.grouped(lanes)), most)
    else:
        dot, lanes, sums = None, min(target.lanes(dtype), room), _cut(layout.sums, MOST_TERMS)
    terms = math.prod(loop.longest for loop in sums) * (lanes if dot else 1)
    most_rows = MOST_ROW_BYTES // (terms * dtype.itemsize)
    pieces = rows.pieces * ceil_div(rows.longest, max(most_rows, 4 * MOST_ROWS))
    each = 1 if dot else lanes
    can_pack = not dot and not rows.axis.b and columns.axis.b != 0
    for height, vectors in _tiles(rows.axis.length // pieces, ceil_div(room, each), target):
        across = Loop(columns.axis, min(vectors * each, room), columns.pieces, columns.shared)
        down = Loop(rows.axis, height, pieces, rows.shared)
        for packed in (False, True) if can_pack else (False,):
            yield Plan(
                dtype, accumulate, layout.swapped, parts,
                outer, across, inner, down, sums, lanes, dot, packed,
            )  # fmt: skip


def _cut(sums: Sequence[Axis], most: int) -> tuple[Loop, ...]:
    """Loops over the summed axes, in pieces of about `most` terms in all."""
    loops = []
    for axis in reversed(sums):
        loops.append(Loop(axis, pieces=ceil_div(axis.length, max(most * 5 // 4, 1))))
        most //= loops[-1].longest
    return tuple(reversed(loops))


def _tiles(rows: int, vectors: int, target: Target) -> Iterator[tuple[int, int]]:
    """Heights and widths, in registers, that leave room for the operands and waste little."""
    yield 1, 1  # the shortest code
    for width in range(1, min(vectors, 8 if rows < 3 else 5) + 1):
        spare = target.registers - 1  # and the shorter side's operands stay in registers too
        tallest = max((spare - width) // width, min(spare // (width + 1), width))
        yield ceil_div(rows, ceil_div(rows, min(tallest, MOST_ROWS))), width
