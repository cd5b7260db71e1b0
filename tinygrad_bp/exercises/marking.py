"""Marking what a learner's `backward` returned.

An answer that agrees with autodiff is right, which is quick to see. Any other goes to `check`,
which may yet accept it at a kink, and otherwise names the mistake.
"""

from __future__ import annotations

import copy
import re
import reprlib
import statistics
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from tinygrad_bp.checking.checker import check
from tinygrad_bp.checking.inputs import Array
from tinygrad_bp.checking.report import Report
from tinygrad_bp.exercises.exercise import Exercise, ExerciseError
from tinygrad_bp.exercises.truth import right_answers, traceable

TRIALS = 5

Inputs = tuple[Any, ...]


@dataclass
class Mark:
    """How an attempt at an exercise went. It is true on a pass.

    message      the outcome in one line
    right        the names that were right on every trial
    missing      the names that are not done yet
    first_wrong  the first wrong name in backward order, or None
    mistake      a sentence that names the mistake, or None if none is recognised
    report       the checker's report on a wrong gradient, or None
    """

    passed: bool
    message: str
    right: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    first_wrong: str | None = None
    mistake: str | None = None
    report: Report | None = None

    def __bool__(self) -> bool:
        return self.passed

    def _ipython_display_(self) -> None:
        """Show nothing as a cell's result: `check` has printed the feedback already."""


def trials(exercise: Exercise, seed: int | None = None) -> list[Inputs]:
    """Several inputs for the exercise; without a seed, fresh ones."""
    random = np.random.default_rng(seed)
    drawn = [exercise.inputs(random) for _ in range(TRIALS)]
    if not all(isinstance(inputs, tuple) for inputs in drawn):
        raise ExerciseError(f"{exercise.name}: inputs must return a tuple, as in (x, w) or (x,)")
    return drawn


def mark(exercise: Exercise, trials: Sequence[Inputs], answers: Sequence[Any]) -> Mark:
    """Mark what `backward` returned for each trial, whatever that was."""
    for answer in answers:
        if problem := _unreadable(exercise, answer):
            return Mark(False, problem, missing=list(exercise.deltas))

    missing = [name for name in exercise.deltas if any(a.get(name) is None for a in answers)]
    done = [name for name in exercise.deltas if name not in missing]
    given = [{name: _numbers(answer[name]) for name in done} for answer in answers]
    wrong: set[str] = set()
    result = Mark(False, "")
    for inputs, hand in zip(trials, given, strict=True):
        truth = right_answers(exercise, inputs)
        suspects = [name for name in done if not _agrees(hand[name], truth[name])]
        if wrong.issuperset(suspects):
            continue
        report = None if exercise.expected else _report(exercise, inputs, hand)
        suspects = [name for name in suspects if not _acquitted(name, report, hand, truth)]
        if suspects and (not wrong or done.index(suspects[0]) < min(map(done.index, wrong))):
            result = _diagnosis(exercise, inputs, hand, suspects, report)
        wrong.update(suspects)

    result.right = [name for name in done if name not in wrong]
    result.missing = missing
    result.passed = not (wrong or missing)
    if result.passed:
        result.message = f"right for {', '.join(done)}"
    elif not wrong:
        result.message = f"not done yet: {', '.join(missing)}"
    return result


def describe_error(error: BaseException, path: str | Path) -> str:
    """What went wrong, and at which line of the learner's file, in one line."""
    file = Path(path).resolve()
    lines: list[int | None] = [
        line
        for frame, line in traceback.walk_tb(error.__traceback__)
        if Path(frame.f_code.co_filename).resolve() == file
    ]
    what = f"{type(error).__name__}: {error}".removesuffix(": ")
    if isinstance(error, SystemExit):
        what = "the code calls exit(); return the answers instead"
    elif isinstance(error, SyntaxError) and not lines:
        lines, what = [error.lineno], f"{type(error).__name__}: {error.msg}"
    elif isinstance(error, RecursionError):  # the stack may run out on any line; blame the call
        lines = statistics.multimode(lines)
    where = f"line {lines[-1]}: " if lines and lines[-1] else ""
    return where + " ".join(what[:300].split()) + _tip(error)


# What Python's and NumPy's words usually mean in a first backward pass.
_TIPS = {
    "bitwise_xor": "a power is written x**2, not x^2",
    "for ^": "a power is written x**2, not x^2",
    "invalid decimal literal": "a product needs its star, as in 2 * x",
    "truth value of an array": "to choose entry by entry, write np.where(x > 0, a, b)",
    "could not be broadcast": "* pairs equal shapes; for all pairs use np.outer, for a product @",
    "mismatch in its core dimension": "a @ b needs as many columns in a as b has rows; try a .T",
    "'NoneType'": "this line uses a delta that is still None",
}


