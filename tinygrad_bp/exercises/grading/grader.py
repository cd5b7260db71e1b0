"""Marking one submission: its process returns numbers, and they are judged here."""

import filecmp
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from tinygrad_bp.exercises.exercise import Exercise
from tinygrad_bp.exercises.grading.results import Grade, Result, Status
from tinygrad_bp.exercises.grading.running import Job, Limits, Outcome, run_jobs
from tinygrad_bp.exercises.grading.submissions import Submission
from tinygrad_bp.exercises.marking import Mark, mark, trials
from tinygrad_bp.exercises.truth import right_answers


class Grader:
    """Marks submissions for a course, all on the inputs that `seed` draws."""

    def __init__(self, course: Sequence[Exercise], seed: int, limits: Limits) -> None:
        self.course = course
        self.limits = limits
        self.trials = {exercise.name: trials(exercise, seed) for exercise in course}
        for exercise in course:  # so that a fault of the course is not laid on the students
            for inputs in self.trials[exercise.name]:
                right_answers(exercise, inputs)

    def grade(self, submission: Submission, is_cancelled: Callable[[], bool]) -> Grade:
        """A result for every exercise. It raises KeyboardInterrupt once it is cancelled."""
        outcomes: dict[str, Outcome] = {}
        jobs = []
        for name, files in submission.files.items():
            if _are_alike(files):
                jobs.append(Job(name, files[0], self.trials[name]))
            else:
                message = f"keep one of {submission.listed(files)}"
                outcomes[name] = Result(Status.AMBIGUOUS, message)
        outcomes |= run_jobs(jobs, self.limits, is_cancelled)

        results = []
        for exercise in self.course:
            if is_cancelled():
                raise KeyboardInterrupt
            outcome = outcomes.get(exercise.name, Result(Status.ABSENT))
            if not isinstance(outcome, Result):
                outcome = self._judge(exercise, outcome)
            results.append(outcome)
        return Grade(submission.path.name, results, _note(submission, results))

    def _judge(self, exercise: Exercise, answers: list[object]) -> Result:
        try:
            with np.errstate(all="ignore"):
                return _result(mark(exercise, self.trials[exercise.name], answers))
        except Exception as error:  # one student's odd numbers must not stop the class
            return Result(Status.ERROR, f"could not be marked: {error!r}", "could not be marked")


def _are_alike(files: Sequence[Path]) -> bool:
    """Whether the files are copies of one, as after a second download."""
    try:
        return all(filecmp.cmp(files[0], other, shallow=False) for other in files[1:])
    except OSError:
        return False


def _result(marked: Mark) -> Result:
    if marked.passed:
        return Result(Status.PASSED)
    if marked.mistake:
        diagnosis = re.split(r";|\. The same", marked.mistake)[0]  # without the advice
        return Result(Status.WRONG, marked.message, diagnosis)
    if marked.first_wrong:
        return Result(Status.WRONG, marked.message, f"{marked.first_wrong} is wrong in another way")
    if marked.message.startswith("not done"):
        return Result(Status.UNFINISHED, marked.message)
    return Result(Status.WRONG, marked.message, "not a dict of numbers under the names asked for")


def _note(submission: Submission, results: Sequence[Result]) -> str:
    """What the instructor should look at, since it may have cost the student marks."""
    notes = []
    if not submission.files:
        notes.append("no file is named after an exercise (is --course missing?)")
    if several := sum(result.status is Status.AMBIGUOUS for result in results):
        notes.append(f"several files claim one exercise ({several} not marked)")
    if submission.others and any(result.status is Status.ABSENT for result in results):
        notes.append(f"not marked: {submission.listed(submission.others)}")
    return "; ".join(notes)
