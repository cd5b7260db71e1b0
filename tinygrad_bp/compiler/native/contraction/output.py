"""Writing a tile's sums to out.

Where tiles or vectors overlap, writing an entry twice does no harm, but adding to it twice would.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from llvmlite import ir

from tinygrad_bp.compiler.native.code import INT32, POINTER, Code, Index, Register
from tinygrad_bp.compiler.native.contraction.plan import Plan
from tinygrad_bp.compiler.native.contraction.steps import stepped
from tinygrad_bp.compiler.native.contraction.tile import Row


class Destination(NamedTuple):
    """Where a tile goes, and how many of its rows and columns earlier tiles have covered."""

    out: Register
    is_garbage: Register | None  # whether to overwrite after all, in a plan that adds
    repeated_rows: Index
    repeated_columns: Index


def write_tile(code: Code, plan: Plan, rows: list[Row], to: Destination) -> None:
    """Store the rows, or add them to what is there."""
    masks = _new_lanes(code, rows[0], to) if plan.adds else [None] * len(rows[0])

    def write(number: Index, row: Row) -> None:
        start = stepped(code, to.out, plan.dtype, number, plan.rows.axis.out)
        stride = plan.columns.axis.out
        for (offset, vector), is_new in zip(row, masks, strict=True):
            place = code.advance(start, plan.dtype, offset, stride)
            if plan.adds:
                old = code.load_vector(place, plan.dtype, vector.type.count, stride)
                base = old
                if to.is_garbage is not None:
                    base = code.select(to.is_garbage, vector.type(None), old)
                vector = code.fadd(base, vector)
                if is_new is not None:
                    vector = code.select(is_new, vector, old)
            code.store_vector(vector, place, plan.dtype, stride)

    if plan.staged:
        with _each_row(code, plan, rows, to.repeated_rows) as (number, row):
            write(number, row)
    else:
        for number, row in enumerate(rows):
            write(number, row)


def _new_lanes(code: Code, row: Row, to: Destination) -> list[Register | None]:
    """For each vector of a row, the lanes that nothing has covered yet, or None for all."""
    masks, covered = [], 0
    for offset, vector in row:
        lanes = vector.type.count
        numbers = ir.VectorType(INT32, lanes)
        columns = numbers([at if at >= covered else -1 for at in range(offset, offset + lanes)])
        if not isinstance(to.repeated_columns, int):
            least = code.insert_element(
                numbers(None), code.trunc(to.repeated_columns, INT32), INT32(0)
            )
            masks.append(code.icmp_signed(">=", columns, code.pick(least, [0] * lanes)))
        elif offset < covered:
            masks.append(code.icmp_signed(">=", columns, numbers(None)))
        else:
            masks.append(None)
        covered = offset + lanes
    return masks


@contextmanager
def _each_row(code: Code, plan: Plan, rows: list[Row], start: Index) -> Iterator[tuple[Index, Row]]:
    """Loop over the rows from `start` on, by way of the stack."""
    dtype, pitch = plan.dtype, 1 << (plan.lanes - 1).bit_length()
    stages = []
    for column, (_, sample) in enumerate(rows[0]):
        block = code.block
        code.position_at_start(code.function.entry_basic_block)
        stage = code.alloca(ir.ArrayType(ir.VectorType(sample.type.element, pitch), len(rows)))
        stage.type = POINTER  # llvmlite would insist on loads and stores of the whole array
        code.position_at_end(block)
        for number, row in enumerate(rows):
            code.store_vector(row[column][1], code.advance(stage, dtype, number, pitch), dtype)
        stages.append(stage)
    with code.loop(start, len(rows)) as position:
        places = (code.advance(stage, dtype, position, pitch) for stage in stages)
        yield (
            position,
            [
                (offset, code.load_vector(place, dtype, sample.type.count))
                for place, (offset, sample) in zip(places, rows[0], strict=True)
            ],
        )
