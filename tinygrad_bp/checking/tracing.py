"""Watching the user's code run: to learn its variables' names, and to nudge one on the way.

Every Value comes out of some Python function. So "the nth result of that function" identifies an
intermediate from one run to the next, whatever the user's code does with it afterwards.
"""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from tinygrad_bp.checking.recorder import Recorded
from tinygrad_bp.checking.state import State
from tinygrad_bp.nn.module import Module
from tinygrad_bp.value import Scalar, Tensor, Value
from tinygrad_bp.value.generator import Generator

_LIBRARIES = {"tinygrad_bp", "numpy", *sys.stdlib_module_names}
_STATEFUL_CALLS = (Module.__call__.__code__, Generator.words.__code__)
_DEPTH = 4  # as in self.layers[0].cache["z"]

Watcher = Callable[[FrameType, Any], None]
Moment = tuple[CodeType, int]


class Call(NamedTuple):
    """Where one run of one of the user's functions has got to."""

    run: int
    code: CodeType
    line: int
    offset: int  # of the instruction, which tells apart the calls on one line


def _watching(on_call: Watcher | None = None, on_return: Watcher | None = None) -> Any:
    def called(frame: FrameType, event: str, argument: Any) -> Any:
        frame.f_trace_lines = False
        if on_call:
            on_call(frame, argument)
        return returned if on_return else None

    def returned(frame: FrameType, event: str, result: Any) -> Any:
        if event == "return" and on_return:
            on_return(frame, result)
        return returned

    return _tracing(called)


@contextmanager
def _tracing(called: Callable[[FrameType, str, Any], Any]) -> Iterator[None]:
    earlier = sys.gettrace()
    sys.settrace(called)
    try:
        yield
    finally:
        sys.settrace(earlier)


def _is_users(frame: FrameType) -> bool:
    return is_users_module(frame.f_globals.get("__name__"))


def is_users_module(name: str | None) -> bool:
    """Whether a module is neither ours, nor NumPy, nor of the standard library."""
    return str(name).partition(".")[0] not in _LIBRARIES


def saving_into(state: State) -> Any:
    """A context that hands `state` each module and generator just before the code uses it."""

    def on_call(frame: FrameType, _: Any) -> None:
        if frame.f_code in _STATEFUL_CALLS:
            state.keep(frame.f_locals["self"])
        elif _is_users(frame):
            named = [frame.f_globals.get(name) for name in frame.f_code.co_names]
            for thing in (*frame.f_locals.values(), *named):
                for part in (thing, *attributes(thing).values()):
                    if not isinstance(part, Module):  # which may be only half built
                        state.keep(part)

    return _watching(on_call=on_call)


class Trace:
    """What one run shows: its variables, and how each node first came out of a function.

    moments, calls and arrays are by the node's order.
    """

    def __init__(self) -> None:
        self.variables: dict[str, Any] = {}  # those of the last function to return stand last
        self.owners: dict[str, int] = {}  # the run of a function that each variable is from
        self.moments: dict[int, Moment] = {}
        self.calls: dict[int, tuple[Call, ...]] = {}  # the outermost first
        self.arrays: dict[int, Any] = {}  # the graph itself keeps only what its rules read
        self._runs: dict[FrameType, int] = {}  # the user's functions that have yet to return
        self._results: Counter[int] = Counter()  # how many Values each function has returned
        self._started = 0

    def watching(self) -> Any:
        """The context to run the code in."""
        return _watching(self._on_call, self._on_return)

    def _on_call(self, frame: FrameType, _: Any) -> None:
        if _is_users(frame):
            self._started += 1
            self._runs[frame] = self._started

    def _on_return(self, frame: FrameType, result: Any) -> None:
        if isinstance(result, Value):
            self._results[id(frame.f_code)] += 1
            if isinstance(result, Scalar):
                self._note(frame.f_code, result._order, result.data)
            elif isinstance(result, Tensor) and result._node is not None:
                self._note(frame.f_code, result._node.order, result._array)
        if run := self._runs.pop(frame, None):
            # A caller returns after its helpers, so its own names win.
            for name, thing in reversed(list(frame.f_locals.items())):
                self.variables.pop(name, None)
                self.variables[name], self.owners[name] = thing, run

    def _note(self, code: CodeType, order: int, numbers: Any) -> None:
        if order not in self.moments:
            self.moments[order] = (code, self._results[id(code)])
            self.arrays[order] = np.array(numbers, np.float64)
            self.calls[order] = tuple(
                Call(run, frame.f_code, frame.f_lineno, frame.f_lasti)
                for frame, run in self._runs.items()
            )

    def named_values(self) -> dict[str, Value]:
        """The Values in the graph that the variables hold, under names such as `zs[0]`.

        The names of outer functions come first.
        """
        found: dict[str, Value] = {}

        def search(name: str, thing: Any, depth: int) -> None:
            thing = thing.tensor if isinstance(thing, Recorded) else thing
            if isinstance(thing, Value):
                if thing.requires_grad:
                    found[name] = thing
            elif depth < _DEPTH:
                for suffix, part in parts_of(thing).items():
                    search(name + suffix, part, depth + 1)
                for attribute, part in attributes(thing).items():
                    search(f"{name}.{attribute}", part, depth + 1)

        for name, thing in reversed(self.variables.items()):
            if name.isidentifier():
                search(name, thing, 0)
        return found


def nudging(moment: Moment, nudge: Any) -> Any:
    """A context that adds `nudge` to the Value that comes out at a `Trace`'s moment."""
    code, remaining = moment

    def called(frame: FrameType, event: str, _: Any) -> Any:
        if frame.f_code is not code:
            return None
        frame.f_trace_lines = False
        return returned

    def returned(frame: FrameType, event: str, result: Any) -> Any:
        nonlocal remaining
        if event == "return" and isinstance(result, Value):
            remaining -= 1
            if remaining == 0:
                if isinstance(result, Tensor):
                    result._array = result._array.copy()  # it may be a view of something else
                    result._array += nudge
                else:
                    result.data += float(nudge)
                sys.settrace(None)  # the rest runs at full speed
        return returned

    return _tracing(called)


def parts_of(thing: Any) -> dict[str, Any]:
    """The items of a list, tuple or dict, each under the subscript that reaches it."""
    if isinstance(thing, dict):
        return {f"[{key!r}]": item for key, item in thing.items()}
    if isinstance(thing, list | tuple):
        return {f"[{position}]": item for position, item in enumerate(thing)}
    return {}


def attributes(thing: Any) -> dict[str, Any]:
    """The attributes of an instance, by name."""
    return {} if isinstance(thing, type | ModuleType) else dict(getattr(thing, "__dict__", {}))
