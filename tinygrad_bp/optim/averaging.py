"""Runs a rule that keeps running averages, such as Adam's, on arrays of a size that suits NumPy.

Such a rule is a dozen passes over each parameter. On small ones the calls cost more than the
arithmetic, so they are joined in a bundle. Large ones are cut into blocks that stay in the cache.
The rules work entry by entry, so neither changes a bit of the result.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tinygrad_bp.engine import mode
from tinygrad_bp.optim.optimizer import Array, Group, Optimizer, Slot, State, as_float
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import borrow

BLOCK = 1 << 15  # entries that a rule works on at a time

# Weights, their gradient, the count of their steps, their averages, and their bundle if any.
Block = tuple[list[Array], Array, float, list[Array], "_Bundle | None"]


class AveragingOptimizer(Optimizer):
    """The base of Adam and its kin. A subclass names its averages and writes `descent`."""

    def __init__(self, params: Iterable[Any], defaults: dict[str, Any]) -> None:
        super().__init__(params, defaults)
        self._plans: dict[int, _Plan] = {}  # by the id of the group

    def averages(self, group: Group) -> dict[str, float]:
        """The arrays that are kept for each parameter: their names and starting values."""
        raise NotImplementedError

    def descent(self, gradient: Array, step: float, group: Group, *averages: Array) -> Array:
        """Update the averages in place, and return what to subtract from the weights."""
        raise NotImplementedError

    def update(self, slots: list[Slot], group: Group) -> None:
        decay, shrink = as_float(group["weight_decay"]), None
        if decay and group.get("decoupled_weight_decay"):
            decay, shrink = 0.0, 1 - as_float(group["lr"]) * decay
        for weights, gradient, step, averages, bundle in self._blocks(slots, group):
            if group["maximize"]:
                gradient = -gradient
            if decay:
                gradient = gradient + decay * (_joined(weights) if bundle else weights[0])
            change = self.descent(gradient, step, group, *averages)
            changes = bundle.split(change) if bundle else [change]
            for weight, own_change in zip(weights, changes, strict=True):
                if shrink is not None:
                    weight *= shrink
                weight -= own_change

    def _blocks(self, slots: list[Slot], group: Group) -> Iterator[Block]:
        """Count a step, and give the pieces for the rule to work on."""
        names = ["step", *self.averages(group)]
        plan = None if mode.tracer else self._plans.get(id(group))
        if plan is None or not plan.fits(slots, names):
            for weight, _, state in slots:
                self._start(state, weight, group)
            if mode.tracer:  # machine code makes one pass over each parameter, whatever its size
                return (_whole(slot, names) for slot in slots)
            plan = self._plans[id(group)] = _Plan(slots, names)
        return plan.blocks(slots)

    def _start(self, state: State, weight: Array, group: Group) -> None:
        """Give a parameter whatever state it lacks."""
        if not isinstance(state.get("step"), Tensor):
            state["step"] = borrow(np.array(state.get("step", 0), np.float32))
        for name, start in self.averages(group).items():
            if name not in state:
                state[name] = borrow(np.full(weight.shape, start, weight.dtype))
            elif state[name].shape != weight.shape:
                raise RuntimeError(
                    f"a parameter has shape {weight.shape}, and its {name} in "
                    f"{type(self).__name__} {tuple(state[name].shape)}. Make the optimizer again "
                    "after changing a parameter's shape."
                )
            elif state[name].dtype.dtype != weight.dtype:  # as after model.double()
                state[name] = borrow(state[name]._array.astype(weight.dtype))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_plans": {}}


class _Bundle:
    """Small parameters of one dtype and age, whose state lies end to end in shared arrays."""

    def __init__(self, slots: list[Slot], places: list[int], names: list[str]) -> None:
        self.places = places
        states = [slots[place][2] for place in places]
        self.steps, *self.averages = (_share([state[name] for state in states]) for name in names)
        weights = [slots[place][0] for place in places]
        self._change = _joined(weights)
        self._changes = _views(self._change, weights)

    def split(self, change: Array) -> list[Array]:
        """Each parameter's part of `change`. One copy costs less than making the views anew."""
        self._change[...] = change
        return self._changes


class _Plan:
    """Which of a group's parameters are bundled together, and which are large."""

    def __init__(self, slots: list[Slot], names: list[str]) -> None:
        self.large = []
        alike: defaultdict[object, list[int]] = defaultdict(list)
        filled = 0
        for place, (weight, _, state) in enumerate(slots):
            if weight.size > BLOCK // 4:
                self.large.append(place)
            else:
                filled += weight.size
                alike[weight.dtype, float(state["step"]), filled // BLOCK].append(place)
        self.bundles = [_Bundle(slots, places, names) for places in alike.values()]
        self.names = names
        self._arrays = self._state_arrays(slots)
        self._layout = self._layout_of(slots)

    def fits(self, slots: list[Slot], names: list[str]) -> bool:
        """Whether it still holds: users may freeze parameters, and edit or replace the state."""
        if names != self.names or self._layout_of(slots) != self._layout:
            return False
        try:
            same_state = all(map(operator.is_, self._state_arrays(slots), self._arrays))
        except (KeyError, AttributeError):  # state was cleared, or set to a plain number
            return False
        return same_state and all(len(set(b.steps.tolist())) == 1 for b in self.bundles)

    def blocks(self, slots: list[Slot]) -> Iterator[Block]:
        """Count a step, and give the bundles and then the large parameters, in pieces."""
        for bundle in self.bundles:
            bundle.steps += 1
            weights = [slots[place][0] for place in bundle.places]
            gradient = _joined([slots[place][1] for place in bundle.places])
            yield weights, gradient, bundle.steps.item(0), bundle.averages, bundle
        for place in self.large:
            (weight,), gradient, step, averages, _ = _whole(slots[place], self.names)
            count = max(1, BLOCK * len(weight) // weight.size)
            for start in range(0, len(weight), count):
                rows = slice(start, start + count)
                own_averages = [average[rows] for average in averages]
                # A transposed gradient would slow down every pass that reads it.
                own_gradient = np.ascontiguousarray(gradient[rows])
                yield [weight[rows]], own_gradient, step, own_averages, None

    def _state_arrays(self, slots: list[Slot]) -> list[Array]:
        return [slot[2][name]._array for name in self.names for slot in slots]

    @staticmethod
    def _layout_of(slots: list[Slot]) -> list[object]:
        return [(weight.shape, weight.dtype) for weight, _, _ in slots]


def _whole(slot: Slot, names: list[str]) -> Block:
    """Count a step of one parameter, and give all of it as one block."""
    weight, gradient, state = slot
    step, *averages = (state[name]._array for name in names)
    step += 1
    return [weight], gradient, step.item(), averages, None


def _joined(arrays: list[Array]) -> Array:
    return np.concatenate([array.ravel() for array in arrays])


def _views(joined: Array, arrays: list[Array]) -> list[Array]:
    """Views of `joined` in the shapes of `arrays`."""
    parts = np.split(joined, np.cumsum([array.size for array in arrays[:-1]], dtype=int))
    return [part.reshape(array.shape) for part, array in zip(parts, arrays, strict=True)]


def _share(tensors: list[Tensor]) -> Array:
    """Move the tensors' numbers into one array, and return it."""
    arrays = [tensor._array for tensor in tensors]
    joined = _joined(arrays)
    for tensor, view in zip(tensors, _views(joined, arrays), strict=True):
        tensor._array = view
    return joined
