"""Call a function on Tracers, note what it did, and put everything back."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from tinygrad_bp.compiler.calling.backward import Backward
from tinygrad_bp.compiler.calling.effects import Effects, require_settled
from tinygrad_bp.compiler.calling.layout import Layout
from tinygrad_bp.compiler.calling.results import ResultReader
from tinygrad_bp.compiler.calling.settings import Settings
from tinygrad_bp.compiler.calling.stand_ins import StandIn
from tinygrad_bp.compiler.calling.variant import Variant
from tinygrad_bp.compiler.guards import ABSENT, World
from tinygrad_bp.compiler.guards.readings import differ
from tinygrad_bp.compiler.native.target import Target
from tinygrad_bp.compiler.refusal import Untraceable
from tinygrad_bp.compiler.tracing.trace import Trace
from tinygrad_bp.engine import Version, mode
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import borrow

# During a dry run, tensors hold stand-ins. No other thread may survey or trace them meanwhile.
TRACING = threading.RLock()


def tensors_of(world: World) -> list[Tensor]:
    """A call's tensors, each at its place. The arrays among its arguments count too."""
    return [*world.tensors, *map(borrow, world.arrays)]


def dry_run(
    function: Callable[..., Any], args: Any, kwargs: Any, world: World, target: Target | None
) -> Variant:
    """Trace and compile one call. Whether or not that works, the call has had no effect."""
    run = _DryRun(world)
    with ExitStack() as undo:
        undo.callback(setattr, mode, "recording", mode.recording)
        undo.callback(setattr, run.trace, "on_backward", lambda: None)
        undo.callback(world.restore)
        for stand_in in run.stand_ins:
            undo.callback(stand_in.step_out)
            stand_in.step_in()
        return run.record(function, args, kwargs, target)


class _DryRun:
    def __init__(self, world: World) -> None:
        nodes = [tensor._node for tensor in world.tensors if tensor._node]
        if len(set(nodes)) < len(nodes):
            raise Untraceable("two of its tensors have one place in the graph")
        self.world = world
        self.trace = trace = Trace()
        self.stand_ins: list[StandIn] = []
        self.tracers: dict[int, Any] = {}  # by the id of an array
        versions: dict[int, Version] = {}
        for tensor in tensors_of(world):
            if id(tensor._array) not in self.tracers:
                self.tracers[id(tensor._array)] = trace.input(tensor._array)
            version = versions.setdefault(id(tensor._version), Version())
            self.stand_ins.append(StandIn(tensor, self.tracers[id(tensor._array)], version, trace))
        self.numbers: list[int] = []  # the inputs that are live numbers
        self.cleared: set[int] | None = None  # the places with no .grad as backward() began
        trace.on_backward = self._note_cleared

    def record(
        self, function: Callable[..., Any], args: Any, kwargs: Any, target: Target | None
    ) -> Variant:
        """Make the call, and read off all that it did."""
        trace, world, stand_ins = self.trace, self.world, self.stand_ins
        try:
            with trace, self._live_numbers(args, kwargs) as (args, kwargs):
                settings = Settings(world.settings)
                returned = function(*args, **kwargs)
                if assigned := settings.take_back():
                    returned = (*assigned.values(), returned)
                reader = ResultReader(returned, stand_ins, world.containers)
                effects = Effects(stand_ins, reader.outputs, list(assigned))
        except (Untraceable, Exception):
            require_settled(world.changes(), world)  # a first step may do what later ones do not
            raise
        changes = world.changes()
        require_settled(changes, world)
        with trace:
            for change in changes:
                effects.accept(change, world)
            effects.write_renewals(trace.graph([]).written, reader.memories)
            backward = Backward(trace, reader.live, stand_ins) if reader.live else None

        outputs = [Layout.dense(tracer.shadow) for tracer in reader.outputs]
        if backward is None:
            graph = trace.graph(reader.outputs, late=self._late(effects))
        else:
            if effects.renewals or len(world.changes()) > len(changes):
                raise Untraceable("it returns a graph, and replaces or changes some of the state")
            graph, saved = backward.split(trace, reader.outputs, stand_ins, self.numbers, target)
            outputs += saved
        return Variant(graph, target, stand_ins, self.numbers, outputs, reader, effects, backward)

    def _late(self, effects: Effects) -> list[int]:
        """The outputs that must wait for the last check.

        A new .grad may go into the old one's memory. If a check fails, that must be as it was,
        unless the function had cleared it by then, and cannot have kept it for another branch.
        """
        gone = () if "grad" in self.world.names else self.cleared or ()
        uses = [use for use in effects.grads if use.before and use.place not in gone]
        return [use.output for use in uses if use.output is not None]

    def _note_cleared(self) -> None:
        if self.cleared is None:
            nodes = enumerate(self.stand_ins)
            self.cleared = {place for place, node in nodes if node.grad_used and node.grad is None}

    @contextmanager
    def _live_numbers(self, args: Any, kwargs: Any) -> Iterator[tuple[Any, Any]]:
        """Put Tracers in the optimizers' groups, and in the arguments for floats and arrays."""
        swaps: list[tuple[Any, Any, Any, Any]] = []

        def put(container: Any, path: tuple[Any, ...], value: Any) -> Any:
            key, *rest = path
            value = put(container[key], tuple(rest), value) if rest else value
            if isinstance(container, tuple):
                items = [*container[:key], value, *container[key + 1 :]]
                return getattr(container, "_make", tuple)(items)
            swaps.append((container, key, container[key], value))
            container[key] = value
            return container

        call = {**dict(enumerate(args)), **kwargs}
        try:
            for group, key in self.world.numbers:
                if isinstance(key, tuple):
                    name, position = key
                    put(group, key, self._number(group[name][position]))
                else:
                    put(group, (key,), self._number(group[key]))
            for path, kind, value in self.world.arguments:
                if kind == "float":
                    put(call, path, self._number(value))
                elif kind == "array":
                    put(call, path, self.tracers[id(value)])
            yield [call[at] for at in range(len(args))], {name: call[name] for name in kwargs}
            # An equal number in a live one's place would pass for no change, whatever came later.
            for container, key, old, _ in swaps:
                is_number = container is not call and isinstance(old, float)
                if is_number and not differ(old, _item(container, key)):
                    raise Untraceable("it assigns to a float among its arguments")
        finally:
            # What the function has changed stays, for the survey to notice and undo.
            for container, key, old, new in reversed(swaps):
                if _item(container, key) is new:
                    container[key] = old

    def _number(self, value: float) -> Any:
        tracer = self.trace.input(value)
        assert tracer.memory.input is not None
        self.numbers.append(tracer.memory.input)
        return tracer


def _item(container: Any, key: Any) -> Any:
    present = key in container if isinstance(container, dict) else key < len(container)
    return container[key] if present else ABSENT
