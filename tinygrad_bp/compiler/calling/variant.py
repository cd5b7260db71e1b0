"""One dry run, compiled. It serves every call with its signature that passes its checks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tinygrad_bp.compiler.calling.backward import Backward
from tinygrad_bp.compiler.calling.effects import Effects, GradUse
from tinygrad_bp.compiler.calling.layout import Layout
from tinygrad_bp.compiler.calling.results import ResultReader
from tinygrad_bp.compiler.calling.stand_ins import StandIn
from tinygrad_bp.compiler.native.target import Target
from tinygrad_bp.compiler.program import Program
from tinygrad_bp.value import Tensor


class Variant:
    """A program, and how its inputs and outputs stand to a call. It holds no tensor.

    inputs    for each of the call's tensors, the number of its array among the inputs
    numbers   the inputs that are live numbers: the optimizers', and then the arguments'
    outputs   their layouts: the results, the new gradients, and what `backward` needs saved
    used      the inputs that are read or written
    tracking  the places of the tensors that it calls requires_grad_() on
    assigned  which of the survey's settings it assigns. Their values come before its result.
    """

    def __init__(
        self,
        graph: Any,
        target: Target | None,
        stand_ins: Sequence[StandIn],
        numbers: list[int],
        outputs: list[Layout],
        reader: ResultReader,
        effects: Effects,
        backward: Backward | None,
    ) -> None:
        self.inputs = [node.input for node in stand_ins]
        self.numbers, self.outputs, self.backward = numbers, outputs, backward
        self.results = reader.results
        self.grads, self.renewals = effects.grads, effects.renewals
        self.tracking, self.assigned = effects.tracking, effects.assigned
        self.written: set[int] = graph.written
        self.used: set[int] = graph.read | self.written
        self._graph, self._target = graph, target
        self._program: Program | None = None

    def fits(self, tensors: Sequence[Tensor]) -> bool:
        """Whether the gradients that it looks at are like those it was traced with."""
        for use in self.grads:
            grad = tensors[use.place].grad
            if use.before != (None if grad is None else Layout.of(grad._array)):
                return False
            if grad is not None and grad.requires_grad:
                return False
        return True

    def reuses(self, use: GradUse) -> bool:
        """Whether a new .grad may be written into the memory of the old one."""
        if use.output is None or self.backward or use.input in self.used:
            return False
        return use.before == self.outputs[use.output]

    def program(self) -> Program:
        """The machine code, with memory that no other caller has."""
        if self._program is not None:
            return self._program.twin()
        self._program = Program(self._graph, self._target)
        self._graph = None
        return self._program
