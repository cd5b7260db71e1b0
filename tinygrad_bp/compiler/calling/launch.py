"""A variant tied to the tensors that one survey found. Most calls run nothing but `Launch.run`."""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Sequence
from sys import getrefcount
from typing import Any

from tinygrad_bp.compiler.calling.arguments import Pattern
from tinygrad_bp.compiler.calling.dry_run import TRACING, tensors_of
from tinygrad_bp.compiler.calling.layout import Array
from tinygrad_bp.compiler.calling.renewals import ALONE, Renewed
from tinygrad_bp.compiler.calling.variant import Variant
from tinygrad_bp.compiler.calling.wiring import Wiring
from tinygrad_bp.compiler.guards import World
from tinygrad_bp.compiler.native.launch import FAILED, MISSED, OVERLAPPING
from tinygrad_bp.compiler.native.shortcut import shortcut
from tinygrad_bp.engine import Node, clock
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import borrow, wrap

SHORTCUT_AFTER = 100  # calls. It saves 1 µs on each, and the first one takes 5 ms to compile.

NewGrads = list[tuple[Node, Tensor | None]]


class Miss(enum.Enum):
    """Why a launch did not run."""

    UNLIKE = MISSED  # the state or the arguments are not those it is for
    OVERLAP = OVERLAPPING
    CHECK = FAILED


_MISSES = {miss.value: miss for miss in Miss}


