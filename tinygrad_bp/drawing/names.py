"""What the user calls each value: a given name, a label, a parameter's path or a variable."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tinygrad_bp.engine import Dropped, Node, Version
from tinygrad_bp.nn.module import Module
from tinygrad_bp.value import Scalar, Tensor, Value
from tinygrad_bp.value.apply import PRIVATE
from tinygrad_bp.value.gradients import node_of

# A longer list is taken for data, and is not searched for Values.
LONGEST_LIST = 100


class Names:
    """Finds the name of a place in the graph, among those `given` and the variables in `scopes`."""

    def __init__(
        self, given: Mapping[str, Any] | None = None, scopes: Sequence[Mapping[str, Any]] = ()
    ) -> None:
        given = {} if given is None else given
        if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
            raise TypeError('names must map each name to its value, as in names={"w": w}')
        # Names with an underscore in front are passed over: notebooks keep old results in them.
        variables = [
            (name, thing)
            for scope in scopes
            for name, thing in scope.items()
            if isinstance(name, str) and not name.startswith("_")
        ]
        chosen, found = list(_held_in(given.items())), list(_held_in(variables))
        labelled = [
            (thing.label, thing) for _, thing in found if isinstance(thing, Value) and thing.label
        ]

        self._modules = [
            (name, thing)
            for name, thing in [*given.items(), *variables]
            if isinstance(thing, Module)
        ]
        self._given = {node_of(thing) for _, thing in chosen if _is_tracked(thing)}
        self._tracked: dict[Node, tuple[str, Value]] = {}
        self._constants: list[tuple[str, Any]] = []
        for name, thing in [*chosen, *labelled, *found]:
            if _is_tracked(thing):
                self._tracked.setdefault(node_of(thing), (name, thing))
            else:
                self._constants.append((name, thing))

    def of_node(self, node: Node) -> str:
        """The name of a value that needs a gradient, or "" if it has none."""
        if node in self._tracked and (node in self._given or not node.label):
            return self._tracked[node][0]
        return str(node.label)

    def modules(self) -> dict[int, tuple[str, Module]]:
        """By id, the caller's modules with their paths in the largest model, outermost first."""
        models = [list(model.named_modules(prefix=name)) for name, model in self._modules]
        paths: dict[int, tuple[str, Module]] = {}
        for model in sorted(models, key=len, reverse=True):
            for path, module in model:
                paths.setdefault(id(module), (path, module))
        return paths

    def holder(self, node: Node) -> Value | None:
        """The user's Value at this node. It has its numbers even if the graph let them go."""
        return self._tracked[node][1] if node in self._tracked else None

    def of_scalar(self, scalar: Scalar) -> str:
        """The name of a Scalar that needs no gradient."""
        return next((name for name, thing in self._constants if thing is scalar), str(scalar.label))

    def of_copy(self, array: Any) -> str:
        """The name of the data that has these very numbers, or "" if there is none."""
        alike = self._arrays(array.shape)
        return next((name for name, _, other in alike if np.array_equal(other, array)), "")

    def of_array(self, saved: Any, version: Version) -> tuple[str, Any]:
        """The name and numbers of the data that a node saved as an input, or "" and None."""
        arrays = self._arrays(saved.shape)
        for name, _, array in arrays:
            if array is saved:
                return name, array
        # Failing that, the node has a copy or only the shape. That will do if just one array fits.
        fitting = [
            (name, array) for name, thing, array in arrays if _could_be(thing, saved, version)
        ]
        return fitting[0] if len({id(array) for _, array in fitting}) == 1 else ("", None)

    def _arrays(self, shape: tuple[int, ...]) -> list[tuple[str, Any, Any]]:
        """The data of this shape: its name, the Tensor or array itself, and its numbers."""
        return [
            (name, thing, thing._array if isinstance(thing, Tensor) else thing)
            for name, thing in self._constants
            if not isinstance(thing, Scalar) and thing.shape == shape
        ]


def _could_be(thing: Tensor | np.ndarray[Any, Any], saved: Any, version: Version) -> bool:
    """Whether `saved` can be a copy of `thing`, or what was left when its numbers were dropped."""
    if not isinstance(thing, Tensor):
        return version is PRIVATE and np.array_equal(thing, saved)
    if isinstance(saved, Dropped):
        return thing._version is version and thing._view is None
    copied = thing._version is version or (version is PRIVATE and thing._version.exposed)
    return copied and np.array_equal(thing._array, saved)


def _is_tracked(thing: Any) -> bool:
    return isinstance(thing, Value) and thing.requires_grad


def _held_in(variables: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """Each Value and array that the variables hold, with its name. Better names come first.

    A parameter's path beats the `p` that a loop over the parameters leaves behind, and its path
    in the whole model beats its path in one layer.
    """
    variables = list(variables)
    modules = [
        [*thing.named_parameters(name), *thing.named_buffers(name)]
        for name, thing in variables
        if isinstance(thing, Module)
    ]
    for paths in sorted(modules, key=len, reverse=True):
        yield from paths
    for _ in range(3):  # w, then w[0], then w[0][1]
        yield from (pair for pair in variables if isinstance(pair[1], Value | np.ndarray))
        variables = [entry for name, thing in variables for entry in _entries(name, thing)]


def _entries(name: str, thing: Any) -> list[tuple[str, Any]]:
    if type(thing) not in (list, tuple, dict) or len(thing) > LONGEST_LIST:
        return []
    pairs = thing.items() if isinstance(thing, dict) else enumerate(thing)
    return [(f"{name}[{key!r}]", entry) for key, entry in pairs if isinstance(key, int | str)]
