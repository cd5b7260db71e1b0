"""Finding a model's members, and the one name that each has.

An attribute that holds a member names it, as in PyTorch. A member in a plain list, tuple or dict is
*loose*: it is named after its place there, but only if nothing else in the model has named it.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Literal

from tinygrad_bp.nn import parameter
from tinygrad_bp.nn.attributes import COLLECTIONS, SETTINGS, Role, members_in, role_of, search

if TYPE_CHECKING:
    from tinygrad_bp.nn.module import Module

Kind = Literal["parameter", "buffer", "module"]

# The ids of the modules above one whose own `train`, `parameters` or `__repr__` is being called.
# They are left out of its tree, so that a reference back to a parent cannot recurse for ever.
_above: ContextVar[tuple[int, ...]] = ContextVar("above", default=())


class Members:
    """What one module holds, by kind and then by name. An emptied slot holds None."""

    __slots__ = ("by_kind", "loose")

    def __init__(self, module: Module) -> None:
        self.by_kind: dict[Kind, dict[str, Any]] = {"parameter": {}, "buffer": {}, "module": {}}
        self.loose: dict[str, Any] = {}
        declared = module._declared
        unseen = []
        role: Role | None
        for name, value in vars(module).items():
            if name in declared:
                role = declared[name]
            elif type(value) in SETTINGS:
                continue
            elif not (role := role_of(value)) and isinstance(value, COLLECTIONS):
                found = search(value, glance=True)
                role = "collection" if found else None
                if found is None:
                    unseen.append(name)
            if role == "collection":
                self._add_loose(value, name)
            elif role:
                self.by_kind["buffer" if role == "transient buffer" else role][name] = value
        if unseen and vars(module).get("_searched_at") != parameter.made:
            self._search_long_data(module, unseen)

    def _search_long_data(self, module: Module, attributes: list[str]) -> None:
        """Read long collections right through: the first time, and after a Parameter is made."""
        vars(module)["_searched_at"] = parameter.made
        for name in attributes:
            if search(vars(module)[name], glance=False):
                module._declare(name, "collection")
                self._add_loose(vars(module)[name], name)

    def _add_loose(self, collection: object, attribute: str) -> None:
        for name, value in members_in(collection, attribute):
            if self.loose.setdefault(name, value) is not value:
                raise ValueError(
                    f"Two members of a module would both be named '{name}'. "
                    f"Give the dicts in '{attribute}' keys that differ as text and have no dots."
                )
            self.by_kind["module" if role_of(value) == "module" else "parameter"][name] = value


class Tree:
    """The members of a module and of everything below it, as they are now."""

    def __init__(self, root: Module) -> None:
        self.root = root
        self._members: dict[int, Members] = {}
        self._outside = _above.get()
        if self._look_into(root):
            self._named = self._held_by(root)
            self._name_loose(root, set())

    def members(self, module: Module, kind: Kind) -> dict[str, Any]:
        """The members of one kind that `module` itself names."""
        return self._members[id(module)].by_kind[kind]

    def children(self, module: Module) -> dict[str, Module]:
        """The submodules that `module` itself names, each once."""
        first: dict[int, tuple[str, Module]] = {}
        for name, child in self.members(module, "module").items():
            if id(child) in self._members:
                first.setdefault(id(child), (name, child))
        return dict(first.values())

    def walk(
        self, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module, tuple[int, ...]]]:
        """Each module's path, the module, and the ids of those above it. Parents come first."""
        seen: set[int] = set()
        stack: list[tuple[str, Module, tuple[int, ...]]] = [(prefix, self.root, ())]
        while stack:
            path, module, above = stack.pop()
            if id(module) in (seen if remove_duplicate else above):
                continue
            seen.add(id(module))
            yield path, module, above
            if children := self._members[id(module)].by_kind["module"]:
                above = (*above, id(module))
                for name, child in reversed(children.items()):
                    if id(child) in self._members:
                        stack.append((join(path, name), child, above))

    def _look_into(self, root: Module) -> bool:
        """Find the members of every module, and say whether any is loose."""
        any_loose, stack = False, [root]
        while stack:
            module = stack.pop()
            if id(module) not in self._members:
                members = self._members[id(module)] = Members(module)
                any_loose = any_loose or bool(members.loose)
                for child in members.by_kind["module"].values():
                    if child is not None and id(child) not in self._outside:
                        stack.append(child)
        return any_loose

    def _held_by(self, top: Module) -> set[int]:
        """The ids of `top` and of all that it reaches through attributes alone."""
        held, stack = {id(top)}, [top]
        while stack:
            members = self._members[id(stack.pop())]
            for kind, named in members.by_kind.items():
                for name, value in named.items():
                    if value is None or name in members.loose or id(value) in held:
                        continue
                    held.add(id(value))
                    if kind == "module" and id(value) not in self._outside:
                        stack.append(value)
        return held

    def _name_loose(self, module: Module, done: set[int]) -> None:
        """Keep the loose members that have no other name. Those further down choose first."""
        done.add(id(module))
        members = self._members[id(module)]
        submodules = members.by_kind["module"]
        for name, child in submodules.items():
            if name not in members.loose and id(child) in self._members and id(child) not in done:
                self._name_loose(child, done)

        # The largest go first, so that a block names its own layers.
        held = {
            name: self._held_by(child)
            for name, child in members.loose.items()
            if name in submodules and id(child) not in self._outside
        }
        for name in sorted(held, key=lambda name: -len(held[name])):
            child = submodules[name]
            if id(child) in self._named:
                del submodules[name]
            else:
                self._named |= held[name]
                self._name_loose(child, done)

        parameters = members.by_kind["parameter"]
        for name, value in members.loose.items():
            if id(value) in self._outside:
                del submodules[name]
            elif name in parameters:
                if id(value) in self._named:
                    del parameters[name]
                self._named.add(id(value))


@contextmanager
def below(above: tuple[int, ...]) -> Iterator[None]:
    """Call a submodule's own method, with the modules of these ids hidden from it."""
    token = _above.set(_above.get() + above)
    try:
        yield
    finally:
        _above.reset(token)


def is_above(module: object) -> bool:
    """Whether `below` is hiding this module."""
    return id(module) in _above.get()


def join(path: str, name: str) -> str:
    """The dotted name of a member of the module at `path`."""
    return f"{path}.{name}" if path else name
