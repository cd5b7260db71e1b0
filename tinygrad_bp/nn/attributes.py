"""What each attribute of a module is: a parameter, a buffer, a submodule or plain data.

Members are ordinary instance attributes, so reading `self.weight` costs nothing extra. A value's
type tells its role; only the roles that a value cannot show are written down.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any, Literal

from tinygrad_bp.nn.parameter import Parameter
from tinygrad_bp.value import Scalar, Tensor
from tinygrad_bp.value.missing import refuse_pytorch

Role = Literal["parameter", "module", "buffer", "transient buffer", "collection"]

COLLECTIONS = (list, tuple, dict)

# A history of losses or a data set kept on a module must not slow every `zero_grad()`. So once
# plain data is this long, it is mostly looked at only at its ends.
_LONG = 1000
_END = 8

# The types of a layer's settings, which need no closer look.
SETTINGS = frozenset((bool, int, float, str, type(None)))


class Attributes:
    """The part of `Module` that guards assignment."""

    # Replaced rather than edited, so that it needs no `__init__` and copies never share it.
    _declared: Mapping[str, Role] = {}

    def __setattr__(self, name: str, value: Any) -> None:
        old = vars(self).get(name)
        if type(value) in SETTINGS and type(old) in SETTINGS and name not in self._declared:
            super().__setattr__(name, value)
            return
        was, role = self._role_at(name), role_of(value)
        if role is None:
            _refuse_foreign_members(value)
        if was in ("buffer", "transient buffer") and role is None:
            self._require(value, Tensor, "buffer", name)
            role = was
        elif was in ("parameter", "module") and not isinstance(old, Scalar):
            if not isinstance(value, Parameter):
                self._require(value, Parameter if was == "parameter" else Attributes, was, name)
            role = role or was
        elif isinstance(value, COLLECTIONS):
            # `self.history += [loss]` assigns the same list again: it has been searched already.
            role = was if value is old else "collection" if holds_members(value) else None
        self._store(name, value, role)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._declare(name, None)

    def _role_at(self, name: str) -> Role | None:
        return self._declared.get(name) or role_of(vars(self).get(name))

    def _require(self, value: object, kind: type, role: str, name: str) -> None:
        """Refuse a value that would silently drop a member out of training or saving."""
        if value is None or isinstance(value, kind):
            return
        refuse_pytorch(value)
        fixes = {
            "parameter": f"Assign nn.Parameter(...), or keep the parameter and change its numbers: "
            f"`with no_grad(): module.{name}.copy_(...)`.",
            "buffer": "Assign a Tensor or None.",
            "module": "Assign an nn.Module or None.",
        }
        raise TypeError(
            f"{type(self).__name__}: cannot assign {type(value).__name__} as {role} '{name}'. "
            + fixes[role]
        )

    def _register(self, name: str, value: object, kind: type, role: Role) -> None:
        """Store a member under a name that came as a string, and so may be anything."""
        owner = type(self).__name__
        if not isinstance(name, str):
            raise TypeError(f"{owner}: a {role}'s name must be a string, but got {name!r}.")
        if not name or "." in name:
            raise KeyError(f"{owner}: a {role}'s name cannot be empty or contain a dot: {name!r}")
        was, becomes = (
            each.removeprefix("transient ") for each in (self._role_at(name) or "", role)
        )
        if hasattr(self, name) and was != becomes:
            raise KeyError(f"{owner}: attribute '{name}' already exists; choose another name.")
        self._require(value, kind, becomes, name)
        self._store(name, value, role)

    def _store(self, name: str, value: object, role: Role | None) -> None:
        if role and role != self._role_at(name):
            vars(self).pop(name, None)  # members are listed in the order that they became members
        super().__setattr__(name, value)
        self._declare(name, None if role == role_of(value) else role)

    def _declare(self, name: str, role: Role | None) -> None:
        if self._declared.get(name) != role:
            roles = {**self._declared, name: role}
            vars(self)["_declared"] = {key: kept for key, kept in roles.items() if kept}


def role_of(value: object) -> Role | None:
    """The role that a value shows by itself. A computed Scalar is a result, not a parameter."""
    if isinstance(value, Attributes):
        return "module"
    if isinstance(value, Parameter) or (isinstance(value, Scalar) and hasattr(value, "_by_hand")):
        return "parameter"
    return None


def members_in(
    collection: Any, name: str, above: tuple[int, ...] = ()
) -> Iterator[tuple[str, Any]]:
    """The modules and parameters in nested lists, tuples and dicts, named as in `layers.0`."""
    above = (*above, id(collection))
    for key, item in collection.items() if isinstance(collection, dict) else enumerate(collection):
        if role_of(item):
            yield f"{name}.{key}", item
        elif isinstance(item, COLLECTIONS) and id(item) not in above:
            yield from members_in(item, f"{name}.{key}", above)


def holds_members(collection: Collection[Any], glance: bool = False) -> bool:
    """Whether `members_in` would find anything. A glance sees only the ends of long collections."""
    return bool(search(collection, glance))


def search(collection: Collection[Any], glance: bool) -> bool | None:
    """As `holds_members`, but None if a glance found nothing and left some items unseen."""
    nothing: bool | None = False
    level, seen = [collection], {id(collection)}
    while level:
        if glance and sum(map(len, level)) > _LONG:
            items = [item for inner in _ends(level) for item in _ends(inner)]
            nothing = None
        else:
            items = list(chain.from_iterable(map(_values, level)))
        kinds = set(map(type, items))  # rules out plain data without a Python loop over it
        if kinds <= SETTINGS:
            break
        may_be_members = any(issubclass(kind, (Attributes, Parameter, Scalar)) for kind in kinds)
        if may_be_members and any(map(role_of, items)):
            return True
        if not any(issubclass(kind, COLLECTIONS) for kind in kinds):
            break
        nested = {id(item): item for item in items if isinstance(item, COLLECTIONS)}
        level = [inner for key, inner in nested.items() if key not in seen]
        seen.update(nested)
    return nothing


def _refuse_foreign_members(value: object) -> None:
    """PyTorch's layers and tensors would pass for plain data, and never be trained or saved."""
    for item in _ends(value) if isinstance(value, COLLECTIONS) else (value,):
        if hasattr(type(item), "requires_grad_"):
            refuse_pytorch(item)


def _values(collection: Any) -> Any:
    return collection.values() if isinstance(collection, dict) else collection


def _ends(collection: Any) -> Iterable[Any]:
    values = _values(collection)
    if len(values) <= 2 * _END:
        return list(values)
    return chain(islice(values, _END), islice(reversed(values), _END))
