"""Whether a call's arguments are like those of the survey, which the guards know nothing of."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tinygrad_bp.compiler.guards import World
from tinygrad_bp.compiler.guards.arguments import has_attributes
from tinygrad_bp.compiler.guards.readings import differ
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.views import current_node


class Pattern:
    """The arguments and all that is in their containers make one flat sequence of `parts`.

    own      for each tensor or array that is new in every call, by its place, which part it is
    floats   the parts that are live numbers
    state    the call's other tensors
    plain    all the arguments are positional, and are Tensors with no graph
    """

    def __init__(self, world: World) -> None:
        arguments = world.arguments
        tops = [path[0] for path, _, _ in arguments if len(path) == 1]
        self._names = [top for top in tops if isinstance(top, str)]
        self._count = len(tops) - len(self._names)

        self.floats: list[int] = []
        self._classes: list[tuple[int, type]] = []  # of all that are not tensors
        self._tensors: list[tuple[int, Any, Any]] = []
        self._constants: list[tuple[int, Any]] = []
        self._contents: dict[int, Any] = {}
        self._twins: list[tuple[int, int]] = []
        first: dict[int, int] = {}
        for at, (_, kind, value) in enumerate(arguments):
            if kind == "container" or (kind == "object" and type(value) in (list, dict)):
                self._contents[at] = _outline(value)
            if kind in ("constant", "object"):
                self._constants.append((at, value))
            elif kind == "container":
                continue
            elif kind != "float" and first.setdefault(id(value), at) != at:
                self._twins.append((at, first[id(value)]))
            elif kind == "tensor":
                self._tensors.append((at, type(value), _role(value)))
            else:
                self._classes.append((at, type(value)))
                if kind == "float":
                    self.floats.append(at)
        # An attribute that these lack could matter later only to getattr or hasattr.
        self._bare = [at for at, _, _ in self._tensors] if world.probes else []
        self._only_tensors = len(self._tensors) == len(arguments) and not self._bare
        self._flat = not (self._contents or self._names)

        things = [*world.tensors, *world.arrays]
        self.own = {place: first[id(x)] for place, x in enumerate(things) if id(x) in first}
        self.state = {tensor for tensor in world.tensors if id(tensor) not in first}
        plain = all(kind is Tensor and role is None for _, kind, role in self._tensors)
        self.plain = plain and self._flat and self._only_tensors

    def parts(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Sequence[Any] | None:
        """The parts, if these are of the same kinds. Layouts are left to the native test."""
        if len(args) != self._count:
            return None
        parts = args if self._flat and not kwargs else self._flattened(args, kwargs)
        if parts is None:
            return None
        seen = set()
        for at, kind, role in self._tensors:
            tensor = parts[at]
            if type(tensor) is not kind or tensor in seen or tensor in self.state:
                return None
            if (role or tensor._node or tensor._version.rerouted_at) and _role(tensor) != role:
                return None
            seen.add(tensor)
        return parts if self._only_tensors or self._rest_fits(parts) else None

    def _rest_fits(self, parts: Sequence[Any]) -> bool:
        for at, kind in self._classes:
            if type(parts[at]) is not kind:
                return False
        for at, value in self._constants:
            if parts[at] is not value and differ(value, parts[at]):
                return False
        for at in self._bare:
            if has_attributes(parts[at]):
                return False
        return not self._twins or all(parts[at] is parts[first] for at, first in self._twins)

    def _flattened(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any] | None:
        if list(kwargs) != self._names:
            return None
        parts = [*args, *kwargs.values()]
        for at, outline in self._contents.items():  # level by level, as the survey lists them
            container = parts[at]
            if _outline(container) != outline:
                return None
            parts += container.values() if type(container) is dict else container
        return parts


def _outline(container: Any) -> tuple[type, Any]:
    """A container's class, and its keys or its length."""
    if type(container) is dict:
        return dict, list(map(repr, container))
    return type(container), len(container) if isinstance(container, tuple | list) else None


def _role(tensor: Tensor) -> tuple[Any, ...] | None:
    """A tensor's place in the graph, as far as a trace can depend on it."""
    node = current_node(tensor)
    return None if node is None else (node.op is None, node.retains_grad, *node.hooks)
