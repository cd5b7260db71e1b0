"""The arguments of a call, which unlike the state are new objects each time."""

from collections import deque
from typing import Any, Literal, NamedTuple

import numpy as np

from tinygrad_bp.compiler.guards import trust
from tinygrad_bp.compiler.guards.layouts import layout
from tinygrad_bp.compiler.guards.readings import Elements, Items, Reading, Route
from tinygrad_bp.compiler.guards.walk import Walk, refuse
from tinygrad_bp.value import Tensor

DEEPEST = 32
FLOATS = (float, np.float64)  # the classes of arguments that can be read afresh on each call

Kind = Literal["tensor", "array", "float", "constant", "container", "object"]


class Argument(NamedTuple):
    """An argument or a part of one, and what a later call must pass for the guards to suffice.

    tensor     a tensor like this one, without hooks or attributes, and with the same aliases
    array      likewise, an ndarray
    float      any float of the same class
    constant   a value of the same class that is equal to the bit
    container  a tuple, list or dict of the same class, with the same length or keys
    object     this very object: a Module, say, or a tensor that the function also reaches otherwise
    """

    path: tuple[Any, ...]  # a position or keyword, and then an index or key for each container
    kind: Kind
    value: Any


def has_attributes(tensor: Tensor) -> bool:
    """Whether a user has hung anything on a tensor."""
    return any(name != "_idle_leaf" for name in vars(tensor))


class Arguments:
    """Takes the arguments apart, and hands the walk whatever in them is not plain data."""

    def __init__(self, walk: Walk, live_floats: bool) -> None:
        self.walk, self.live_floats = walk, live_floats
        self.found: list[Argument] = []
        self.arrays: list[Any] = []  # with repeats
        self.readings: list[Reading] = []  # to notice changes by, but not to guard
        self.objects: list[tuple[Any, Route]] = []

    def take(self, args: tuple[Any, ...], kwargs: dict[str, Any], place: Any) -> None:
        """Go through them, level by level."""
        self.walk.tokens.append((len(args), *kwargs))
        queue: deque[tuple[tuple[Any, ...], Any, Route]] = deque()
        queue += [((at,), arg, ((None, "args", None), (at,), place)) for at, arg in enumerate(args)]
        queue += [((name,), arg, (None, name, place)) for name, arg in kwargs.items()]
        while queue:
            path, value, route = queue.popleft()
            if len(path) > DEEPEST:
                refuse(route, f"is nested more than {DEEPEST} deep")
            kind = self._kind(value, route)
            self.found.append(Argument(path, kind, value))
            if kind == "container":
                parts = self._parts(value, route)
                queue += [((*path, key), part, (route, (key,), place)) for key, part in parts]
        # Only now, so that the arguments' own tensors come first.
        for value, route in self.objects:
            self.walk.reach(value, route)

    def settled(self) -> list[Argument]:
        """The arguments after the walk, which may have met some of them in the state as well."""
        in_state = self.walk.numbers_of
        return [
            argument._replace(kind="object")
            if id(argument.value) in in_state and not issubclass(type(argument.value), tuple)
            else argument
            for argument in self.found
        ]

    def _kind(self, value: Any, route: Route) -> Kind:
        cls, tokens = type(value), self.walk.tokens
        if issubclass(cls, Tensor):
            self.walk.tensor(value, route, is_argument=True)
            node = value._node or value._idle_leaf
            if (node and node.hooks) or has_attributes(value):
                self.objects.append((value, route))  # more than data
            return "tensor"
        if cls is np.ndarray and value.dtype.kind in "biuf" and value.dtype != np.float16:
            self.arrays.append(value)
            tokens.append(("an array", layout(value)))
            return "array"
        if cls in FLOATS and self.live_floats:
            tokens.append(("live", cls))
            return "float"
        if cls in (tuple, list) or (cls is dict and all(map(trust.constant, value))):
            return "container"
        if issubclass(cls, tuple) and hasattr(cls, "_fields") and not hasattr(value, "__dict__"):
            self.objects.append((cls, route))
            return "container"
        if (token := trust.constant(value)) is not None:
            tokens.append(token)
            return "constant"
        tokens.append("an object")
        self.objects.append((value, route))
        return "object"

    def _parts(self, value: Any, route: Route) -> list[tuple[Any, Any]]:
        self.walk.count(len(value), route)
        if type(value) is dict:
            self.readings.append(Items(value, route))
            self.walk.tokens.append((dict, *map(trust.constant, value)))
            return list(value.items())
        if type(value) is list:
            self.readings.append(Elements(value, list, route))
        self.walk.tokens.append((trust.identity(type(value)), len(value)))
        return list(enumerate(value))
