"""Watching the user's code run: to learn its variables' names, and to nudge one on the way.

Every Value comes out of some Python function. So "the nth Value to be returned" identifies an
intermediate from one run to the next, whatever the user's code does with it afterwards.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType, ModuleType
from typing import Any

from tinygrad_bp.checking.recorder import Recorded
from tinygrad_bp.checking.state import State
from tinygrad_bp.nn.module import Module
from tinygrad_bp.value import Scalar, Tensor, Value
from tinygrad_bp.value.generator import Generator

_LIBRARIES = {"tinygrad_bp", "numpy", *sys.stdlib_module_names}
_STATEFUL_CALLS = (Module.__call__.__code__, Generator.words.__code__)
_DEPTH = 4  # as in self.layers[0].cache["z"]

Watcher = Callable[[FrameType, Any], None]


@contextmanager
def _watching(on_call: Watcher | None = None, on_return: Watcher | None = None) -> Iterator[None]:
    def called(frame: FrameType, event: str, argument: Any) -> Any:
        frame.f_trace_lines = False
        if on_call:
            on_call(frame, argument)
        return returned if on_return else None

    def returned(frame: FrameType, event: str, result: Any) -> Any:
        if event == "return" and on_return:
            on_return(frame, result)
        return returned

    earlier = sys.gettrace()
    sys.settrace(called)
    try:
        yield
    finally:
        sys.settrace(earlier)


def _is_users(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] not in _LIBRARIES


def saving_into(state: State) -> Any:
    """A context that hands `state` each module and generator just before the code uses it."""

    def on_call(frame: FrameType, _: Any) -> None:
        if frame.f_code in _STATEFUL_CALLS:
            state.keep(frame.f_locals["self"])
        elif _is_users(frame):
            named = [frame.f_globals.get(name) for name in frame.f_code.co_names]
            for thing in (*frame.f_locals.values(), *named):
                for part in (thing, *_attributes(thing).values()):
                    if not isinstance(part, Module):  # which may be only half built
                        state.keep(part)

    return _watching(on_call=on_call)


class Trace:
    """The variables of one run, and when each node of its graph first came out of a function."""

    def __init__(self) -> None:
        self.variables: dict[str, Any] = {}
        self.moments: dict[int, int] = {}  # by the node's order
        self._count = 0

    def watching(self) -> Any:
        """The context to run the code in."""
        return _watching(on_return=self._on_return)

    def _on_return(self, frame: FrameType, result: Any) -> None:
        if isinstance(result, Value):
            self._count += 1
            if isinstance(result, Scalar):
                self.moments.setdefault(result._order, self._count)
            elif result._node is not None:
                self.moments.setdefault(result._node.order, self._count)
        if _is_users(frame):
            # A caller returns after its helpers, so its own names win.
            self.variables.update(frame.f_locals)

    def named_values(self) -> dict[str, Value]:
        """The Values in the graph that the variables hold, under names such as `zs[0]`."""
        found: dict[str, Value] = {}

        def search(name: str, thing: Any, depth: int) -> None:
            thing = thing.tensor if isinstance(thing, Recorded) else thing
            if isinstance(thing, Value):
                if thing.requires_grad:
                    found[name] = thing
            elif depth < _DEPTH:
                for suffix, part in parts_of(thing).items():
                    search(name + suffix, part, depth + 1)
                for attribute, part in _attributes(thing).items():
                    search(f"{name}.{attribute}", part, depth + 1)

        for name, thing in self.variables.items():
            if name.isidentifier():
                search(name, thing, 0)
        return found


def nudging(moment: int, nudge: Any) -> Any:
    """A context that adds `nudge` to the Value that comes out at a `Trace`'s moment."""
    count = 0

    def on_return(frame: FrameType, result: Any) -> None:
        nonlocal count
        if not isinstance(result, Value):
            return
        count += 1
        if count == moment:
            if isinstance(result, Tensor):
                result._array = result._array.copy()  # it may be a view of something else
                result._array += nudge
            else:
                result.data += float(nudge)
            sys.settrace(None)  # the rest runs at full speed

    return _watching(on_return=on_return)


def parts_of(thing: Any) -> dict[str, Any]:
    """The items of a list, tuple or dict, each under the subscript that reaches it."""
    if isinstance(thing, dict):
        return {f"[{key!r}]": item for key, item in thing.items()}
    if isinstance(thing, list | tuple):
        return {f"[{position}]": item for position, item in enumerate(thing)}
    return {}


def _attributes(thing: Any) -> dict[str, Any]:
    return {} if isinstance(thing, type | ModuleType) else dict(getattr(thing, "__dict__", {}))
