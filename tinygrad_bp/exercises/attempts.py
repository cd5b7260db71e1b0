"""Running a learner's code in this process, and marking what it returns."""

from __future__ import annotations

import copy
import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import Any

from tinygrad_bp.exercises.exercise import Exercise
from tinygrad_bp.exercises.marking import Mark, describe_error, mark, trials

Backward = Callable[..., Any]


def attempt(exercise: Exercise, work: Path | Backward) -> Mark:
    """Mark a file or a function on fresh inputs. Only its first run gets to print."""

    def failure(message: str) -> Mark:
        return Mark(False, message, missing=list(exercise.deltas))

    if isinstance(work, Path) and not work.is_file():
        return failure("the file is missing; `tinygrad-bp learn init` writes it again")
    path = work if isinstance(work, Path) else inspect.getfile(work)
    drawn = trials(exercise)
    answers: list[Any] = []
    try:
        backward = _load(work) if isinstance(work, Path) else work
        if not callable(backward):
            return failure("the file has no function named backward")
        for inputs in drawn:
            with silenced() if answers else nullcontext():
                answer = backward(*copy.deepcopy(inputs))
            # The next run may fill the same dict again.
            answers.append(dict(answer) if isinstance(answer, dict) else answer)
    except KeyboardInterrupt as stop:
        stop.add_note(f"{Path(path).name}, {describe_error(stop, path)}")  # where it was looping
        raise
    except BaseException as error:  # sys.exit too
        return failure(describe_error(error, path))
    return mark(exercise, drawn, answers)


@contextmanager
def silenced() -> Iterator[None]:
    """A context in which print shows nothing."""
    with open(os.devnull, "w", encoding="utf-8") as nowhere, redirect_stdout(nowhere):
        yield


def _load(path: Path) -> Any:
    scope = {"__name__": "<learner>", "__file__": str(path)}
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), scope)
    return scope.get("backward")
