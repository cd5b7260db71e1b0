"""The class's grades as a CSV file for a spreadsheet, and its mistakes as a tally."""

import csv
import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from tinygrad_bp.exercises.grading.results import Grade, Result, Status

LONGEST_CELL = 1000
# A spreadsheet that expects semicolons starts a cell after one, whatever the quotes say.
_FORMULA = re.compile(r"(^|;)(?=[\t\r]|[\s\"]*[=+\-@])")
_NUMBER_OR_DATE = re.compile(r"\d[\d\-/.,:eE ]*")
_NUMBER_THAT_SURVIVES = re.compile(r"[1-9]\d{0,10}")


def write_csv(path: Path, names: Sequence[str], grades: Sequence[Grade], separator: str) -> Path:
    """Write a row for each grade to `path`, or beside it if it exists. Return where it went."""
    header = ["submission", "score", "out of", *names, *(f"{n} feedback" for n in names), "note"]
    with _new_file(path) as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(header)
        for grade in grades:
            marks = [int(result.status is Status.PASSED) for result in grade.results]
            texts = [as_text(text) for text in (*map(_feedback, grade.results), grade.note)]
            writer.writerow([as_text(grade.name), grade.score, len(names), *marks, *texts])
    return Path(file.name)


def as_text(text: str) -> str:
    """The text, with an apostrophe wherever a spreadsheet would run it or change it."""
    if _NUMBER_OR_DATE.fullmatch(text) and not _NUMBER_THAT_SURVIVES.fullmatch(text):
        return f"'{text}"
    return _FORMULA.sub(r"\1'", text[:LONGEST_CELL])


def _feedback(result: Result) -> str:
    if result.status is Status.PASSED:
        return ""
    return f"{result.status}: {result.message}" if result.message else result.status


def _new_file(path: Path) -> TextIO:
    """Open the first of grades.csv, grades-2.csv, ... that does not exist."""
    free, count = path, 1
    while free.exists():
        count += 1
        free = path.with_stem(f"{path.stem}-{count}")
    # Excel reads UTF-8 only behind a byte order mark.
    return free.open("x", encoding="utf-8-sig", errors="backslashreplace", newline="")


def tally(names: Sequence[str], grades: Sequence[Grade]) -> str:
    """For each exercise, how many passed and how many made each mistake; then the totals."""
    lines = []
    for place, name in enumerate(names):
        results = [grade.results[place] for grade in grades]
        failed = [result for result in results if result.status is not Status.PASSED]
        lines.append(f"{name}: {len(results) - len(failed)} of {len(results)} passed")
        kinds = Counter(result.kind or result.status for result in failed)
        for kind, count in kinds.most_common():
            lines.append(f"{count:6}  {textwrap.shorten(kind, 120, placeholder=' ...')}")
    totals = Counter(result.status for grade in grades for result in grade.results)
    summary = ", ".join(f"{count} {status}" for status, count in totals.most_common())
    return "\n".join([*lines, "", f"In all: {summary}"])
