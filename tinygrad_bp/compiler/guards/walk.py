"""The walk over all that a call can reach. It writes the signature as it goes."""

from __future__ import annotations

import functools
import types
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from tinygrad_bp.compiler.guards import trust
from tinygrad_bp.compiler.guards.bytecode import LITERAL_CALL, Place, mentions
from tinygrad_bp.compiler.guards.layouts import layout
from tinygrad_bp.compiler.guards.readings import (
    ABSENT,
    Attribute,
    Contents,
    Elements,
    Items,
    Reading,
    Route,
    Variable,
    spell,
)
from tinygrad_bp.compiler.refusal import Untraceable
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.views import current_node

LONGEST = 10_000  # items in one container
MOST = 100_000  # items in all
LARGEST_ARRAY = 1 << 18  # bytes of a raw array, which is compared on each call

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


def refuse(route: Route, reason: str) -> NoReturn:
    """Give up, because of the thing at the end of `route`."""
    raise Untraceable(f"{spell(route)} {reason}", route[2])


class Walk:
    """A breadth-first walk. A subclass knows the way through objects that have attributes."""

    def __init__(self) -> None:
        self.tokens: list[object] = []  # the signature
        self.readings: list[Reading] = []
        self.tests: list[tuple[Any, ...]] = []  # more guards: a method's name, and its arguments
        self.names: dict[str, Place | None] = {}  # the attributes that reachable code mentions
        self.writes: dict[str, Place] = {}
        self.tensors: list[Tensor] = []
        self.raw_arrays: list[Contents] = []
        self.dicts: list[dict[Any, Any]] = []  # plain ones, and the attributes of instances
        self.probes = False  # some code calls getattr or hasattr
        self.numbers: list[tuple[dict[str, Any], Any]] = []
        self.live_classes: dict[int, tuple[type, ...]] = {}  # for each group of an optimizer
        self.numbers_of: dict[int, int] = {}  # each object's number, by its id
        self._tensor_numbers: dict[int, int] = {}
        self._variables: dict[tuple[int, str], Variable] = {}
        self._queue: list[tuple[Any, Route]] = []  # it also keeps the ids above from being reused
        self._done = self._size = 0

    def reach(self, value: Any, route: Route) -> None:
        """Put a value in the signature: a constant as it is, and an object by its number."""
        token = "absent" if value is ABSENT else trust.constant(value)
        if token is None:
            token = self.numbers_of.get(id(value))
            if token is None:
                token = self.numbers_of[id(value)] = len(self._queue)
                self._queue.append((value, route))
        self.tokens.append(token)

    def drain(self) -> None:
        """Look into each object that has been reached, and into all that it leads to."""
        while self._done < len(self._queue):
            value, route = self._queue[self._done]
            self._done += 1
            self.count(1, route)
            self._visitor(type(value))(value, route)

    def count(self, items: int, route: Route) -> None:
        """Refuse a state that is too large to test on each call."""
        self._size += items
        if items > LONGEST:
            refuse(route, f"has over {LONGEST:,} items. Keep data in a tensor")
        if self._size > MOST:
            refuse(route, f"is among over {MOST:,} things in reach. Keep data in a tensor")

    def _visitor(self, cls: type) -> Callable[[Any, Route], None]:
        if cls is types.FunctionType:
            return self.function
        if issubclass(cls, Tensor):
            return self.tensor
        if cls in trust.CONTAINERS:
            return self.container
        if cls in _PARTS:
            return self.wrapper
        if cls is np.ndarray:
            return self.raw_array
        if cls in (types.BuiltinMethodType, types.MethodDescriptorType):
            return self.builtin_method
        return self.other

    def other(self, value: Any, route: Route) -> None:
        """Look into an instance, a class or a module."""
        raise NotImplementedError

    def attributes_of(self, value: Any, route: Route) -> None:
        """Follow the attributes that a user has hung on a tensor or a function."""
        raise NotImplementedError

    def inherit(self, cls: type, route: Route) -> None:
        """Follow what an instance gets from its class."""
        raise NotImplementedError

    # Data

    def container(self, value: Any, route: Route) -> None:
        """Follow all the items of one of Python's containers."""
        base: Any = next(cls for cls in type(value).__mro__ if cls in trust.CONTAINERS)
        self.count(size := base.__len__(value), route)
        self.tokens.append((base, size, value.maxlen if base is deque else None))
        if issubclass(base, dict):
            self._items(value, route)
            if base is defaultdict:
                self.attribute(value, "default_factory", route)
            return
        if base is not tuple and base is not frozenset:
            self.readings.append(Elements(value, base, route))
        for position, element in enumerate(base.__iter__(value)):
            self.reach(element, (route, (position,), route[2]))

    def _items(self, mapping: dict[Any, Any], route: Route) -> None:
        self.readings.append(reading := Items(mapping, route))
        if type(mapping) is dict:
            self.dicts.append(mapping)
        is_group = "params" in reading.items and "lr" in reading.items  # even before its optimizer
        live = self.live_classes.get(id(mapping), (float,) if is_group else ())
        for key, value in reading.items.items():
            item = (route, (key,), route[2])
            self.reach(key, item)
            if type(value) in live:
                self.numbers.append((mapping, key))
                self.tokens.append(("live", type(value)))
            elif live and type(value) is tuple and value and all(type(x) in live for x in value):
                self.numbers += [(mapping, (key, at)) for at in range(len(value))]
                self.tokens.append(("live", tuple(map(type, value))))
            else:
                self.reach(value, item)
                continue
            reading.live.append(key)

    def raw_array(self, array: Any, route: Route) -> None:
        """An ndarray in the state becomes a constant in the program, so it counts by content."""
        if array.dtype.kind not in "biuf":
            refuse(route, f"is an array of {array.dtype}, not of real numbers")
        if array.nbytes > LARGEST_ARRAY:
            limit = f"{LARGEST_ARRAY >> 10} KiB"
            refuse(route, f"is a NumPy array of over {limit}. Make it a tensor, or an argument")
        self.readings.append(reading := Contents(array, route))
        self.raw_arrays.append(reading)
        self.tokens.append(reading.contents)

    def tensor(self, tensor: Tensor, route: Route, is_argument: bool = False) -> None:
        """Note all of a tensor but its numbers and its gradient."""
        number = self._tensor_numbers.setdefault(id(tensor), len(self.tensors))
        if number == len(self.tensors):
            self.tensors.append(tensor)
        array, node, view = tensor._array, current_node(tensor), tensor._view
        if array.dtype == np.float16:
            refuse(route, "is a float16 tensor. Use float32")
        role = node and (node.op is None, node.retains_grad)
        hooked = node or tensor._idle_leaf  # the call may unfreeze it
        hooks = hooked.hooks if hooked else ()
        self.tokens.append((number, layout(array), view is None, role, len(hooks)))
        self.inherit(type(tensor), route)
        if is_argument:
            return
        self.attributes_of(tensor, route)
        if hooks:
            self.reach(hooks, (route, "hooks", route[2]))
        self.tests.append(("instance", tensor, type(tensor)))
        watched: list[tuple[Any, ...]] = [(tensor, "_array", array), (tensor, "_node", node)]
        watched += [(tensor, "_view", view), (tensor, "_version", tensor._version)]
        if hooked:
            watched += [(hooked, "hooks", hooks), (hooked, "retains_grad", hooked.retains_grad)]
        if view:  # a write to its source may give it a new node
            watched.append((tensor._version, "rerouted_at", tensor._version.rerouted_at))
        self.tests += [("attribute", *test) for test in watched]

    # Code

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

    def variable(self, owner: Any, name: str, route: Route) -> Any:
        """Read a global, or else an attribute that is in no dict."""
        reading = self._variables.get((id(owner), name))
        if reading is None:
            reading = (Variable if type(owner) is dict else Attribute)(owner, name, route)
            self._variables[id(owner), name] = reading
            self.readings.append(reading)
        return reading.value

    def attribute(self, owner: Any, name: str, route: Route) -> None:
        """Read as `variable` does, and follow the value."""
        self.reach(self.variable(owner, name, route), route)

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
