"""Running eagerly: saying why, once, and not trying to compile again on every call."""

from __future__ import annotations

import dis
import inspect
import sys
import traceback
import warnings
from collections import deque
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from tinygrad_bp.compiler.refusal import Untraceable

LONGEST_PAUSE = 256  # calls
MANY_SURVEYS = 64  # worth a warning, if one call in four has needed one

_REPLACED = (
    "loses milliseconds on its calls, because tensors that it uses keep being replaced between "
    "them. Update those in place, as with copy_(), or pass them as arguments"
)

_PACKAGES = (Path(__file__).parents[2], Path(np.__file__).parent)


class Crashed(Untraceable):
    """Tracing raised an ordinary exception. Most likely, running eagerly will raise it too."""

    def __init__(self, error: Exception) -> None:
        super().__init__(f"tracing it raised {error!r}", _place(error))


class Fallback:
    """What one compiled function does about the calls that it cannot compile."""

    def __init__(self, name: str, fullgraph: bool) -> None:
        self.name, self.fullgraph = name, fullgraph
        self._said: set[str] = set()
        self._pause = self._next_pause = 0
        self._surveys: deque[int] = deque(maxlen=MANY_SURVEYS)  # the latest calls that needed one

    def paused(self) -> bool:
        """Whether this call is one of those, after a refusal, that should not try again."""
        if not self._pause:
            return False
        self._pause -= 1
        return True

    def recovered(self, call: int) -> None:
        """Note that the call of this number has run natively, though only after a survey."""
        self._next_pause = 0
        self._surveys.append(call)
        if len(self._surveys) == MANY_SURVEYS and call - self._surveys[0] < 4 * MANY_SURVEYS:
            self._say_once(_REPLACED, _REPLACED, _place(Untraceable(_REPLACED)))

    def insist(self, error: Untraceable) -> None:
        """With `fullgraph`, raise; unless the call is at fault, and running it will say how."""
        if self.fullgraph and not isinstance(error, Crashed) and not _about_to_raise(error):
            self._raise(error)

    def warn(self, error: Untraceable) -> None:
        """After an eager call: give the reason, unless it has been given, and begin a pause."""
        if self.fullgraph:
            self._raise(error, " This call has run eagerly.")
        self._pause = self._next_pause
        self._next_pause = min(max(4, 4 * self._pause), LONGEST_PAUSE)
        reason = error.reason
        kind = reason.partition("(")[0] if isinstance(error, Crashed) else reason
        self._say_once(kind, f"runs eagerly, because {reason}", _place(error))

    def _say_once(self, kind: str, words: str, place: tuple[str, int]) -> None:
        if kind not in self._said:
            self._said.add(kind)
            file, line = place
            message = f"compile: {self.name} {words} ({file}, line {line})"
            warnings.warn_explicit(message, UserWarning, file, line)

    def _raise(self, error: Untraceable, note: str = "") -> NoReturn:
        file, line = _place(error)
        raise RuntimeError(
            f"compile(fullgraph=True) cannot compile {self.name}: {error.reason} ({file}, line "
            f"{line}).{note} Move that out of the function, or leave fullgraph out to run it "
            "eagerly."
        ) from None


def too_many_traces(function: Any, ints: list[dict[Any, int]]) -> Untraceable:
    """The refusal to trace once more. `ints` has the int arguments of each trace, by path."""
    reason = f"it has been compiled {len(ints)} times already"
    for path in ints[-1]:
        if len({seen.get(path) for seen in ints}) > max(1, len(ints) // 2):
            return Untraceable(
                f"{reason}, for other values of the int argument `{_argument(function, path)}`. "
                "Pass it as a tensor or a float, or pass only what depends on it, such as a bool"
            )
    return Untraceable(
        f"{reason}, for other shapes, settings or branches. Pass what keeps changing as a tensor, "
        "or as a float argument"
    )


def _argument(function: Any, path: tuple[Any, ...]) -> str:
    """An argument, or a part of one, as the function would write it."""
    name, *keys = path
    if isinstance(name, int):
        parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
        names = [x.name for x in parameters if x.kind < x.VAR_POSITIONAL]
        name = names[name] if name < len(names) else f"args[{name}]"
    return str(name) + "".join(f"[{key!r}]" for key in keys)


def _about_to_raise(refusal: Untraceable) -> bool:
    """Whether it came from the middle of a `raise` statement, whose message quotes some data."""
    entry = refusal.__traceback__
    while entry:
        steps = list(dis.get_instructions(entry.tb_frame.f_code))
        raises = [step.positions for step in steps if step.opname == "RAISE_VARARGS" and step.arg]
        current = [step for step in steps if step.offset <= entry.tb_lasti][-1]
        if entry.tb_next and any(_within(current.positions, statement) for statement in raises):
            return True
        entry = entry.tb_next
    return False


def _within(inner: Any, outer: Any) -> bool:
    """Whether one stretch of source lies strictly inside another."""
    if None in (*inner, *outer):
        return False
    begins_later = (inner.lineno, inner.col_offset) > (outer.lineno, outer.col_offset)
    inner_end, outer_end = ((x.end_lineno, x.end_col_offset) for x in (inner, outer))
    return bool(begins_later and inner_end <= outer_end)


def _place(error: BaseException) -> tuple[str, int]:
    """The user's line nearest to the cause: in the function if possible, or else at its call."""
    if isinstance(error, Untraceable) and error.place:
        return error.place
    inside = reversed(list(traceback.walk_tb(error.__traceback__)))
    for frame, line in [*inside, *traceback.walk_stack(sys._getframe())]:
        file = frame.f_code.co_filename
        if not _is_library(file):
            return file, line
    return "<unknown>", 0


def _is_library(file: str) -> bool:
    path = Path(file)
    in_python = path.parent == Path(traceback.__file__).parent
    return in_python or any(path.is_relative_to(package) for package in _PACKAGES)
