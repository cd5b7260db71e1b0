"""The learner's commands, for the terminal and for notebooks.

Each takes an exercise by number, name or file, and without one means the first not yet passed.
`folder` holds the learner's files, and `course` is a file that replaces the built-in ladder.
"""

from __future__ import annotations

import inspect
import io
import sys
import textwrap
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tinygrad_bp.checking.report import Report
from tinygrad_bp.exercises.attempts import Backward, attempt, silenced
from tinygrad_bp.exercises.edits import edit_of_forward
from tinygrad_bp.exercises.exercise import Exercise, ExerciseError
from tinygrad_bp.exercises.marking import Mark
from tinygrad_bp.exercises.pictures import create, diagram, save_marked, svg_of, worked_key
from tinygrad_bp.exercises.stubs import model_answer, stub
from tinygrad_bp.exercises.workbook import COURSE_NOTE, Workbook

Name = str | int | Path | None
Folder = str | Path
Course = str | Path | None

WIDTH = 100
PAUSE = 0.3  # seconds between two looks at the files
ALL_PASSED = "Every exercise is passed."
ANY_HINT = (
    "Go up the forward lines from the loss. A value's gradient is the sum, over the lines that use "
    "it, of the gradient of that line's result times the line's local derivative."
)


@contextmanager
def _any_console() -> Iterator[None]:
    """Let a console print an escape for what it cannot encode, such as δ."""
    console = sys.stdout
    if not isinstance(console, io.TextIOWrapper):
        yield
        return
    errors = console.errors
    console.reconfigure(errors="backslashreplace")
    try:
        yield
    finally:
        console.reconfigure(errors=errors)


@_any_console()
def init(folder: Folder, *, course: Course = None) -> None:
    """Write each exercise and its diagram into a folder. Files that are there stay as they are."""
    book = Workbook(folder, course)
    if book.holds_another_course():
        raise ExerciseError(f"{folder} holds another course; choose a new folder")
    stubs = {exercise: stub(exercise) for exercise in book.course}  # a faulty course writes nothing
    book.folder.mkdir(parents=True, exist_ok=True)
    if book.source:
        create(book.folder / COURSE_NOTE, str(book.source).encode())
    written = 0
    for exercise, text in stubs.items():
        written += create(book.path(exercise), text.encode())
        picture = book.path(exercise).with_suffix(".svg")
        if not picture.exists() and (svg := svg_of(diagram(exercise))):
            create(picture, svg)
    kept = len(stubs) - written
    print(
        f"Exercises written to {folder}: {written}." + f" Left as they were: {kept}." * (kept > 0)
    )
    first = book.path(book.course[0]).name
    print(f"Go to that folder, open {first}, and run: tinygrad-bp learn watch")


@_any_console()
def check(
    exercise: Name | Backward = None,
    backward: Backward | None = None,
    *,
    folder: Folder = ".",
    course: Course = None,
) -> Mark:
    """Mark an exercise on fresh inputs and print the feedback. The result is true on a pass.

    In a notebook, pass the function itself: `check("sigmoid", backward)`, or `check(backward)`.
    """
    book = Workbook(folder, course)
    if callable(exercise):
        exercise, backward = None, exercise
    if backward is None:
        return _check_file(book, exercise)
    backward = inspect.unwrap(backward)  # marking reads its source
    chosen = (exercise is not None and book.find(exercise)) or book.answered_by(backward)
    result = attempt(chosen, backward)
    print(_feedback(chosen.name, result))
    _point_out_edit(chosen, backward, result)
    _show_graph(result.report, None)
    return result


@_any_console()
def watch(exercise: Name = None, *, folder: Folder = ".", course: Course = None) -> None:
    """Check again whenever a file is saved, until there is nothing left to pass, or Ctrl-C."""
    book = Workbook(folder, course)
    while True:
        seen = _saves(book)
        if _check_file(book, exercise):
            return
        print("\nSave the file to check it again. Ctrl-C stops.", flush=True)
        try:
            while _saves(book) == seen:
                time.sleep(PAUSE)
        except KeyboardInterrupt:
            return
        print("\n" + "-" * WIDTH)


