"""The result of a survey."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any

from tinygrad_bp.compiler.guards.arguments import Argument, Arguments
from tinygrad_bp.compiler.guards.layouts import overlaps, sharing
from tinygrad_bp.compiler.guards.objects import ObjectWalk
from tinygrad_bp.compiler.guards.readings import ABSENT, Change
from tinygrad_bp.compiler.guards.walk import refuse
from tinygrad_bp.engine import mode
from tinygrad_bp.optim.optimizer import Optimizer
from tinygrad_bp.value import Tensor, dtypes, nan_gradients

if TYPE_CHECKING:
    from tinygrad_bp.compiler.native.watch import Guards

_HAVE_CODE = (FunctionType, MethodType)


class World:
    """All that one call can reach.

    signature       hashable. Equal ones mean the same work on `tensors`, `arrays` and `numbers`.
                    It says nothing of `.grad`, and keeps no tensor alive.
    tensors         each Tensor once, in a fixed order
    argument_count  how many of them, at the front, are arguments or in plain containers that are
    arrays          each ndarray among the arguments, once
    numbers         the floats in optimizers' groups, as (group, name) or (group, (name, position))
    optimizers      each Optimizer
    arguments       each argument and each part of one, containers before their parts
    settings        each Module's mode, and each entry that holds `numbers`, as (dict, key, value)
    dicts           the plain dicts of the state, and those that hold its instances' attributes
    containers      the ids of all lists and dicts in reach, among those of other objects
    names           the attributes that the user's code mentions
    probes          whether it asks for one that may be missing, with getattr or hasattr
    """

    def __init__(
        self,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        live_floats: bool,
    ) -> None:
        self._walk = walk = ObjectWalk()
        code = getattr(function, "__code__", None) if type(function) in _HAVE_CODE else None
        place = (code.co_filename, code.co_firstlineno) if code else None
        arguments = Arguments(walk, live_floats)
        arguments.take(args, kwargs, place)
        self.argument_count = len(walk.tensors)
        walk.reach(function, (None, code.co_name if code else "self", place))
        self._read_switches()
        walk.finish()

        self.tensors: list[Tensor] = walk.tensors
        self.arrays: list[Any] = list({id(x): x for x in arguments.arrays}.values())
        self.numbers: list[tuple[dict[str, Any], Any]] = walk.numbers
        self.optimizers: list[Optimizer] = walk.optimizers
        self.arguments: list[Argument] = arguments.settled()
        self.settings = [(x.attributes, "training", x.training) for x in walk.modules]
        for group, key in self.numbers:
            name = key[0] if isinstance(key, tuple) else key
            self.settings.append((group, name, group[name]))
        self.dicts, self.names, self.probes = walk.dicts, walk.names.keys(), walk.probes
        self._readings = walk.readings + arguments.readings
        # Which containers among the arguments are one object, and which are part of the state.
        mutable = [x.value for x in self.arguments if type(x.value) in (list, dict)]
        self.containers = {*walk.numbers_of, *map(id, mutable)}
        aliases = (
            sharing(mutable + arguments.arrays),
            tuple([walk.numbers_of.get(id(x)) for x in mutable]),
        )
        self.signature: Hashable = (*walk.tokens, aliases, *self._shared_memory())

    def changes(self) -> list[Change]:
        """What differs from the time of the walk, apart from the insides of tensors."""
        found: dict[tuple[int, Any], Change] = {}
        for reading in self._readings:
            for change in reading.changes():
                name = change.description.strip("`").rpartition(".")[2]
                place = self._walk.writes.get(name, change.place)
                found.setdefault((id(change.container), change.key), change._replace(place=place))
        return list(found.values())

    def restore(self) -> None:
        """Undo those changes."""
        for reading in self._readings:
            reading.restore()

    @functools.cached_property
    def guards(self) -> Guards:
        """Tests that all is as at the time of the walk, but for `arguments` and `numbers`.

        Each of the numbers is still a float, in the same place, if they hold.
        """
        from tinygrad_bp.compiler.native.watch import Guards

        guards = Guards(ABSENT)
        for reading in self._walk.readings:
            reading.guard(guards)
        for method, *operands in self._walk.tests:
            getattr(guards, method)(*operands)
        return guards

    def _read_switches(self) -> None:
        walk = self._walk
        walk.attribute(mode, "recording", (None, "grad mode", None))
        walk.attribute(vars(dtypes), "_default", (None, "the default dtype", None))
        walk.attribute(vars(nan_gradients), "always_blame", (None, "anomaly detection", None))

    def _shared_memory(self) -> list[Hashable]:
        traced = [tensor._array for tensor in self.tensors] + self.arrays
        raw = self._walk.raw_arrays
        groups = overlaps(traced + [reading.array for reading in raw])
        for group in groups:
            positions = [at for at, _ in group]
            if min(positions) < len(traced) <= max(positions):  # it would miss the step's writes
                route = raw[max(positions) - len(traced)].route
                refuse(route, "is a NumPy array on the memory of a tensor. Use only the tensor")
        versions = [tensor._version for tensor in self.tensors]
        nodes = [tensor._node for tensor in self.tensors]
        return [tuple(groups), sharing(traced), sharing(versions), sharing(nodes)]
