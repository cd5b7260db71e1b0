"""A compiled function: it runs the machine code that fits a call, makes some, or runs eagerly."""

from __future__ import annotations

import functools
import threading
import types
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from tinygrad_bp.compiler.calling import repeat
from tinygrad_bp.compiler.calling.dry_run import TRACING, dry_run, tensors_of
from tinygrad_bp.compiler.calling.effects import Settling
from tinygrad_bp.compiler.calling.fallback import Crashed, Fallback, too_many_traces
from tinygrad_bp.compiler.calling.launch import Launch, Miss
from tinygrad_bp.compiler.calling.layout import Array
from tinygrad_bp.compiler.calling.variant import Variant
from tinygrad_bp.compiler.calling.wiring import OVERLAP
from tinygrad_bp.compiler.guards import World, survey
from tinygrad_bp.compiler.guards.arguments import FLOATS
from tinygrad_bp.compiler.native.target import Target
from tinygrad_bp.compiler.refusal import Untraceable
from tinygrad_bp.compiler.switch import SWITCHED_OFF
from tinygrad_bp.engine import mode

MOST_TRACES = 16
MOST_LAUNCHES = 16
MOST_SETTLING = 4  # calls in a row that may change the make-up of an optimizer's state

_is_switched_off = SWITCHED_OFF.get


