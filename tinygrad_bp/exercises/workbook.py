"""A learner's folder, and which exercise in it a command means."""

from __future__ import annotations

import inspect
from pathlib import Path

from tinygrad_bp.exercises.attempts import Backward, attempt, silenced
from tinygrad_bp.exercises.exercise import (
    Exercise,
    ExerciseError,
    exercise_for,
    file_name,
    load_course,
)

COURSE_NOTE = ".course"  # holds the path of the course that `init` was given


class Workbook:
    """The files of one course in one folder. Progress is not stored: the files are run."""

    def __init__(self, folder: str | Path, course: str | Path | None) -> None:
        self.folder = Path(folder).resolve()
        self.source = Path(course).resolve() if course else noted_course(self.folder)
        self.course = load_course(self.source)

    def path(self, exercise: Exercise) -> Path:
        """Where the learner's file is."""
        return self.folder / file_name(exercise, self.course)

    def is_started(self) -> bool:
        """Whether the folder holds any of the exercises."""
        return any(self.path(exercise).is_file() for exercise in self.course)

    def holds_another_course(self) -> bool:
        """Whether the folder was started from a different course."""
        if noted := noted_course(self.folder):
            return noted != self.source
        is_ours = self.source is None or self.is_started()
        return not is_ours and Workbook(self.folder, None).is_started()

    def require_files(self) -> None:
        """Refuse a folder that holds none of the exercises."""
        if not self.is_started():
            raise ExerciseError(
                f"there are no exercises in {self.folder}. Go to their folder, or start one "
                "with: tinygrad-bp learn init DIR"
            )

    def first_unpassed(self) -> Exercise | None:
        """The exercise to work on, or None if all pass."""
        self.require_files()
        with silenced():
            return next((e for e in self.course if not attempt(e, self.path(e))), None)

    def find(self, name: str | int | Path | None) -> Exercise | None:
        """An exercise by its number, name or file; by default, the first not yet passed."""
        if name is None:
            return self.first_unpassed()
        if str(name).isdecimal() and 1 <= int(str(name)) <= len(self.course):
            return self.course[int(str(name)) - 1]
        exercise = exercise_for(str(name), self.course)
        if exercise is None:
            names = ", ".join(exercise.name for exercise in self.course)
            raise ExerciseError(
                f"there is no exercise {name}. Give a number up to {len(self.course)}, "
                f"or one of: {names}"
            )
        return exercise

    def answered_by(self, backward: Backward) -> Exercise:
        """The exercise whose parameters a function has and, of several, whose variables."""
        parameters = list(inspect.signature(backward).parameters)
        fitting = [
            e for e in self.course if [*inspect.signature(e.forward).parameters] == parameters
        ]
        if len(fitting) > 1:
            variables = set(backward.__code__.co_varnames)
            fitting = [e for e in fitting if variables >= set(e.forward.__code__.co_varnames)]
        if len(fitting) != 1:
            example = (fitting or self.course)[0].name
            raise ExerciseError(f'say which exercise this is, as in check("{example}", backward)')
        return fitting[0]


def noted_course(folder: Path) -> Path | None:
    """The course file that a folder was started from, or None for the built-in ladder."""
    note = folder / COURSE_NOTE
    return folder / note.read_text("utf-8").strip() if note.is_file() else None
