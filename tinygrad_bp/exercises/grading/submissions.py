"""Finding the submissions in a class's folder, and the file for each exercise."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tinygrad_bp.exercises.exercise import Exercise, exercise_for

# Browsers and mail programs make x.py.txt and "x.py (1)" of x.py.
_PYTHON = re.compile(r"\.py(\.txt| ?\(\d+\))?$", re.IGNORECASE)
_UNREAD = {".zip", ".rar", ".7z", ".tar", ".gz", ".tgz", ".ipynb"}
_CLUTTER = {"__MACOSX", "__pycache__", "site-packages"}


@dataclass
class Submission:
    """A student's folder or single file.

    files   by an exercise's name, the files that are named after it
    others  Python files named after no exercise, archives, notebooks and unreadable folders
    """

    path: Path
    files: dict[str, list[Path]] = field(default_factory=dict)
    others: list[Path] = field(default_factory=list)

    def listed(self, paths: Sequence[Path]) -> str:
        """The names of some of its files, for a message."""
        folder = self.path if self.path.is_dir() else self.path.parent
        return ", ".join(path.relative_to(folder).as_posix() for path in paths)


def find_submissions(folder: Path, course: Sequence[Exercise]) -> list[Submission]:
    """One submission for each folder, Python file, archive or notebook in `folder`."""
    entries = sorted(folder.absolute().iterdir(), key=lambda path: (path.name.casefold(), path))
    return [
        _submission(entry, course)
        for entry in entries
        if not _is_clutter(entry.name) and (entry.is_dir() or _is_work(entry))
    ]


def _submission(path: Path, course: Sequence[Exercise]) -> Submission:
    submission = Submission(path)
    files = list(_walk(path, submission.others)) if path.is_dir() else [path]
    for file in files:
        # A lone file for a lone exercise may be named after its author.
        exercise = course[0] if len(files) == len(course) == 1 else exercise_for(file, course)
        if exercise and _PYTHON.search(file.name):
            submission.files.setdefault(exercise.name, []).append(file)
        else:
            submission.others.append(file)
    return submission


def _walk(folder: Path, unreadable: list[Path]) -> Iterator[Path]:
    for parent, folders, names in os.walk(
        folder, onerror=lambda error: unreadable.append(Path(error.filename))
    ):
        folders[:] = sorted(name for name in folders if not _is_clutter(name))
        if "pyvenv.cfg" in names:
            folders.clear()
        paths = (Path(parent, name) for name in sorted(names) if not _is_clutter(name))
        yield from filter(_is_work, paths)


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name in _CLUTTER


def _is_work(path: Path) -> bool:
    is_named_so = _PYTHON.search(path.name) or path.suffix.lower() in _UNREAD
    return bool(is_named_so) and os.path.isfile(path)
