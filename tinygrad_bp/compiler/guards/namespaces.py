"""Readings of the attributes of an object, of which only those that code names are of interest."""

from __future__ import annotations

import gc
from collections.abc import Iterator, Set
from typing import TYPE_CHECKING, Any

from tinygrad_bp.compiler.guards import trust
from tinygrad_bp.compiler.guards.bytecode import Place
from tinygrad_bp.compiler.guards.readings import ABSENT, Change, Route, differ, spell
from tinygrad_bp.nn.attributes import COLLECTIONS, holds_members, role_of

if TYPE_CHECKING:
    from tinygrad_bp.compiler.native.watch import Guards

_SHORT = 16

# Special methods that only run when an object is made, shown or copied.
_IDLE = {
    *("__init__", "__new__", "__post_init__", "__del__", "__init_subclass__", "__class_getitem__"),
    *("__repr__", "__str__", "__format__", "__dir__", "__set_name__", "__dict__", "__weakref__"),
    *("__copy__", "__deepcopy__", "__replace__", "__getstate__", "__setstate__"),
    *("__reduce__", "__reduce_ex__", "__getnewargs__"),
}


class Namespace:
    """The `__dict__` of an object. `named` grows during the walk.

    `implied` are the names that Python or our own code uses, whether or not the user's does.
    """

    implied: Set[str] = frozenset()

    def __init__(
        self, attributes: dict[str, Any], named: dict[str, Place | None], route: Route
    ) -> None:
        self.attributes, self.named, self.route = attributes, named, route
        self.values = attributes.copy()
        self.unread = list(self.values)

    def matters(self, name: str) -> bool:
        """Whether the call may read or write this attribute."""
        return name in self.named or name in self.implied

    def newly_named(self) -> list[str]:
        """The attributes to follow that have not been yet."""
        names = [name for name in self.unread if name in self.named or name in self.implied]
        if names:
            self.unread = [name for name in self.unread if not self.matters(name)]
        return names

    def changes(self) -> Iterator[Change]:
        for name, old, new in self._replaced():
            if differ(old, new):
                place = self.named.get(name) or self.route[2]
                description = spell((self.route, name, place))
                yield Change(self.attributes, name, old, new, description, place)

    def restore(self) -> None:
        replaced = self._replaced()
        for name, old, _ in replaced:
            self._put(name, old)
        if replaced:
            self._restore_order()

    def guard(self, guards: Guards) -> None:
        guards.items(self.attributes, self.values, set(self.unread))

    def _replaced(self) -> list[tuple[str, Any, Any]]:
        now = self.attributes.copy()
        every = [(x, self.values.get(x, ABSENT), now.get(x, ABSENT)) for x in self.values | now]
        return [
            (name, old, new) for name, old, new in every if old is not new and self.matters(name)
        ]

    def _put(self, name: str, value: Any) -> None:
        if value is ABSENT:
            del self.attributes[name]
        else:
            self.attributes[name] = value

    def _restore_order(self) -> None:
        """The order of attributes matters only in a Module."""


class ModuleNamespace(Namespace):
    """The attributes of an nn.Module, in which `parameters()` finds members that nobody names.

    `training` is the Module's mode. It makes no difference whether that is its own or its class's.
    """

    def __init__(
        self,
        attributes: dict[str, Any],
        named: dict[str, Place | None],
        route: Route,
        default_mode: Any,
    ) -> None:
        super().__init__(attributes, named, route)
        self.training = attributes.get("training", default_mode)
        self.unread = [name for name in self.unread if name != "training"]
        declared = attributes.get("_declared", ())
        self.implied = {x for x, value in attributes.items() if x in declared or _is_member(value)}

    def matters(self, name: str) -> bool:
        if super().matters(name):
            return True
        # add_module and register_buffer take the name as a string.
        declared = self.attributes.get("_declared", ())
        return name not in self.unread and (
            name in declared or _is_member(self.attributes.get(name))
        )

    def guard(self, guards: Guards) -> None:
        super().guard(guards)
        for name in self.unread:
            if isinstance(self.values[name], COLLECTIONS):
                _guard_plain_data(guards, self.attributes, name, self.values[name])

    def _restore_order(self) -> None:
        if list(self.attributes) != list(self.values):
            for name in self.values:
                if name in self.attributes:
                    self.attributes[name] = self.attributes.pop(name)


class ClassNamespace(Namespace):
    """The attributes of a user's class. `heirs` are the classes that it was reached from."""

    def __init__(self, cls: type, named: dict[str, Place | None], route: Route) -> None:
        (attributes,) = gc.get_referents(vars(cls))  # the dict behind the read-only view
        super().__init__(attributes, named, route)
        self.cls = cls
        self.heirs: list[type] = []
        self.implied = {
            name
            for name, value in attributes.items()
            if trust.is_special(name) and name not in _IDLE
            if callable(value) or hasattr(type(value), "__get__")
        }

    def inherited_by(self, heir: type, implied: Set[str]) -> None:
        """Note one more class that has these attributes, and the names that its bases use."""
        self.heirs.append(heir)
        self.implied = self.implied | implied
        self.unread = [
            name
            for name, value in self.values.items()
            if name in self.unread or type(value) is classmethod  # it has a new class to be given
        ]

    def _put(self, name: str, value: Any) -> None:
        if value is ABSENT:
            type.__delattr__(self.cls, name)
        else:
            type.__setattr__(self.cls, name, value)


def _is_member(value: Any) -> bool:
    if issubclass(type(value), COLLECTIONS):
        return holds_members(value, glance=True)
    return role_of(value) is not None


def _guard_plain_data(guards: Guards, attributes: dict[str, Any], name: str, value: Any) -> None:
    """A list that the call does not name may change freely, but not gain a layer."""

    def is_plain() -> bool:
        return not _is_member(attributes[name])

    if type(value) in (list, tuple) and len(value) <= _SHORT and all(map(trust.constant, value)):
        with guards.excused_by(is_plain):
            guards.key(attributes, name, value)
            if type(value) is list:
                guards.elements(value, list(value))
    else:
        guards.result(is_plain)
