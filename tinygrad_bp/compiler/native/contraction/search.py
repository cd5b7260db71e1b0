"""The plans worth considering for a contraction, and the choice among them."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tinygrad_bp.compiler.native.contraction import cost
from tinygrad_bp.compiler.native.contraction.axes import UNIT, Axis, ceil_div, merged, separates
from tinygrad_bp.compiler.native.contraction.plan import Loop, Plan
from tinygrad_bp.compiler.native.target import Target

# Longer sums are taken in pieces. That keeps b's strip in the first cache, and rounding errors low.
MOST_TERMS = 320
MOST_DOT_BYTES = 5120
MOST_ROW_BYTES = cost.SECOND_CACHE_BYTES // 2  # of a, which every strip of b meets
MOST_ROWS = 12  # in a tile
FINALISTS = 2  # layouts, and splits of each, that are tried on several threads


class Layout(NamedTuple):
    """The roles of the axes. `free` holds those of out, with the columns and the rows last."""

    swapped: bool
    free: tuple[Axis, ...]
    sums: tuple[Axis, ...]
    dot: bool


class Split(NamedTuple):
    """The number of the free axis that threads share, and what the sharing costs."""

    number: int | None
    parts: int
    cycles: float


ALONE = Split(None, 1, 0)


@dataclass(order=True)
class Choice:
    """A plan, ranked by its cost."""

    cycles: float
    layout: Layout = field(compare=False)
    plan: Plan = field(compare=False)


@functools.cache
def best_plan(
    axes: tuple[Axis, ...], dtype: np.dtype[Any], accumulate: bool, target: Target
) -> Plan:
    """The plan with the lowest estimated cost."""

    def cheapest(layout: Layout, split: Split) -> Choice:
        plans = _plans(layout, split, dtype, accumulate, target)
        return min(Choice(cost.estimate(plan) + split.cycles, layout, plan) for plan in plans)

    choices = sorted(cheapest(layout, ALONE) for layout in _layouts(merged(axes)))
    for alone in choices[:FINALISTS]:
        for split in _splits(alone, target):
            choices.append(cheapest(alone.layout, split))
    return min(choices).plan


def _layouts(axes: list[Axis]) -> Iterator[Layout]:
    """Each choice of columns, of rows, and of the direction of the vectors."""
    for columns in [axis for axis in axes if axis.out] or [UNIT]:
        others = _without(axes, columns)
        swapped = columns.b == 0
        if swapped:
            columns, others = columns.swapped(), [axis.swapped() for axis in others]
        free = [axis for axis in others if axis.out]
        sums = [axis for axis in others if not axis.out] or [UNIT]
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
    """The axes, less one of those that equal `axis`, if any does."""
    others = list(axes)
    if axis in others:
        others.remove(axis)
    return others


def _splits(alone: Choice, target: Target) -> list[Split]:
    """The ways to share the work among threads that look best, if any looks like a gain."""
    axes = (*alone.layout.free, *alone.layout.sums)
    ranked = []
    for number, axis in enumerate(alone.layout.free):
        parts = min(target.threads, axis.length)
        if parts > 1 and alone.cycles > cost.HANDOVER and separates(axes, number):
            split = Split(number, parts, cost.handover(axes, axis, parts, alone.plan.dtype))
            cycles = alone.cycles * ceil_div(axis.length, parts) / axis.length + split.cycles
            ranked.append((cycles, split))
    return [split for cycles, split in sorted(ranked)[:FINALISTS] if cycles < alone.cycles]


def _plans(
    layout: Layout, split: Split, dtype: np.dtype[Any], accumulate: bool, target: Target
) -> Iterator[Plan]:
    """A plan for each shape of tile, with and without a panel."""
    *others, columns, rows = (
        Loop(axis, 1, split.parts, shared=True) if number == split.number else Loop(axis)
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
            loops = outer, across, inner, down, sums
            yield Plan(dtype, accumulate, layout.swapped, split.parts, *loops, lanes, dot, packed)


def _cut(sums: Sequence[Axis], most: int) -> tuple[Loop, ...]:
    """Loops over the summed axes, in pieces of about `most` terms in all."""
    loops = []
    for axis in reversed(sums):
        loops.append(Loop(axis, pieces=ceil_div(axis.length, most)))
        most //= loops[-1].longest
    return tuple(reversed(loops))


def _tiles(rows: int, vectors: int, target: Target) -> Iterator[tuple[int, int]]:
    """Heights and widths, in registers, that leave room for the operands and waste little."""
    yield 1, 1  # the shortest code
    for width in range(1, min(vectors, 8 if rows < 3 else 5) + 1):
        spare = target.registers - 1  # and the shorter side's operands stay in registers too
        tallest = max((spare - width) // width, min(spare // (width + 1), width))
        yield ceil_div(rows, ceil_div(rows, min(tallest, MOST_ROWS))), width