class Launch:
    """Serves one call at a time. What can be worked out beforehand is, since 0.1 µs counts here.

    tensors   those of the state at their places, and None at the places of the arguments' own
    stale     it has given the state new arrays, so that its guards will never hold again
    """

    def __init__(self, variant: Variant, world: World) -> None:
        tensors = tensors_of(world)
        self.variant, self.stale = variant, False
        self._pattern = Pattern(world)
        own = self._pattern.own
        self.wiring = wiring = Wiring(variant, world, tensors, own)
        self.tensors: list[Any] = [None if at in own else x for at, x in enumerate(tensors)]

        self._start = wiring.starter.start
        self._own = [(place, part, place < len(world.tensors)) for place, part in own.items()]
        self._arguments = [(own[place], place < len(world.tensors)) for place in wiring.arguments]
        self._floats = list(enumerate(self._pattern.floats, len(world.numbers)))
        self._makers = [variant.outputs[number].maker() for number in wiring.others]
        self._convert = variant.results.converters[0] if variant.results.single else None

        self._renewed = self._renewals(world) if variant.renewals else []
        changed = variant.written - {variant.inputs[each.place] for each in self._renewed}
        written = [place for place, number in enumerate(variant.inputs) if number in changed]
        self._versions = list({tensors[place]._version for place in written if place not in own})
        self._written_own = [place for place in written if place in own]
        self._own_grads = any(use.place in own for use in variant.grads)
        self._grads = [] if self._own_grads else self._grad_plan(tensors)

        self._assigned = [world.settings[number][:2] for number in variant.assigned]

        renews_own = any(each.place in own for each in self._renewed)
        changes = self._written_own, self._own_grads, renews_own, variant.tracking
        self.changes_arguments = any(changes)
        extras = wiring.twins or wiring.old_grads or self._renewed or self.changes_arguments
        self._unusual = bool(extras or variant.backward or variant.results.refers)
        self._shortcut: Any = None
        reusing = all(variant.reuses(use) for use in variant.grads)
        usual = self._pattern.plain and reusing and not self._unusual
        self._until_shortcut = SHORTCUT_AFTER if usual else 0

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The result of the call, or a Miss."""
        arrays = self._shortcut(args) if self._shortcut and not kwargs else None
        tensors = self.tensors
        new_grads: NewGrads | None = None
        if arrays is None:
            found = self._find_arrays(args, kwargs)
            if found is None:
                return Miss.UNLIKE
            arrays, tensors, new_grads = found
        for make in self._makers:
            arrays.append(make())

        if outcome := self._start(arrays):
            return _MISSES[outcome]

        now = next(clock)
        for version in self._versions:
            version.changed_at = now
        if self._unusual:
            self._finish_unusual(arrays, tensors)
        if new_grads:
            for node, grad in new_grads:
                node.grad = grad
        if self._convert:
            return self._convert(arrays[-1])
        return self._result(arrays[len(arrays) - len(self._makers) :], tensors)

    def _find_arrays(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[list[Array], list[Tensor], NewGrads] | None:
        """The call's arrays up to the new gradients, its tensors, and each .grad to set later."""
        self._until_shortcut -= 1
        if self._until_shortcut == 0:
            nodes = [node for node, *_ in self._grads]
            self._shortcut = shortcut(len(self._own), self._pattern.state, nodes)
        parts = self._pattern.parts(args, kwargs)
        if parts is None:
            return None
        arrays = []
        for part, is_tensor in self._arguments:
            arrays.append(parts[part]._array if is_tensor else parts[part])
        for cell, part in self._floats:
            self.wiring.starter.numbers[cell] = parts[part]
        tensors, grads = self.tensors, self._grads
        if self._unusual:
            tensors = self._tensors_with(parts)
            grads = self._grad_plan(tensors) if self._own_grads else grads
            if not self._add_unusual(arrays, tensors):
                return None

        new_grads: NewGrads = []
        for node, reusable, missing, make, cleared in grads:
            grad = node.grad
            if reusable and getrefcount(grad) == ALONE:
                # Nobody else has the old gradient, so nobody can tell if the new one is in it.
                array = grad._array
                if getrefcount(array) == ALONE and array.base is None and grad._node is None:
                    arrays.append(array)
                    continue
            if (grad is None) is not missing:
                return None
            if make:
                arrays.append(make())
                new_grads.append((node, wrap(arrays[-1])))
            elif cleared:
                new_grads.append((node, None))
        return arrays, tensors, new_grads

    def _result(self, buffers: list[Array], tensors: Sequence[Tensor]) -> Any:
        results, backward = self.variant.results, self.variant.backward
        values = results.convert(buffers)
        if backward:
            numbers = self.wiring.starter.numbers.copy()
            with TRACING:
                backward.attach(values, tensors, buffers[len(values) :], numbers)
        result = results.finish(values, tensors)
        if self._assigned:
            *settings, result = result
            for (holder, key), value in zip(self._assigned, settings, strict=True):
                holder[key] = value
        return result

    def _tensors_with(self, parts: Sequence[Any]) -> list[Tensor]:
        tensors = self.tensors.copy()
        for place, part, is_tensor in self._own:
            tensors[place] = parts[part] if is_tensor else borrow(parts[part])
        return tensors

    def _grad_plan(self, tensors: Sequence[Tensor]) -> list[tuple[Any, ...]]:
        variant, plan = self.variant, []
        for use in variant.grads:
            node = tensors[use.place]._own_node()
            make = None if use.output is None else variant.outputs[use.output].maker()
            plan.append((node, variant.reuses(use), use.before is None, make, use.cleared))
        return plan

    def _renewals(self, world: World) -> list[Renewed]:
        # The last three are the pattern's set, self.tensors, and its copy in each run.
        ours = Counter(map(id, [*world.guards.kept, *self.tensors * 3]))
        return [Renewed(renewal, world, ours) for renewal in self.variant.renewals]

    def _add_unusual(self, arrays: list[Array], tensors: list[Tensor]) -> bool:
        """Add the renewed arrays and the old gradients, if all is as the variant expects."""
        for place, other in self.wiring.twins:
            if tensors[place]._array is not tensors[other]._array:
                return False
        for renewed in self._renewed:
            arrays.append(renewed.array(tensors))
        for use in self.wiring.old_grads:
            grad = tensors[use.place].grad
            if grad is None or grad._node is not None:
                return False
            arrays.append(grad._array)
        return True

    def _finish_unusual(self, arrays: list[Array], tensors: list[Tensor]) -> None:
        for place in self._written_own:
            tensors[place]._version.touch()
        for place in self.variant.tracking:
            tensors[place].requires_grad = True
        for use in self.wiring.old_grads:
            if use.input in self.variant.written:
                tensors[use.place].grad._version.touch()
        for position, renewed in enumerate(self._renewed, len(self._arguments)):
            if arrays[position] is not tensors[renewed.place]._array:
                renewed.install(arrays[position], tensors)
                self.stale = True