def _tip(error: BaseException) -> str:
    if isinstance(error, NameError) and hasattr(np, error.name or ""):
        return f" (NumPy's is np.{error.name})"
    return next((f" ({tip})" for words, tip in _TIPS.items() if words in str(error)), "")


def _unreadable(exercise: Exercise, answer: Any) -> str | None:
    """Why an answer is not a dict of numbers under the names that were asked for."""
    if not isinstance(answer, Mapping):
        what = "None" if answer is None else f"a value of type {type(answer).__name__}"
        return f'backward returned {what}; return a dict such as {{"{exercise.deltas[0]}": ...}}'
    for name, value in answer.items():
        if name not in exercise.deltas:
            asked = ", ".join(exercise.deltas)
            return f"backward returned {reprlib.repr(name)}, but the names asked for are {asked}"
        if value is not None and not _is_numeric(value):
            shown = " ".join(reprlib.repr(value).split())
            return f"the answer for {name} must be a real number or an array of them, not {shown}"
    return None


def _is_numeric(value: Any) -> bool:
    try:
        return np.asarray(value).dtype.kind in "biuf"
    except (ValueError, TypeError, RuntimeError):  # as for rows of unequal lengths
        return False


def _numbers(value: Any) -> Array:
    return np.asarray(value, np.float64)


def _fits(hand: Array, truth: Array) -> bool:
    return hand.shape == truth.shape or hand.size == truth.size == 1


def _agrees(hand: Array, truth: Array) -> bool:
    rounding = 1e-9 * np.abs(truth).max(initial=0) + 1e-13
    return _fits(hand, truth) and bool(np.allclose(hand, truth, rtol=1e-7, atol=rounding))


def _report(exercise: Exercise, inputs: Inputs, hand: dict[str, Array]) -> Report:
    """The checker's report, without line numbers: they are the course's, not the learner's."""
    report = check(traceable(exercise.forward), inputs, hand)
    report.places = {name: replace(place, line=None) for name, place in report.places.items()}
    report.mistake = report.mistake and re.sub(r" \(line \d+\)", "", report.mistake)
    report.notes = [note for note in report.notes if not note.startswith("Not given")]
    return report


def _acquitted(
    name: str, report: Report | None, hand: dict[str, Array], truth: dict[str, Array]
) -> bool:
    """Whether an answer that differs from autodiff's is fair all the same, as at a kink."""
    if report is None or not _fits(hand[name], truth[name]):
        return False
    return any(f.quantity.name == name and f.verdict == "pass" for f in report.findings)


def _diagnosis(
    exercise: Exercise,
    inputs: Inputs,
    hand: dict[str, Array],
    wrong: list[str],
    report: Report | None,
) -> Mark:
    """The first wrong answer of one trial, and the likely mistake."""
    name = wrong[0]
    truth = right_answers(exercise, inputs)[name]
    if report is not None and report.first_wrong not in wrong:
        report = None
    elif report is not None and _fits(hand[name], truth):
        name = str(report.first_wrong)
        truth = right_answers(exercise, inputs)[name]
    elif report is not None and report.first_wrong != name:
        report = None  # the checker forgives a stray axis of length 1, so it speaks of another

    mistake = _trap(exercise, inputs, name, hand[name]) or (
        report.mistake if report is not None else None
    )
    if report is not None:
        report.mistake = mistake
    if not _fits(hand[name], truth):
        message = f"{name} has shape {hand[name].shape}, but should have shape {truth.shape}"
    elif mistake:
        message = f"{name} is wrong"
    else:
        worst = np.argmax(np.abs(hand[name].ravel() - truth.ravel()))
        yours, true = hand[name].flat[worst], truth.flat[worst]
        message = f"{name} is wrong: {yours:.9g} where {true:.9g} is right"
    message += f": {mistake}" if mistake else ""
    return Mark(False, message, first_wrong=name, mistake=mistake, report=report)


def _trap(exercise: Exercise, inputs: Inputs, name: str, hand: Array) -> str | None:
    for sentence, fall in exercise.traps.items():
        wrong = fall(*copy.deepcopy(inputs)).get(name)
        if wrong is not None and _agrees(hand, _numbers(wrong)):
            return sentence
    return None
