"""The walk over all that a call can reach. It writes the signature as it goes."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from tinygrad_bp.compiler.guards import trust
from tinygrad_bp.compiler.guards.bytecode import Place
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


def refuse(route: Route, reason: str) -> NoReturn:
    """Give up, because of the thing at the end of `route`."""
    raise Untraceable(f"{spell(route)} {reason}", route[2])


class Walk:
    """A breadth-first walk. It knows data; subclasses know code and objects."""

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
        if issubclass(cls, Tensor):
            return self.tensor
        if cls in trust.CONTAINERS:
            return self.container
        return self.raw_array if cls is np.ndarray else self.other

    def other(self, value: Any, route: Route) -> None:
        """Look into anything that is not plain data."""
        raise NotImplementedError

    def attributes_of(self, value: Any, route: Route) -> None:
        """Follow the attributes that a user has hung on a tensor or a function."""
        raise NotImplementedError

    def inherit(self, cls: type, route: Route) -> None:
        """Follow what an instance gets from its class."""
        raise NotImplementedError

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
