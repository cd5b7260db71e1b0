"""What an exercise is, and how a course of them is found."""

from __future__ import annotations

import importlib
import inspect
import re
import runpy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

Answers = Callable[..., Mapping[str, Any]]


class ExerciseError(ValueError):
    """A course, an exercise or a folder cannot be used. The message says what to do."""


@dataclass(frozen=True, eq=False)
class Exercise:
    """A forward pass, and the gradients that a learner is to derive for it.

    name      a lower-case identifier; the file is NN_name.py, with NN its place in the course
    forward   plain NumPy that returns the loss; it may use helpers and constants of its module
    inputs    from a numpy Generator, a tuple for the parameters of `forward`
    deltas    the variables whose gradients are asked for, in backward order
    lesson    a few lines of teaching
    hints     the gentlest first
    solution  a model answer: a function like the learner's `backward`
    starter   a function whose body the stub starts from, in place of blanks
    expected  for answers that are no gradients: from the inputs, the right ones by name
    traps     by a sentence that names a mistake, a function like `expected` that makes it
    """

    name: str
    forward: Callable[..., Any]
    inputs: Callable[[np.random.Generator], tuple[Any, ...]]
    deltas: Sequence[str]
    lesson: str = ""
    hints: Sequence[str] = ()
    solution: Answers | None = None
    starter: Answers | None = None
    expected: Answers | None = None
    traps: Mapping[str, Answers] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not re.fullmatch("[a-z][a-z0-9_]*", self.name):
            raise ExerciseError(f"name an exercise like 'two_layers', not {self.name!r}")
        if isinstance(self.deltas, str) or not self.deltas:
            raise ExerciseError(f'{self.name}: deltas must be names, as in ("z", "w") or ("w",)')
        if isinstance(self.hints, str):
            raise ExerciseError(f'{self.name}: hints must be a tuple, as in ("One hint.",)')
        if not inspect.isfunction(self.forward) or self.forward.__name__ == "<lambda>":
            raise ExerciseError(f"{self.name}: forward must be a function written with def")


def load_course(path: str | Path | None = None) -> list[Exercise]:
    """The list EXERCISES of a Python file or, without one, of the built-in ladder."""
    if path is None:
        return list(importlib.import_module("tinygrad_bp.exercises.ladder").EXERCISES)
    if not Path(path).is_file():
        raise ExerciseError(f"there is no course file {path}")
    course = runpy.run_path(str(Path(path).resolve()), run_name="<course>").get("EXERCISES")
    if not (course and isinstance(course, list) and all(isinstance(e, Exercise) for e in course)):
        raise ExerciseError(f"{path} must define EXERCISES, a list of Exercise(...)")
    names = [exercise.name for exercise in course]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ExerciseError(f"{path} has more than one exercise named {repeated[0]}")
    return course


def file_name(exercise: Exercise, course: Sequence[Exercise]) -> str:
    """The name of the learner's file, as in 06_sigmoid.py."""
    return f"{course.index(exercise) + 1:02}_{exercise.name}.py"


def exercise_for(path: str | Path, course: Sequence[Exercise]) -> Exercise | None:
    """The exercise that a file is named after, as in `06_sigmoid.py` or `Li Na 06_sigmoid (1).py`.

    Of several names in it, one that follows a number wins, and then the longest.
    """
    # Scripts without spaces join on directly, as in `06_sigmoid副本.py`.
    breaks = r"[\W_]+|(?<=[a-z0-9])(?=[^\W\x00-\x7f])"
    words = "_" + re.sub(breaks, "_", Path(path).stem.lower()) + "_"

    def fit(exercise: Exercise) -> tuple[bool, int]:
        return bool(re.search(rf"\d_{exercise.name}_", words)), len(exercise.name)

    named = [exercise for exercise in course if f"_{exercise.name}_" in words]
    return max(named, key=fit, default=None)
