"""The innermost loops, which keep a tile of sums in registers."""

import functools
from collections.abc import Sequence

from llvmlite import ir

from tinygrad_bp.compiler.native.code import BIT, Code, Index, Register, entry_type, index
from tinygrad_bp.compiler.native.contraction.plan import Plan
from tinygrad_bp.compiler.native.contraction.steps import stepped

Row = list[tuple[int, Register]]  # vectors of sums, each with the column at which it starts


class Tile:
    """Sums over pieces of the given `lengths`. The last one is number `piece` of its axis."""

    def __init__(self, code: Code, plan: Plan, lengths: Sequence[Index], piece: Index) -> None:
        self.code, self.plan, self.lengths, self.piece = code, plan, lengths, piece
        self.zero = ir.VectorType(entry_type(plan.dtype), plan.lanes)(None)
        self.columns, self.axes = plan.columns.axis, [loop.axis for loop in plan.sums]
        if plan.packed:
            self.columns = self.columns._replace(b=1)
            strides = zip(self.axes, plan.panel_strides, strict=True)
            self.axes = [axis._replace(b=stride) for axis, stride in strides]
        self.cells = [(row, offset) for row in range(plan.rows.step) for offset in plan.offsets]
        # Go along the shorter side first: its operands are the ones that wait in registers.
        if len(plan.offsets) > plan.rows.step:
            self.cells.sort(key=lambda cell: cell[1])

    def sums(self, a: Register, b: Register) -> list[Row]:
        """The rows of the tile whose first terms lie at a and b."""
        rows: list[Row] = [[] for _ in range(self.plan.rows.step)]
        totals = self._sum_along(0, a, b, [self.zero] * len(self.cells))
        for (row, offset), total in zip(self.cells, totals, strict=True):
            rows[row].append((offset, total))
        return [self._folded(row) for row in rows] if self.plan.dot else rows

    def _sum_along(
        self, depth: int, a: Register, b: Register, totals: list[Register]
    ) -> list[Register]:
        """The totals, after the summed loops from number `depth` inwards."""
        if depth == len(self.axes):
            return self._add_term(a, b, totals)
        code, dtype, axis = self.code, self.plan.dtype, self.axes[depth]
        before = code.block
        with code.loop(0, self.lengths[depth]) as position:
            repeats = code.block is not before
            carried = [code.phi(self.zero.type) for _ in totals] if repeats else totals
            places = (
                stepped(code, a, dtype, position, axis.a),
                stepped(code, b, dtype, position, axis.b),
            )
            results = self._sum_along(depth + 1, *places, carried)
            if repeats:
                for phi, total, result in zip(carried, totals, results, strict=True):
                    phi.add_incoming(total, before)
                    phi.add_incoming(result, code.block)
        if self.plan.tail and depth == len(self.axes) - 1:
            return self._add_tail(a, b, results)
        return results

    def _add_term(
        self, a: Register, b: Register, totals: list[Register], mask: Register = None
    ) -> list[Register]:
        """The totals with one more product each, in the lanes of the mask if there is one."""
        code, plan = self.code, self.plan
        rows, columns, along = plan.rows.axis, self.columns, plan.dot or self.columns

        @functools.cache
        def load(operand: int, offset: int) -> Register:
            place = code.advance((a, b)[operand], plan.dtype, offset)
            vector = code.load_vector(place, plan.dtype, plan.lanes, along.strides[operand])
            return vector if mask is None else code.select(mask, vector, self.zero)

        results = []
        for (row, offset), total in zip(self.cells, totals, strict=True):
            x = load(0, row * rows.a + offset * columns.a)
            y = load(1, row * rows.b + offset * columns.b)
            results.append(code.intrinsic("fmuladd", x, y, total))
        return results

    def _add_tail(self, a: Register, b: Register, totals: list[Register]) -> list[Register]:
        """Add the dot products' last terms, from a vector that overlaps the one before."""
        code, plan = self.code, self.plan
        assert plan.dot
        bits = ir.VectorType(BIT, plan.lanes)
        mask = bits([int(lane >= plan.lanes - plan.tail) for lane in range(plan.lanes)])
        if not isinstance(self.piece, int):
            is_last = code.icmp_signed("==", self.piece, index(plan.sums[-1].pieces - 1))
            mask = code.select(is_last, mask, bits(None))
        whole = code.mul(index(self.lengths[-1]), index(plan.lanes))
        start = code.add(whole, index(plan.tail - plan.lanes))
        a = code.advance(a, plan.dtype, start, plan.dot.a)
        b = code.advance(b, plan.dtype, start, plan.dot.b)
        return self._add_term(a, b, totals, mask)

    def _folded(self, row: Row) -> Row:
        """Add up the lanes of each dot product, and set the results side by side."""
        vectors, group = [vector for _, vector in row], self.plan.group
        starts = range(0, len(vectors), group)
        return [(start, self._fold(vectors[start : start + group])) for start in starts]

    def _fold(self, vectors: list[Register]) -> Register:
        code, lanes, group, count = self.code, self.plan.lanes, self.plan.group, len(vectors)
        # Within each group of lanes, add neighbours: x's sums go to the left, and y's to the right.
        starts = range(0, lanes, group)
        even = [
            start + side + lane
            for start in starts
            for side in (0, lanes)
            for lane in range(0, group, 2)
        ]
        odd = [lane + 1 for lane in even]
        for _ in range(group.bit_length() - 1):
            pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
            vectors = [code.fadd(code.pick(x, even, y), code.pick(x, odd, y)) for x, y in pairs]
        (total,) = vectors
        while lanes > group:
            lanes //= 2
            total = code.fadd(
                code.pick(total, range(lanes)), code.pick(total, range(lanes, 2 * lanes))
            )
        return total if count == group else code.pick(total, range(count))