class Compiled:
    """What `compile` makes of a function.

    traces        how many times it has been traced and compiled
    native_calls  how many calls have run as machine code
    eager_calls   how many have run as plain Python
    """

    _is_compiled = True
    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any], fullgraph: bool) -> None:
        functools.update_wrapper(self, function, updated=())
        name = getattr(function, "__name__", type(function).__name__)
        self.traces = self.native_calls = self.eager_calls = 0
        self._target: Target | None = None  # the CPU to compile for, if not this one
        self._fallback = Fallback(name, fullgraph)
        self._lock = threading.RLock()  # a launch serves one call at a time
        self._launches: list[Launch] = []  # the latest first
        self._variants: dict[Hashable, list[Variant]] = {}  # by signature
        self._settling = 0
        self._begun = False
        self._floats: dict[Any, str] = {}  # the float arguments that were last seen, by path
        self._ints: list[dict[Any, int]] = []  # for each trace, its int arguments, by path
        self._live_floats: bool | None = None  # not known until one of them changes

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if mode.tracer is not None or _is_switched_off():
            return self.__wrapped__(*args, **kwargs)
        with self._lock:
            latest = self._launches[0] if self._launches else None
            result = latest.run(args, kwargs) if latest else Miss.UNLIKE
            if type(result) is not Miss:
                self.native_calls += 1
                return result
        tried = {latest.variant} if latest and result is Miss.CHECK else set()
        return self._call_slowly(args, kwargs, latest, tried)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        is_method = instance is not None and isinstance(self.__wrapped__, types.FunctionType)
        return types.MethodType(self, instance) if is_method else self

    def __reduce__(self) -> Any:
        """A copy compiles afresh. A decorated function goes by its name, as any function does."""
        function = self.__wrapped__
        if isinstance(function, types.FunctionType) and _named(function) is self:
            return function.__qualname__
        return Compiled, (function, self._fallback.fullgraph)

    def __repr__(self) -> str:
        return f"compile({self.__wrapped__!r})"

    def over(self, batches: Sequence[Array], order: int | Array) -> tuple[int, Array]:
        """Take many steps, as far as possible in one native call. This is for `fit`.

        Step i is a call with a tensor of `array[order[i]]` for each array in `batches`; a number
        for `order` means range(order). The function returns a 0-d tensor or a number, or a tuple
        of those. Returns the number of steps taken, and their results as rows of floats.

        The first step is an ordinary call, which may compile, run eagerly or raise. The rest stop
        short of a step that needs Python or fails a check: call again with what is left. That
        step has changed nothing, but for a .grad that it had cleared before its check.
        """
        order = repeat.checked_order(batches, order)
        with self._lock:
            before = self.native_calls
            first = self(*repeat.batch(batches, order[0]))
            launch = self._launches[0] if self.native_calls > before else None
            results = repeat.repeated(launch, batches, order[1:], first)
            self.native_calls += len(results) - 1
        return len(results), results

    def _call_slowly(
        self, args: Any, kwargs: Any, missed: Launch | None, tried: set[Variant]
    ) -> Any:
        failures: list[Untraceable] = []
        try:
            with self._lock:
                result = self._run_natively(args, kwargs, missed, tried)
                if type(result) is not Miss:
                    self.native_calls += 1
                    return result
        except Untraceable as failure:
            self._settling += isinstance(failure, Settling)
            if not isinstance(failure, Settling) or self._settling > MOST_SETTLING:
                self._fallback.insist(failure)
                failures.append(failure)

        self.eager_calls += 1
        try:
            result = self.__wrapped__(*args, **kwargs)  # which raises, if the call was at fault
            if failures:
                self._fallback.warn(failures[0])
        finally:
            failures.clear()  # its traceback holds this frame
        return result

    def _run_natively(
        self, args: Any, kwargs: Any, missed: Launch | None, tried: set[Variant]
    ) -> Any:
        """Try the other launches, then the other variants for this call, then a new one."""
        for launch in self._launches:
            if launch is not missed and launch.variant not in tried:
                result = launch.run(args, kwargs)
                if type(result) is not Miss:
                    self._launches.remove(launch)
                    self._launches.insert(0, launch)
                    return result
                if result is Miss.CHECK:
                    tried.add(launch.variant)
        if self._fallback.paused():
            return Miss.UNLIKE

        traces = self.traces
        while self.traces == traces:
            with TRACING:
                try:
                    launch = self._new_launch(args, kwargs, tried)
                except Exception as error:
                    raise Crashed(error) from None
                self._launches = [launch, *(old for old in self._launches if not old.stale)]
                del self._launches[MOST_LAUNCHES:]
                result = launch.run(args, kwargs)
            if type(result) is not Miss:
                self._settling = 0
                self._fallback.recovered(self.native_calls)
                return result
            if result is Miss.OVERLAP:
                del self._launches[0]
                raise Untraceable(OVERLAP)
            tried.add(launch.variant)
        raise Untraceable("the machine code went another way than the trace that it was made from")

    def _new_launch(self, args: Any, kwargs: Any, tried: set[Variant]) -> Launch:
        function = self.__wrapped__
        if self._live_floats is not True:
            world = survey(function, args, kwargs)
            if self._live_floats is False or not self._floats_changed(world):
                return Launch(self._variant(args, kwargs, world, tried), world)
        world = survey(function, args, kwargs, live_floats=True)
        try:
            variant = self._variant(args, kwargs, world, tried)
            self._live_floats = True
        except (Untraceable, Exception) as failure:
            if isinstance(failure, Settling) or self._live_floats:
                raise
            world = survey(function, args, kwargs)
            variant = self._variant(args, kwargs, world, tried)
            self._live_floats = False
        return Launch(variant, world)

    def _floats_changed(self, world: World) -> bool:
        now = {path: x.hex() for path, _, x in world.arguments if type(x) in FLOATS}
        before, self._floats = self._floats, now
        return any(before.get(path, value) != value for path, value in now.items())

    def _variant(self, args: Any, kwargs: Any, world: World, tried: set[Variant]) -> Variant:
        """A variant for this call that has not failed it; a new one if need be."""
        tensors = tensors_of(world)
        for variant in self._variants.get(world.signature, ()):
            if variant not in tried and variant.fits(tensors):
                return variant
        if self.traces >= MOST_TRACES:
            raise too_many_traces(self.__wrapped__, self._ints)
        if not self._begun and any(not optimizer.state for optimizer in world.optimizers):
            self._begun = True
            raise Settling("its optimizer has yet to take a step")  # which saves a dry run
        variant = dry_run(self.__wrapped__, args, kwargs, world, self._target)
        self._variants.setdefault(world.signature, []).append(variant)
        self._ints.append({path: x for path, _, x in world.arguments if type(x) is int})
        self.traces += 1
        return variant


def _named(function: Any) -> Any:
    """What stands under a function's name in its module."""
    first, *rest = function.__qualname__.split(".")
    found = function.__globals__.get(first)
    for name in rest:
        found = getattr(found, name, None)
    return found
