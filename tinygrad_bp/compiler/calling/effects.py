"""What a dry run changed, in terms that hold for any call with its signature.

A tensor is known by its place among those of the call. Writes in place are the program's own
business. Here are the changes that it cannot make: a .grad or an array exchanged for another.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from tinygrad_bp.compiler.calling.layout import Layout
from tinygrad_bp.compiler.calling.results import memory_of
from tinygrad_bp.compiler.calling.stand_ins import StandIn
from tinygrad_bp.compiler.guards import Change, World
from tinygrad_bp.compiler.refusal import Untraceable
from tinygrad_bp.value import Tensor


class Settling(Untraceable):
    """The call changes the make-up of the state, as a first step does. The next one may not."""


class GradUse(NamedTuple):
    """What a call does with one tensor's .grad.

    before   the layout of the .grad that it found, or None if there was none
    input    that one's number among the program's inputs
    cleared  it leaves None where there was a .grad
    output   the number of the program's output that becomes the .grad, if one does
    """

    place: int
    before: Layout | None
    input: int
    cleared: bool
    output: int | None


class Renewal(NamedTuple):
    """An array that is exchanged for a like one, which the program does by writing in place.

    `entry` is None for a tensor's .data. For a whole tensor, such as a buffer or a part of an
    optimizer's state, it says where that is kept: in which of the survey's dicts, and the key.
    """

    place: int
    entry: tuple[int, Any] | None


class Effects:
    """Reads the changes off a finished dry run. New gradients are added to `outputs`."""

    def __init__(
        self, stand_ins: Sequence[StandIn], outputs: list[Any], assigned: list[int]
    ) -> None:
        self.stand_ins, self.outputs, self.assigned = stand_ins, outputs, assigned
        self.renewals: list[Renewal] = []
        self.tracking = [place for place, node in enumerate(stand_ins) if node.starts_tracking]
        self._new_arrays: list[Any] = []
        self._claimed = {id(tracer.memory) for tracer in outputs}
        for stand_in in stand_ins:
            stand_in.require_only_numbers_changed()
        used = [(place, node) for place, node in enumerate(stand_ins) if node.grad_used]
        self.grads = [self._grad_use(place, node) for place, node in used]
        for place, stand_in in enumerate(stand_ins):
            if stand_in.tensor._array is not stand_in.tracer:
                self._renew(Renewal(place, None), stand_in.tensor)

    def _grad_use(self, place: int, node: StandIn) -> GradUse:
        output = None
        # zero_grad(set_to_none=False) puts another tensor around the same array.
        kept = node.grad is None or (node.grad._array is node.before_tracer and not node.grad._node)
        if not kept:
            output = len(self.outputs)
            self.outputs.append(self._claim(node.grad, "a .grad"))
        cleared = node.grad is None and node.before is not None
        return GradUse(place, node.grad_layout, node.before_input, cleared, output)

    def accept(self, change: Change, world: World) -> None:
        """Take on a change that the survey found, or refuse it."""
        holders = [at for at, holder in enumerate(world.dicts) if holder is change.container]
        places = {id(node.tensor): place for place, node in enumerate(self.stand_ins)}
        if not holders or id(change.old) not in places or not _alike(change.old, change.new):
            raise Untraceable(f"it changes {change.description}", change.place)
        if change.new.requires_grad or change.old.requires_grad:
            raise Untraceable(f"it keeps a graph in {change.description}", change.place)
        self._renew(Renewal(places[id(change.old)], (holders[0], change.key)), change.new)

    def _renew(self, renewal: Renewal, new: Tensor) -> None:
        old = self.stand_ins[renewal.place]
        if (new._array.shape, new._array.dtype) != (old.layout.shape, old.layout.dtype):
            raise Untraceable("it gives a tensor .data of another shape or dtype")
        shared = sum(node.input == old.input for node in self.stand_ins) > 1
        renewed = any(other.place == renewal.place for other in self.renewals)
        dense = old.layout == Layout.dense(old.tracer.shadow) and old.tracer.shadow.flags.writeable
        if shared or renewed or not dense:
            raise Settling("it replaces a tensor that shares its memory with another")
        if old.starts_tracking:
            raise Untraceable("it calls requires_grad_() on a tensor, and replaces its data")
        self.renewals.append(renewal)
        self._new_arrays.append(
            self._claim(new, "a tensor's data", plain=renewal.entry is not None)
        )

    def _claim(self, tensor: Tensor, role: str, plain: bool = True) -> Any:
        """The Tracer of a tensor that outlives the call, and must have its memory to itself."""
        memory = memory_of(tensor)
        if memory.input is not None or id(memory) in self._claimed:
            raise Untraceable(f"it sets {role} to the memory of another tensor; .clone() that")
        if plain and (type(tensor) is not Tensor or tensor.requires_grad or vars(tensor)):
            raise Untraceable(f"it leaves {role} that has a graph or attributes of its own")
        self._claimed.add(id(memory))
        return tensor._array

    def write_renewals(self, written: Collection[int], returned: Collection[int]) -> None:
        """Trace the writes that stand for the renewals. `returned` has ids of traced memory."""
        for renewal, new in zip(self.renewals, self._new_arrays, strict=True):
            old = self.stand_ins[renewal.place]
            if old.input in written:
                raise Untraceable("it changes a tensor in place, and then replaces its data")
            if id(old.tracer.memory) in returned or id(new.memory) in returned:
                raise Untraceable("it replaces a tensor's data and returns it; .clone() that")
            old.tracer[...] = new


def require_settled(changes: Sequence[Change], world: World) -> None:
    """Raise Settling if an optimizer's state has gained, lost or changed the kind of an entry."""
    states = [optimizer.state for optimizer in world.optimizers]
    entries = {id(entry) for state in states for entry in state.values()}
    for change in changes:
        whole = any(change.container is state for state in states)
        if whole or (id(change.container) in entries and not _alike(change.old, change.new)):
            raise Settling(f"it changes {change.description} on every call", change.place)


def _alike(old: object, new: object) -> bool:
    if not (isinstance(old, Tensor) and isinstance(new, Tensor)):
        return False
    return (type(old), old.shape, old.dtype) == (type(new), new.shape, new.dtype)
