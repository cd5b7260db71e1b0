"""What the walk read. Each reading can tell what has changed since, undo that, and guard itself."""

from __future__ import annotations

import operator
from collections import OrderedDict
from collections.abc import Collection, Iterator
from types import MemberDescriptorType
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from tinygrad_bp.compiler.guards import trust
from tinygrad_bp.compiler.guards.bytecode import Place

if TYPE_CHECKING:
    from tinygrad_bp.compiler.native.watch import Guards

ABSENT: Any = object()
"""The value of a key, variable or attribute that does not exist."""

# How the walk came to something: the route before, the last step, and the line that names it.
# A step is a name, or an item's key in a tuple. Routes are many, and only a few are ever spelled.
Route = tuple[Any, Any, Place | None]


def spell(route: Route) -> str:
    """A route as the user would write it, such as `self.layers[0].weight`."""
    steps: list[str] = []
    while route and len(steps) < 8:
        route, step, _ = route
        if isinstance(step, tuple):
            steps.append(f"[{step[0]!r}]" if type(step[0]) in (int, str) else "[...]")
        elif step:
            steps.append(f".{step}")
    return "`" + "..." * bool(route) + "".join(reversed(steps)).removeprefix(".") + "`"


class Change(NamedTuple):
    """One difference from the time of the walk.

    For an item of a dict, a global or an ordinary attribute, `container` is the dict that holds it,
    and `old` or `new` may be ABSENT. For a slot or a cell it is the object, and `key` names the
    attribute. For a list, a set, an array or a dict's order, `key` is None and both are copies.
    """

    container: Any
    key: Any
    old: Any
    new: Any
    description: str  # such as "`self.count`"
    place: Place | None


class Reading(Protocol):
    """A part of the state, as the walk found it."""

    def changes(self) -> Iterator[Change]:
        """How it differs now."""

    def restore(self) -> None:
        """Undo the changes."""

    def guard(self, guards: Guards) -> None:
        """Add the tests that it is unchanged."""


def differ(old: object, new: object) -> bool:
    """Whether code could tell two values apart."""
    if old is new:
        return False
    token = trust.constant(old)
    return token is None or token != trust.constant(new)


def identical(these: Collection[Any], those: Collection[Any]) -> bool:
    """Whether two collections hold the very same objects, in the same order."""
    return len(these) == len(those) and all(map(operator.is_, these, those))


class Variable:
    """One name in a module's globals. The others are none of our business."""

    def __init__(self, owner: Any, name: str, route: Route) -> None:
        self.owner, self.name, self.route = owner, name, route
        self.value = self.read()

    def read(self) -> Any:
        """Its value now."""
        return self.owner.get(self.name, ABSENT)

    def changes(self) -> Iterator[Change]:
        if differ(self.value, new := self.read()):
            yield Change(self.owner, self.name, self.value, new, spell(self.route), self.route[2])

    def restore(self) -> None:
        if self.value is ABSENT:
            self.owner.pop(self.name, None)
        elif self.read() is not self.value:
            self.owner[self.name] = self.value

    def guard(self, guards: Guards) -> None:
        guards.key(self.owner, self.name, self.value)


class Attribute(Variable):
    """An attribute that is kept in no dict of ours: a slot, a cell's contents, a thread's mode."""

    def read(self) -> Any:
        try:
            cls: Any = type(self.owner)
            return cls.__getattribute__(self.owner, self.name)
        except (AttributeError, ValueError):  # the second from an empty cell
            return ABSENT

    def restore(self) -> None:
        if self.read() is self.value:
            return
        slot = getattr(type(self.owner), self.name, None)
        if self.value is ABSENT:
            delattr(self.owner, self.name)
        elif type(slot) is MemberDescriptorType:  # past any __setattr__
            slot.__set__(self.owner, self.value)
        else:
            setattr(self.owner, self.name, self.value)

    def guard(self, guards: Guards) -> None:
        guards.attribute(self.owner, self.name, self.value)


