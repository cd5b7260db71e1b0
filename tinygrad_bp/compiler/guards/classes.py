"""What the walk needs to know of a class."""

from __future__ import annotations

import collections
import dataclasses
import enum
import functools
import types
from typing import Any

from tinygrad_bp.compiler.guards import trust
from tinygrad_bp.compiler.guards.bytecode import OPERATOR_METHODS
from tinygrad_bp.compiler.guards.readings import ABSENT, identical
from tinygrad_bp.nn.module import Module
from tinygrad_bp.value import Tensor

# The attributes by which the library calls into a Module, an Optimizer or a Function.
_ENTRIES = (
    *("__call__", "forward", "training", "_hooks"),
    *("step", "update", "descent", "averages", "setup_context"),
)

# What Python and our own functions ask of any object that they are handed.
_DUCK_TYPED = frozenset(("keys", "items", "_missing_", "item", "dtype", "shape"))

UNREAD = {"_plans", "defaults", "__objclass__"}
"""Attributes of our optimizers, and of enums, that a traced step reads only if it names them."""

_FIELD = type(collections.namedtuple("Point", "x").x)  # type: ignore[attr-defined]
_GENERATORS = ("enum", "collections", "dataclasses", "reprlib")
_OURS: dict[int, Any] = {}  # by id; it keeps them alive
_LIBRARY_ATTRIBUTES: dict[type, tuple[list[Any], set[str], list[str]]] = {}


class Facts:
    """Who wrote each of a class's bases, and which attributes are used without being named."""

    def __init__(self, cls: type) -> None:
        bases = [base for base in cls.__mro__ if base not in trust.BASES]
        ours = [base for base in bases if trust.is_ours(trust.home(base))]
        self.written_by_user = [x for x in bases if x not in ours and not trust.constant(x)]
        self.is_known = (
            type(cls) in trust.METACLASSES
            and all(map(trust.only_computes, ours))
            and all(map(_is_plain_python, self.written_by_user))
            and all(issubclass(x, BaseException) for x in bases if trust.constant(x))
        )
        self.library_bases = [
            base for base in ours if not any(base in other.__mro__[1:] for other in ours)
        ]
        self.implied = _DUCK_TYPED.union(*map(_names_used_by, ours))
        # Only of Module do we know that it reads no attribute by a computed name.
        self.reads_everything = issubclass(cls, enum.Enum) or any(
            base not in Module.__mro__ for base in ours
        )
        self.is_record = dataclasses.is_dataclass(cls) or issubclass(cls, trust.RECORDS)
        self.slots = [
            name
            for base in self.written_by_user
            for name, value in vars(base).items()
            if type(value) is types.MemberDescriptorType
        ]


def facts(cls: type) -> Facts:
    """The facts of a class. Those of our own are found once; a user's may be collected."""
    return _our_facts(cls) if trust.is_ours(trust.home(cls)) else Facts(cls)


_our_facts = functools.cache(Facts)


def _is_plain_python(cls: type) -> bool:
    """Whether a class statement made it, so that its instances hide no state in C."""
    heap_type, immutable = 1 << 9, 1 << 8
    native = (types.WrapperDescriptorType, types.MethodDescriptorType, types.BuiltinMethodType)
    return (
        cls.__flags__ & (heap_type | immutable) == heap_type
        and not trust.is_foreign(trust.home(cls))
        and not any(
            type(value) in native and cls in (getattr(value, "__objclass__", None), _owner(value))
            for value in vars(cls).values()
        )
    )


def _owner(method: Any) -> Any:
    return getattr(method, "__self__", None)


@functools.cache
def _names_used_by(cls: type) -> frozenset[str]:
    """The attributes that the methods of one of our classes name."""
    names = {*_ENTRIES, "backward", "weight", "bias"}  # a layer may read these two of another
    methods = [value for name, value in vars(cls).items() if name != "__init__"]
    codes = [function.__code__ for method in methods for function in _functions_in(method)]
    for code in codes:
        names.update(code.co_names)
        codes += [inner for inner in code.co_consts if type(inner) is types.CodeType]
    return frozenset(name for name in names - UNREAD if not trust.is_special(name))


def _functions_in(attribute: Any) -> list[Any]:
    if type(attribute) is property:
        return [x for x in (attribute.fget, attribute.fset) if type(x) is types.FunctionType]
    if type(attribute) in (staticmethod, classmethod):
        attribute = attribute.__func__
    return [attribute] if type(attribute) is types.FunctionType else []


def lookup(cls: type, name: str) -> Any:
    """What a class, or else the first of its bases, keeps under a name."""
    for base in cls.__mro__:
        if name in base.__dict__:
            return base.__dict__[name]
    return ABSENT


def library_attributes(cls: type) -> tuple[set[str], list[str]]:
    """The names that one of our classes has, and those to follow even if no code mentions them.

    The latter are its entries, and the methods that a user has patched.
    """
    values = [value for base in cls.__mro__[:-1] for value in base.__dict__.values()]
    known = _LIBRARY_ATTRIBUTES.get(cls)
    if known is None or not identical(known[0], values):
        names = {name for base in cls.__mro__[:-1] for name in vars(base)}
        patched = [name for name in sorted(names) if _is_patch(lookup(cls, name))]
        entries = [] if issubclass(cls, Tensor) else [name for name in _ENTRIES if name in names]
        names = {name for name in names if name in OPERATOR_METHODS or not trust.is_special(name)}
        known = _LIBRARY_ATTRIBUTES[cls] = values, names, entries + patched
    return known[1:]


def _is_patch(attribute: Any) -> bool:
    if is_boilerplate(attribute):
        return False
    homes = [trust.home(_unwrapped(function)) for function in _functions_in(attribute)]
    return not all(trust.is_ours(home) or trust.is_foreign(home) for home in homes)


def _unwrapped(function: Any) -> Any:
    """The function inside our own decorators."""
    inner = getattr(function, "__wrapped__", None)
    is_decorated = type(inner) is types.FunctionType and trust.is_ours(trust.home(function))
    return _unwrapped(inner) if is_decorated else function


def is_as_we_wrote_it(attribute: Any) -> bool:
    """Whether an attribute of one of our classes is a method that needs no looking into."""
    if id(attribute) not in _OURS:
        functions = [_unwrapped(function) for function in _functions_in(attribute)]
        plain = all(x.__code__.co_freevars in ((), ("__class__",)) for x in functions)
        if not (functions and plain and all(map(trust.only_computes, functions))):
            return False
        _OURS[id(attribute)] = attribute
    return True


def is_boilerplate(attribute: Any) -> bool:
    """Whether Python wrote this attribute, for slots, an enum, a namedtuple or a dataclass."""
    if type(attribute) in (types.MemberDescriptorType, _FIELD):
        return True
    if type(attribute) in (types.WrapperDescriptorType, types.MethodDescriptorType):
        return attribute.__objclass__ in (int, str, *trust.CONTAINERS)
    functions = _functions_in(attribute)
    return bool(functions) and all(map(_is_generated, functions))


def _is_generated(function: Any) -> bool:
    code, home = function.__code__, trust.home(function)
    if code.co_qualname.startswith("__create_fn__"):
        return bool(code.co_name != "__init__")  # that one may call the user's code
    return home in _GENERATORS or home.startswith("namedtuple_")
