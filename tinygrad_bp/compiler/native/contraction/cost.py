"""Estimates, in cycles, for a CPU that does two multiply-adds and two loads in each.

They only have to rank plans: every plan gives the right result.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_bp.compiler.native.contraction.axes import Axis, ceil_div, footprint
from tinygrad_bp.compiler.native.contraction.plan import LINE_BYTES, Loop, Plan

HANDOVER = 4000  # to start other threads and wait for them
BYTES_BETWEEN_CORES = 8  # in a cycle
INSTRUCTION = 4  # the time to compile one, spread over the calls of a long training run
LATENCY = 4  # of a multiply-add
WAY_BYTES, WAYS = 4096, 8  # the first cache
SECOND_CACHE_BYTES = 512 * 1024


def handover(axes: Sequence[Axis], shared: Axis, parts: int, dtype: np.dtype[Any]) -> float:
    """The cost of sharing an axis, if each core holds its share of each operand's outermost."""
    foreign = 0.0
    for operand, stride in enumerate(shared.strides):
        if abs(stride) < max(abs(axis.strides[operand]) for axis in axes):
            needed = footprint(axes, operand) / (parts if stride else 1)
            foreign += needed * (1 - 1 / parts)
    return HANDOVER + foreign * dtype.itemsize / BYTES_BETWEEN_CORES


def estimate(plan: Plan) -> float:
    """The time that one part takes, with a charge for the length of the code."""
    strips = math.prod(map(_steps, (*plan.outer, plan.columns)))
    tiles = math.prod(map(_steps, (*plan.inner, plan.rows)))
    passes = math.prod(loop.pieces for loop in plan.sums)
    terms: float = math.prod(loop.axis.length for loop in plan.sums)
    runs = terms / plan.sums[-1].longest
    vectors = len(plan.offsets)

    term, length = _term(plan, vectors)
    if plan.tail:
        terms, length = terms + 1.5 * runs, 2.3 * length
    output, output_length = _output(plan, vectors)
    strip = tiles * (terms * term + 2 * runs + passes * (output + 6))
    if plan.packed:
        copy, copy_length = _copy(plan)
        copies = math.prod(loop.pieces for loop in (*plan.inner, plan.rows))
        strip += copies * (terms * vectors * copy + 20 * passes)
        length += copy_length
    return strips * strip / plan.parts + INSTRUCTION * (length + output_length)


def _steps(loop: Loop) -> int:
    return loop.pieces * ceil_div(loop.longest, loop.step)


def _accesses(lanes: int, stride: int) -> float:
    """How many loads or stores a vector takes."""
    if stride == 0 or lanes == 1:
        return 1
    return 1.25 * lanes.bit_count() if stride == 1 else 1.5 * lanes


def _term(plan: Plan, vectors: int) -> tuple[float, float]:
    """The cycles and the instructions for one term of all the sums in a tile."""
    height, rows, columns = plan.rows.step, plan.rows.axis, plan.columns.axis
    along = plan.dot or columns
    a = (height if rows.a else 1) * (vectors if columns.a else 1)
    b = (height if rows.b else 1) * vectors
    loads = a * _accesses(plan.lanes, along.a)
    loads += b * _accesses(plan.lanes, 1 if plan.packed else along.b)
    products = height * vectors
    # Loads and multiply-adds never overlap perfectly.
    cycles = max(products / 2, loads / 2, LATENCY) + loads / 12
    if not plan.packed and not plan.dot:
        strides = [loop.axis.b for loop in plan.sums if loop.longest > 1]
        if _crowded(plan, strides, math.prod(loop.longest for loop in plan.sums)):
            cycles += vectors
    if plan.dot and _crowded(plan, [rows.a, columns.b], height + vectors):
        cycles += 1.5
    return cycles, 2 * products + 2.5 * loads


def _crowded(plan: Plan, strides: Sequence[int], lines: int) -> bool:
    """Whether lines at these strides fall on too few sets of the first cache to stay there."""
    spacing = math.gcd(WAY_BYTES, *(stride * plan.dtype.itemsize for stride in strides))
    return lines * max(spacing, LINE_BYTES) > WAY_BYTES * WAYS // 2


def _output(plan: Plan, vectors: int) -> tuple[float, float]:
    """The cycles and the instructions to write a tile."""
    height, lanes, folding = plan.rows.step, plan.lanes, 0.0
    if plan.dot:
        folding = 1.5 * height * (vectors + 2)
        lanes = min(vectors, plan.group)
        vectors = ceil_div(vectors, lanes)
    stride = plan.columns.axis.out
    row = vectors * _accesses(lanes, stride) * (1.5 if plan.adds else 1)
    cycles = folding + height * row
    if stride != 1 and _crowded(plan, [stride], 2 * plan.columns.step):
        cycles += 2 * height * row
    if plan.staged:
        return cycles + height * (vectors + 1), 2 * (folding + row + height * vectors) + 10
    return cycles, 2 * (folding + height * row)


def _copy(plan: Plan) -> tuple[float, float]:
    """The cycles for each vector of a panel, and the instructions to fill it."""
    size = footprint([loop.axis for loop in plan.loops], 1) * plan.dtype.itemsize
    waiting = 5 if size > SECOND_CACHE_BYTES else 0.5
    if plan.columns.axis.b == 1:
        return 2 + waiting, 25
    return (2 + waiting, 60) if plan.transposes else (1.5 * plan.lanes + waiting, 25)