@_any_console()
def overview(*, folder: Folder = ".", course: Course = None) -> None:
    """Print each exercise and how far it has got."""
    book = Workbook(folder, course)
    book.require_files()
    with silenced():
        marks = {book.path(e).name: attempt(e, book.path(e)) for e in book.course}
    for name, result in marks.items():
        status = "passed" if result else result.message
        print(f"{name:<{max(map(len, marks))}}  {textwrap.shorten(status, 64, placeholder=' ...')}")
    print(f"\n{sum(map(bool, marks.values()))} of {len(marks)} passed")


@_any_console()
def hint(
    exercise: Name = None, count: int = 1, *, folder: Folder = ".", course: Course = None
) -> None:
    """Print an exercise's first `count` hints."""
    if count < 1:
        raise ExerciseError(f"ask for at least 1 hint, not {count}")
    chosen = Workbook(folder, course).find(exercise)
    if chosen is None:
        print(ALL_PASSED)
        return
    hints = chosen.hints or [ANY_HINT]
    for number, text in enumerate(hints[:count], start=1):
        print(textwrap.fill(f"{chosen.name}, hint {number} of {len(hints)}: {text}", WIDTH))
    if count < len(hints):
        print(f"For the next: tinygrad-bp learn hint {chosen.name} --count {count + 1}")


@_any_console()
def solution(exercise: Name = None, *, folder: Folder = ".", course: Course = None) -> None:
    """Print the worked key and the model answer. No file is written."""
    chosen = Workbook(folder, course).find(exercise)
    if chosen is None:
        print(ALL_PASSED)
        return
    print(f"{chosen.name}: the chain rule, on sample inputs\n\n{worked_key(chosen)}")
    if chosen.solution:
        print(f"\nA model answer:\n\n{model_answer(chosen.solution)}", end="")


def _check_file(book: Workbook, name: Name) -> Mark:
    exercise = book.find(name)
    if exercise is None:
        print(ALL_PASSED)
        return Mark(True, ALL_PASSED)
    if name is None and (place := book.course.index(exercise)):
        last = book.path(book.course[place - 1]).name
        print(f"Passed up to {last}: {place} of {len(book.course)}.\n")
    path = _file_meant(book, exercise, name)
    result = attempt(exercise, path)
    print(_feedback(path.name, result))
    _point_out_edit(exercise, path, result)
    _show_graph(result.report, path)
    if not result:
        print(f"\nFor a hint: tinygrad-bp learn hint {exercise.name}")
    return result


def _file_meant(book: Workbook, exercise: Exercise, name: Name) -> Path:
    """A file that is named outright is the one to mark, wherever it is."""
    return book.folder / str(name) if str(name).endswith(".py") else book.path(exercise)


def _feedback(title: str, result: Mark) -> str:
    if result:
        return f"{title}: PASS, {result.message}"
    lines = [f"{title}: not passed yet"]
    if result.report is None:
        lines.append(
            textwrap.fill(result.message, WIDTH, initial_indent="  ", subsequent_indent="  ")
        )
    if result.right and result.report is None:  # a report lists them itself
        lines.append(f"  right so far: {', '.join(result.right)}")
    if result.first_wrong and result.missing:
        lines.append(f"  not done yet: {', '.join(result.missing)}")
    if result.report is not None:
        lines += ["", str(result.report)]
    return "\n".join(lines)


def _point_out_edit(exercise: Exercise, work: Path | Backward, result: Mark) -> None:
    """Another spelling of the forward code does no harm, so speak only of a wrong answer's."""
    if result.first_wrong and (edit := edit_of_forward(exercise, work)):
        print(f"\n{textwrap.fill(edit, WIDTH)}")


def _show_graph(report: Report | None, beside: Path | None) -> None:
    """Save the marked graph beside the learner's file, and show it in a notebook."""
    if report is None or (svg := svg_of(report.draw())) is None:
        return
    if beside:
        with suppress(OSError):  # the feedback stands without it, as in a read-only folder
            print(f"\nThe marked graph: {save_marked(svg, beside).name}")
    if "ipykernel" in sys.modules:
        sys.modules["IPython.display"].display({"image/svg+xml": svg.decode()}, raw=True)


def _saves(book: Workbook) -> dict[Path, tuple[int, int]]:
    """The time and size of each Python file in the folder."""
    saves = {}
    for path in book.folder.glob("*.py"):
        with suppress(FileNotFoundError):  # some editors save by removing the file first
            status = path.stat()
            saves[path] = (status.st_mtime_ns, status.st_size)
    return saves
