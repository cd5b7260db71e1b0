"""The loops round a tile.

First come the loops over pieces, which decide what stays in the caches, then those over steps.
"""

import functools
from contextlib import ExitStack

import numpy as np

from tinygrad_bp.compiler.native.code import INT32, Index, Register, index
from tinygrad_bp.compiler.native.contraction.output import Destination, write_tile
from tinygrad_bp.compiler.native.contraction.panel import fill_panel
from tinygrad_bp.compiler.native.contraction.plan import Loop, Plan
from tinygrad_bp.compiler.native.contraction.steps import overlapping_steps, stepped
from tinygrad_bp.compiler.native.contraction.tile import Tile
from tinygrad_bp.compiler.native.jit import KernelCode


def emit_nest(code: KernelCode, plan: Plan) -> None:
    """Write the whole kernel."""
    with ExitStack() as loops:
        _Nest(code, plan, loops).emit()
    code.ret(INT32(0))


class _Nest:
    """Opens one loop inside another, and keeps the pointers to a, b and out in step."""

    def __init__(self, code: KernelCode, plan: Plan, loops: ExitStack) -> None:
        self.code, self.plan, self.loops = code, plan, loops
        self.pointers = [
            code.operand(number) for number in ((1, 0, 2) if plan.swapped else (0, 1, 2))
        ]

    def emit(self) -> None:
        code, plan = self.code, self.plan
        panel = None
        if plan.packed:
            panel = code.advance(code.operand(3), np.uint8, code.part, plan.panel_bytes)
        pieces, lengths = zip(*map(self._open_pieces, plan.loops), strict=True)
        summed = len(plan.loops) - len(plan.sums)
        first = self._is_first(pieces[summed:])

        repeated = []
        for number, loop in enumerate(plan.loops[:summed]):
            repeated.append(self._open_steps(loop, lengths[number]))
            if panel and number == len(plan.outer):
                fill_panel(code, plan, self.pointers[1], panel, lengths[summed:])

        a, b, out = self.pointers
        rows = Tile(code, plan, lengths[summed:], pieces[-1]).sums(a, panel or b)
        write_tile(
            code, plan, rows, Destination(out, first, repeated[-1], repeated[len(plan.outer)])
        )

    def _open_pieces(self, loop: Loop) -> tuple[Index, Index]:
        """Loop over an axis's pieces. Gives the number of the piece and its length."""
        if loop.pieces == 1:
            return 0, loop.axis.length
        code, parts = self.code, self.plan.parts if loop.shared else 1
        if loop.pieces == parts:
            piece = code.part
        else:
            piece = self.loops.enter_context(code.loop(*code.share(loop.pieces, code.part, parts)))
        if loop.axis.length % loop.pieces == 0:
            self._move(loop, code.mul(piece, index(loop.longest)))
            return piece, loop.longest
        start, stop = code.share(loop.axis.length, piece, loop.pieces)
        self._move(loop, start)
        return piece, code.sub(stop, start)

    def _open_steps(self, loop: Loop, length: Index) -> Index:
        """Loop over a piece. Gives how many positions of a step the one before has covered."""
        steps = overlapping_steps(self.code, length, loop.step)
        position, repeated = self.loops.enter_context(steps)
        self._move(loop, position)
        return repeated

    def _move(self, loop: Loop, steps: Index) -> None:
        self.pointers = [
            stepped(self.code, pointer, self.plan.dtype, steps, stride)
            for pointer, stride in zip(self.pointers, loop.axis.strides, strict=True)
        ]

    def _is_first(self, pieces: tuple[Index, ...]) -> Register | None:
        """Whether out is still garbage, if that depends on the piece of the sums."""
        changing = [piece for piece in pieces if not isinstance(piece, int)]
        if self.plan.accumulate or not changing:
            return None
        return self.code.icmp_signed("==", functools.reduce(self.code.or_, changing), index(0))
