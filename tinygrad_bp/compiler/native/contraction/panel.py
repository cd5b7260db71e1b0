"""Copying a strip of b to a dense panel, with the columns side by side."""

from collections.abc import Sequence
from contextlib import ExitStack

from tinygrad_bp.compiler.native.code import Code, Index, Register
from tinygrad_bp.compiler.native.contraction.plan import Plan
from tinygrad_bp.compiler.native.contraction.steps import overlapping_steps, stepped


def fill_panel(
    code: Code, plan: Plan, b: Register, panel: Register, lengths: Sequence[Index]
) -> None:
    """Copy the columns of one tile, over pieces of the summed axes that have these lengths."""
    dtype, across = plan.dtype, plan.columns.axis.b
    lanes = plan.lanes if across == 1 or plan.transposes else 1
    # Each loop as its length, its step, and its strides in b and in the panel.
    loops = [
        (length, 1, loop.axis.b, stride)
        for loop, length, stride in zip(plan.sums, lengths, plan.panel_strides, strict=True)
    ]
    if plan.transposes:
        loops[-1] = (lengths[-1], plan.group, 1, plan.panel_strides[-1])
    if across != 1:
        loops.insert(-1, (plan.columns.step, lanes, across, 1))

    with ExitStack() as stack:
        for length, step, b_stride, panel_stride in loops:
            position, _ = stack.enter_context(overlapping_steps(code, length, step))
            b = stepped(code, b, dtype, position, b_stride)
            panel = stepped(code, panel, dtype, position, panel_stride)
        if plan.transposes:
            for term, vector in enumerate(_transposed(code, plan, b)):
                code.store_vector(
                    vector, code.advance(panel, dtype, term, plan.panel_strides[-1]), dtype
                )
        else:
            for offset in plan.offsets if across == 1 else [0]:
                vector = code.load_vector(code.advance(b, dtype, offset), dtype, lanes)
                code.store_vector(vector, code.advance(panel, dtype, offset), dtype)


def _transposed(code: Code, plan: Plan, b: Register) -> list[Register]:
    """A vector of columns for each of `plan.group` neighbouring terms."""
    lanes, group = plan.lanes, plan.group
    places = (code.advance(b, plan.dtype, lane, plan.columns.axis.b) for lane in range(lanes))
    columns = [code.load_vector(place, plan.dtype, group) for place in places]
    vectors = [_joined(code, columns[first::group]) for first in range(group)]
    # Each group of lanes now holds a square, which rounds of interleaving turn over.
    half = group // 2
    low = [lane - lane % group + lane % group // 2 + lane % 2 * lanes for lane in range(lanes)]
    high = [lane + half for lane in low]
    for _ in range(half.bit_length()):
        pairs = zip(vectors[:half], vectors[half:], strict=True)
        vectors = [code.pick(x, order, y) for x, y in pairs for order in (low, high)]
    return vectors


def _joined(code: Code, vectors: Sequence[Register]) -> Register:
    if len(vectors) == 1:
        return vectors[0]
    half = len(vectors) // 2
    x, y = _joined(code, vectors[:half]), _joined(code, vectors[half:])
    return code.pick(x, range(2 * x.type.count), y)