class Items:
    """All of a dict. The values of its `live` keys are read on each call, and need no guard."""

    def __init__(self, mapping: dict[Any, Any], route: Route) -> None:
        self.mapping, self.route = mapping, route
        self.base: Any = OrderedDict if isinstance(mapping, OrderedDict) else dict
        self.items = self.read()
        self.live: list[Any] = []

    def read(self) -> dict[Any, Any]:
        """Its items now, whatever methods a subclass has."""
        return dict(self.base.items(self.mapping))

    def unchanged(self) -> bool:
        """Whether it has the very same items, in the same order."""
        now = self.read()
        return identical(now, self.items) and identical(now.values(), self.items.values())

    def changes(self) -> Iterator[Change]:
        now, place = self.read(), self.route[2]
        for key in self.items | now:
            old, new = self.items.get(key, ABSENT), now.get(key, ABSENT)
            if differ(old, new):
                yield Change(self.mapping, key, old, new, spell((self.route, (key,), None)), place)
        if now.keys() == self.items.keys() and any(map(differ, now, self.items)):
            yield Change(self.mapping, None, self.items, now, spell(self.route), place)

    def restore(self) -> None:
        if not self.unchanged():
            self.base.clear(self.mapping)
            for key, value in self.items.items():
                self.base.__setitem__(self.mapping, key, value)

    def guard(self, guards: Guards) -> None:
        if self.base is OrderedDict:  # its order is not that of the dict beneath it
            guards.result(self.unchanged)
            return
        guards.items(self.mapping, self.items, set(self.live))
        for key in self.live:
            if type(numbers := self.items[key]) is tuple:
                self._guard_numbers(guards, key, numbers)

    def _guard_numbers(self, guards: Guards, key: str, numbers: tuple[float, ...]) -> None:
        mapping, classes = self.mapping, [*map(type, numbers)]
        with guards.excused_by(lambda: [*map(type, mapping[key])] == classes):
            guards.key(mapping, key, numbers)


class Elements:
    """All of a list, a set or a deque. `base` is the one of these that its class builds on."""

    def __init__(self, collection: Any, base: Any, route: Route) -> None:
        self.collection, self.base, self.route = collection, base, route
        self.elements = self.read()

    def read(self) -> list[Any]:
        """Its elements now, whatever methods a subclass has."""
        return list(self.base.__iter__(self.collection))

    def unchanged(self) -> bool:
        """Whether it has the very same elements, in the same order."""
        return identical(self.read(), self.elements)

    def changes(self) -> Iterator[Change]:
        old, new = self.elements, self.read()
        if len(old) != len(new) or any(map(differ, old, new)):
            yield Change(self.collection, None, old, new, spell(self.route), self.route[2])

    def restore(self) -> None:
        if not self.unchanged():
            self.base.clear(self.collection)
            (set.update if self.base is set else self.base.extend)(self.collection, self.elements)

    def guard(self, guards: Guards) -> None:
        if self.base is list:
            guards.elements(self.collection, self.elements)
        else:
            guards.result(self.unchanged)


class Contents:
    """The numbers in a raw array."""

    def __init__(self, array: Any, route: Route) -> None:
        self.array, self.route = array, route
        self.contents = self.read()

    def read(self) -> tuple[Any, ...]:
        """Its layout and bytes now."""
        array = self.array
        return array.shape, array.dtype, array.strides, array.flags.writeable, array.tobytes()

    def unchanged(self) -> bool:
        """Whether it is the same to the bit."""
        return self.read() == self.contents

    def changes(self) -> Iterator[Change]:
        if not self.unchanged():
            new = self.array.copy()
            yield Change(self.array, None, self._old(), new, spell(self.route), self.route[2])

    def restore(self) -> None:
        if not self.unchanged():
            old = self._old()
            if self.array.shape != old.shape:
                self.array.resize(old.shape, refcheck=False)
            if self.array.tobytes() != old.tobytes():
                self.array[...] = old

    def guard(self, guards: Guards) -> None:
        guards.result(self.unchanged)

    def _old(self) -> Any:
        shape, dtype, *_, data = self.contents
        return np.frombuffer(data, dtype).reshape(shape)
