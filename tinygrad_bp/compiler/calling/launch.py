"""A variant tied to the tensors that one survey found. Most calls run nothing but `Launch.run`."""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Sequence
from sys import getrefcount
from typing import Any

import numpy as np

from tinygrad_bp.compiler.calling.arguments import Pattern
from tinygrad_bp.compiler.calling.dry_run import tensors_of
from tinygrad_bp.compiler.calling.layout import Array, Layout
from tinygrad_bp.compiler.calling.variant import Variant
from tinygrad_bp.compiler.guards import World
from tinygrad_bp.compiler.guards.layouts import overlaps
from tinygrad_bp.compiler.native.launch import FAILED, MISSED, OVERLAPPING, Operand, Starter
from tinygrad_bp.compiler.refusal import Untraceable
from tinygrad_bp.engine import clock
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import borrow, wrap

OVERLAP = "it writes to a tensor that shares memory with another of its tensors"


class Miss(enum.Enum):
    """Why a launch did not run."""

    UNLIKE = MISSED  # the state or the arguments are not those it is for
    OVERLAP = OVERLAPPING
    CHECK = FAILED


def _lone_count() -> int:
    holder = [object()]
    thing = holder[0]
    return getrefcount(thing)


_ALONE = _lone_count()  # getrefcount of a local variable, whose value has one holder besides


