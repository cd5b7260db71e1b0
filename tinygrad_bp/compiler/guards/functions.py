"""The walk's way through functions: to all that their code names."""

import functools
import types
from typing import Any

from tinygrad_bp.compiler.guards import trust
from tinygrad_bp.compiler.guards.bytecode import LITERAL_CALL, mentions
from tinygrad_bp.compiler.guards.readings import ABSENT, Route
from tinygrad_bp.compiler.guards.walk import Walk, refuse
from tinygrad_bp.compiler.refusal import Untraceable

UNKNOWN = "is not known to do the same on every call"

# Objects that do nothing but call their parts.
_PARTS: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__func__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
    functools.cached_property: ("func",),
    property: ("fget", "fset", "fdel"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
}
_DECORATORS = ("contextlib", "numpy._core._ufunc_config")  # contextmanager and errstate


class FunctionWalk(Walk):
    """The walk through data and code."""

    def other(self, value: Any, route: Route) -> None:
        cls = type(value)
        if cls is types.FunctionType:
            self.function(value, route)
        elif cls in _PARTS:
            self.wrapper(value, route)
        elif cls in (types.BuiltinMethodType, types.MethodDescriptorType):
            self.builtin_method(value, route)
        else:
            self.with_attributes(value, route)

    def with_attributes(self, value: Any, route: Route) -> None:
        """Look into an instance, a class or a module."""
        raise NotImplementedError

    def function(self, function: Any, route: Route) -> None:
        """Follow all that a function's code names. Our own needs that only for its closure."""
        home, code = trust.home(function), function.__code__
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        if trust.is_ours(home):
            if not trust.only_computes(function):
                refuse(route, "does more than compute with tensors. Call it outside")
            if _wraps_only_ours(function):
                self.tokens.append(trust.identity(function))
                return
            self.tokens.append(code)
            self.attributes_of(function, route)
            for cell in cells.values():
                self.attribute(cell, "cell_contents", route)
        elif home in _DECORATORS and "func" in cells:
            self.tokens.append(code)
            self.attributes_of(function, route)
            self.attribute(cells["func"], "cell_contents", route)
        elif trust.is_foreign(home):
            refuse(route, UNKNOWN)
        else:
            self._users_function(function, cells, route)

    def _users_function(self, function: Any, cells: dict[str, Any], route: Route) -> None:
        code = function.__code__
        found = mentions(code)
        # The user can do nothing about a line in an installed package, or in generated code.
        generated = code.co_qualname.startswith("__create_fn__")
        blamed = route[2] if generated or "site-packages" in code.co_filename else None
        if found.refusals and not generated:
            reason, place = found.refusals[0]
            raise Untraceable(reason, blamed or place)
        self.tokens.append(code)
        self.tests.append(("attribute", function, "__code__", code))
        own = (None, code.co_name, blamed or (code.co_filename, code.co_firstlineno))
        self.attribute(function, "__defaults__", (own, "__defaults__", own[2]))
        self.attribute(function, "__kwdefaults__", (own, "__kwdefaults__", own[2]))
        self.attributes_of(function, own)
        self.writes = found.writes | self.writes
        for name, place in found.attributes.items():
            self.names.setdefault(name, blamed or place)

        for (is_global, name, attributes), place in found.variables.items():
            route = (None, name, blamed or place)
            if name == "__class__" and "super" in code.co_names:
                continue  # the walk comes to that class from the instance
            if is_global:
                value = self.variable(function.__globals__, name, route)
                if value is ABSENT:
                    value = self.variable(function.__builtins__, name, route)
            else:
                value = self.variable(cells[name], "cell_contents", route)
            self._dotted(value, attributes, route)

    def _dotted(self, value: Any, attributes: tuple[str, ...], route: Route) -> None:
        """Follow np.linalg.norm to the function, without reaching the modules on the way."""
        if value is getattr or value is hasattr:
            if attributes != LITERAL_CALL:
                refuse(route, "is given a computed name. Keep the parts in a list or a dict")
            self.tokens.append(value)
            self.probes = True
            return
        for name in attributes:
            if type(value) is not types.ModuleType:
                break
            module, route = value, (route, name, route[2])
            is_ours = trust.is_ours(module.__name__)
            if is_ours:
                getattr(module, name, None)  # it may load on first use
            value = self.variable(vars(module), name, route)
            if value is ABSENT and "__getattr__" in vars(module):
                if not is_ours:
                    refuse(route, UNKNOWN)
                break
        self.reach(value, route)

    def wrapper(self, value: Any, route: Route) -> None:
        """Follow the parts of a bound method, a partial, a property or the like."""
        self.tokens.append(type(value))
        if type(value) is functools.partial:
            self.attributes_of(value, route)
        for name in _PARTS[type(value)]:
            self.reach(getattr(value, name), (None, "self", route[2]) if "self" in name else route)

    def builtin_method(self, method: Any, route: Route) -> None:
        """Allow a container's method that is kept in a variable, such as `losses.append`."""
        owner = getattr(method, "__self__", None)
        cls = getattr(method, "__objclass__", type(owner))
        if cls not in trust.CONTAINERS:
            refuse(route, UNKNOWN)
        self.tokens.append((cls, method.__name__))
        self.reach(owner, route)


def _wraps_only_ours(function: Any) -> bool:
    """Whether one of our functions is the library's through and through, with no user's inside."""
    while hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    return (
        type(function) is types.FunctionType
        and trust.is_ours(trust.home(function))
        and trust.only_computes(function)
        and function.__code__.co_freevars in ((), ("__class__",))
    )
