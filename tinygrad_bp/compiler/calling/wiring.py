"""Which array of a call goes into which slot of its program."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from tinygrad_bp.compiler.calling.layout import Array, Layout
from tinygrad_bp.compiler.calling.variant import Variant
from tinygrad_bp.compiler.guards import World
from tinygrad_bp.compiler.guards.layouts import overlaps
from tinygrad_bp.compiler.native.launch import Operand, Starter
from tinygrad_bp.compiler.refusal import Untraceable
from tinygrad_bp.value import Tensor

OVERLAP = "it writes to a tensor that shares memory with another of its tensors"


class Wiring:
    """The arrays of the state get their slots once. `starter` takes the others as one list:

    arguments   the places of the call's `own` tensors, one for each array that is not renewed
    (the renewed arrays)
    old_grads   the uses of a .grad that the program reads or adds to
    (the new gradients)
    others      the numbers of the remaining outputs

    twins       the pairs of places whose tensors must hold the very same array
    """

    def __init__(
        self, variant: Variant, world: World, tensors: Sequence[Tensor], own: Collection[int]
    ) -> None:
        self._variant = variant
        inputs = variant.inputs
        renewed = [renewal.place for renewal in variant.renewals]

        # Of the tensors on one array, one stands for all: one of the state, if there is one.
        first: dict[int, int] = {}
        for place in sorted(range(len(tensors)), key=own.__contains__):
            first.setdefault(inputs[place], place)
        self.twins = [(at, first[inputs[at]]) for at in own if first[inputs[at]] != at]
        places = [place for place in first.values() if place not in renewed]
        self.arguments = [place for place in places if place in own]
        state = [place for place in places if place not in own and inputs[place] in variant.used]

        program = variant.program()
        fixed = [self._input(inputs[place], tensors[place]._array) for place in state]
        for place, operand in zip(state, fixed, strict=True):
            program.bases[operand.slot] = tensors[place]._array.ctypes.data
        for group in overlaps([tensors[place]._array for place in state]):
            if any(fixed[position].written for position, _ in group):
                raise Untraceable(OVERLAP)

        self.old_grads = [use for use in variant.grads if use.input in variant.used]
        new_grads = [use.output for use in variant.grads if use.output is not None]
        self.others = sorted(set(range(len(variant.outputs))).difference(new_grads))
        self.first_output = len(program.bases) - len(variant.outputs)
        operands = [self._input(inputs[at], tensors[at]._array) for at in self.arguments + renewed]
        for use in self.old_grads:
            operands.append(self._input(use.input, tensors[use.place].grad._array))
        for number in new_grads + self.others:
            operands.append(Operand(self.first_output + number, variant.outputs[number], True))

        settings = [
            (group, *key) if isinstance(key, tuple) else (group, key, -1)
            for group, key in world.numbers
        ]
        self.starter = Starter(program, operands, fixed, variant.numbers, settings, world.guards)

    def _input(self, number: int, array: Array) -> Operand:
        written, used = number in self._variant.written, number in self._variant.used
        return Operand(1 + number, Layout.of(array), written, used)