class Launch:
    """The arrays of the state are bound once. The others go to the native call as a list:

    the arguments, the renewed arrays, the old gradients, the new gradients, the other outputs.
    """

    def __init__(self, variant: Variant, world: World) -> None:
        self.variant, self.pattern = variant, Pattern(world)
        tensors = tensors_of(world)
        own = dict(self.pattern.own)
        self.tensors: list[Any] = [None if at in own else x for at, x in enumerate(tensors)]
        self._own = [(place, at, place < len(world.tensors)) for place, at in own.items()]
        renewed = [renewal.place for renewal in variant.renewals]

        # Of the tensors on one array, the first stands for all: one of the state, if there is one.
        first: dict[int, int] = {}
        for place in sorted(range(len(tensors)), key=own.__contains__):
            first.setdefault(variant.inputs[place], place)
        self._on_one_array = [(at, first[variant.inputs[at]]) for at in own]
        self._on_one_array = [pair for pair in self._on_one_array if pair[0] != pair[1]]

        def operand(number: int, array: Array) -> Operand:
            shared = number in variant.used
            return Operand(1 + number, Layout.of(array), number in variant.written, shared)

        program = variant.program()
        state = [at for at in first.values() if at not in own and at not in renewed]
        state = [at for at in state if variant.inputs[at] in variant.used]
        self.fixed = [operand(variant.inputs[at], tensors[at]._array) for at in state]
        for place in state:
            program.bases[1 + variant.inputs[place]] = tensors[place]._array.ctypes.data
        for group in overlaps([tensors[place]._array for place in state]):
            if any(self.fixed[at].written for at, _ in group):
                raise Untraceable(OVERLAP)

        self._arguments = [x for x in self._own if first[variant.inputs[x[0]]] == x[0]]
        self._arguments = [x for x in self._arguments if x[0] not in renewed]
        passed = [place for place, _, _ in self._arguments] + renewed
        operands = [operand(variant.inputs[at], tensors[at]._array) for at in passed]
        self._old_grads = [use for use in variant.grads if use.before and use.input in variant.used]
        operands += [operand(use.input, tensors[use.place].grad._array) for use in self._old_grads]
        grads = [use.output for use in variant.grads if use.output is not None]
        others = [number for number in range(len(variant.outputs)) if number not in grads]
        self.first_output = len(program.bases) - len(variant.outputs)
        operands += [
            Operand(self.first_output + n, variant.outputs[n], True) for n in grads + others
        ]
        self._makers = [variant.outputs[number].maker() for number in others]
        self._first_result = len(operands) - len(others)

        settings = [
            (group, *key) if isinstance(key, tuple) else (group, key, -1)
            for group, key in world.numbers
        ]
        self.starter = Starter(
            program, operands, self.fixed, variant.numbers, settings, world.guards
        )
        self._floats = list(enumerate(self.pattern.floats, len(settings)))

        written = [at for at, number in enumerate(variant.inputs) if number in variant.written]
        self._written_own = [place for place in written if place in own]
        self._versions = list({tensors[at]._version for at in written if at not in own})
        self._own_grads = any(use.place in own for use in variant.grads)
        self._grads = [] if self._own_grads else self._grad_plan(tensors)
        self._renewals = self._renewal_plan(world)
        unusual = self._on_one_array or self._written_own or self._own_grads or self._renewals
        self._plain = not (unusual or self._old_grads or variant.backward or variant.results.refers)
        self._convert = variant.results.converters[0] if variant.results.single else None
        self.stale = False  # it has given the state new arrays, which its guards do not know

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The result of the call, or a Miss."""
        parts = self.pattern.parts(args, kwargs)
        if parts is None:
            return Miss.UNLIKE
        arrays = []
        for _, at, is_tensor in self._arguments:
            arrays.append(parts[at]._array if is_tensor else parts[at])
        for cell, at in self._floats:
            self.starter.numbers[cell] = parts[at]
        tensors, grads = self.tensors, self._grads
        if not self._plain:
            tensors = self._tensors_with(parts)
            grads = self._grad_plan(tensors) if self._own_grads else grads
            if not self._add_unusual(arrays, tensors):
                return Miss.UNLIKE

        changed: list[tuple[Any, Tensor | None]] = []
        for node, missing, reusable, make, cleared in grads:
            grad = node.grad
            if (grad is None) is not missing:
                return Miss.UNLIKE
            if reusable and getrefcount(grad) == _ALONE:
                # Nobody else has the old gradient, so nobody can tell if the new one is in it.
                array = grad._array
                if getrefcount(array) == _ALONE and array.base is None and grad._node is None:
                    arrays.append(array)
                    continue
            if make:
                arrays.append(make())
                changed.append((node, wrap(arrays[-1])))
            elif cleared:
                changed.append((node, None))
        for make in self._makers:
            arrays.append(make())

        if outcome := self.starter.start(arrays):
            return Miss(outcome)
        now = next(clock)
        for version in self._versions:
            version.changed_at = now
        if not self._plain:
            self._finish_unusual(arrays, tensors)
        for node, grad in changed:
            node.grad = grad
        if self._convert:
            return self._convert(arrays[-1])
        return self._result(arrays[self._first_result :], tensors)

    def slots_to_repeat(self, batches: Sequence[Array]) -> list[int] | None:
        """The slots of the arguments and results, if a run leaves the rest right for the next."""
        variant, results = self.variant, self.variant.results
        outputs = range(len(results.converters))
        steady = all(
            variant.reuses(use) or (use.output is None and not use.cleared) for use in variant.grads
        )
        if not steady or self.stale or self.starter.program.stretch is None:
            return None
        if variant.backward or results.refers or self._own_grads or self._written_own:
            return None
        state = [tensor._array for tensor in self.tensors if tensor is not None]
        state += [self.tensors[use.place].grad._array for use in self._old_grads]
        if any(np.may_share_memory(array, other) for array in batches for other in state):
            return None
        slots = [1 + variant.inputs[place] for place, _, _ in self._arguments]
        return slots + [self.first_output + number for number in outputs]

    def _result(self, buffers: list[Array], tensors: Sequence[Tensor]) -> Any:
        results, backward = self.variant.results, self.variant.backward
        values = results.convert(buffers)
        if backward:
            backward.attach(values, tensors, buffers[len(values) :], self.starter.numbers.copy())
        return results.finish(values, tensors)

    def _tensors_with(self, parts: Sequence[Any]) -> list[Tensor]:
        tensors = self.tensors.copy()
        for place, at, is_tensor in self._own:
            tensors[place] = parts[at] if is_tensor else borrow(parts[at])
        return tensors

    def _grad_plan(self, tensors: Sequence[Tensor]) -> list[tuple[Any, ...]]:
        variant, plan = self.variant, []
        for use in variant.grads:
            layout = None if use.output is None else variant.outputs[use.output]
            reusable = variant.reuses(use)
            make = None if layout is None else layout.maker()
            node = tensors[use.place]._own_node()
            plan.append((node, use.before is None, reusable, make, use.cleared))
        return plan

    def _add_unusual(self, arrays: list[Array], tensors: list[Tensor]) -> bool:
        """Add the renewed arrays and the old gradients, if all is as the variant expects."""
        if any(tensors[at]._array is not tensors[other]._array for at, other in self._on_one_array):
            return False
        for place, state, tensor_holders, array_holders in self._renewals:
            tensor = tensors[place]
            array = tensor._array
            alone = getrefcount(array) == _ALONE + array_holders and array.base is None
            if state is not None:
                alone &= getrefcount(tensor) == _ALONE + tensor_holders
            arrays.append(array if alone else array.copy(order="K"))
        for use in self._old_grads:
            grad = tensors[use.place].grad
            if grad is None or grad._node is not None:
                return False
            arrays.append(grad._array)
        return True

    def _finish_unusual(self, arrays: list[Array], tensors: list[Tensor]) -> None:
        for place in self._written_own:
            tensors[place]._version.touch()
        for use in self._old_grads:
            if use.input in self.variant.written:
                tensors[use.place].grad._version.touch()
        renewed = arrays[len(self._arguments) :]
        for (place, state, _, _), array in zip(self._renewals, renewed, strict=False):
            if array is not tensors[place]._array:
                self.stale = True
                if state is None:
                    tensors[place].data = wrap(array)
                else:
                    state[0][state[1]] = wrap(array)

    def _renewal_plan(self, world: World) -> list[tuple[int, Any, int, int]]:
        """Each renewal's place, its dict and key, and how many more holders are no outsiders."""
        if not self.variant.renewals:
            return []
        guarded = Counter(map(id, world.guards._kept))
        plan = []
        for place, entry in self.variant.renewals:
            tensor, state = world.tensors[place], None
            if entry is not None:
                optimizer, position, key = entry
                state = list(world.optimizers[optimizer].state.values())[position], key
            node = tensor._node or tensor._idle_leaf
            in_node = node is not None and node.values[0] is tensor._array
            # The pattern and both lists of tensors hold it too.
            plan.append(
                (place, state, guarded[id(tensor)] + 3, guarded[id(tensor._array)] + in_node)
            )
        return plan
