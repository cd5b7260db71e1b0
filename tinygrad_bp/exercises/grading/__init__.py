"""`tinygrad-bp grade`: mark a folder of submissions into a CSV file, and tally the mistakes."""

import argparse
import os
import random
import sys
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from pathlib import Path

from tinygrad_bp.exercises.exercise import ExerciseError, load_course
from tinygrad_bp.exercises.grading.pool import grade_class
from tinygrad_bp.exercises.grading.running import Limits
from tinygrad_bp.exercises.grading.sheet import tally, write_csv
from tinygrad_bp.exercises.grading.submissions import find_submissions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.epilog = "Submissions run with your rights: this is not a sandbox."
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="holds a folder or a file for each student")
    add("--course", type=Path, metavar="FILE.py", help="your own exercises (default: the ladder)")
    add(
        "-o",
        "--output",
        type=Path,
        default=Path("grades.csv"),
        metavar="FILE.csv",
        help="never overwritten: a number is added to the name (default: %(default)s)",
    )
    add(
        "--separator",
        choices=[",", ";"],
        default=",",
        metavar="CHARACTER",
        help="of the CSV: a comma (the default), or ; where Excel writes 0,5",
    )
    add(
        "--timeout",
        type=_between(float, 0.1, 86_400),
        default=Limits.seconds,
        metavar="SECONDS",
        help="for each file (default: %(default)s)",
    )
    add(
        "--memory",
        type=_between(int, 256, 2**24),
        default=Limits.megabytes,
        metavar="MB",
        help="for each submission's process, on Linux (default: %(default)s)",
    )
    add(
        "--jobs",
        type=_between(int, 1, 60),
        default=min(os.cpu_count() or 1, 8),
        help="submissions marked at once (default: the cores, up to 8)",
    )
    add("--seed", type=_between(int, 0, 2**63), help="of the inputs (default: a fresh one)")


def run(options: argparse.Namespace) -> None:
    """Carry out the command."""
    try:
        _grade(options)
    except (ExerciseError, OSError, BrokenExecutor) as error:
        sys.exit(f"tinygrad-bp grade: {error}")
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        sys.exit(130)


def _grade(options: argparse.Namespace) -> None:
    folder, output = options.folder, options.output
    if not folder.is_dir():
        raise ExerciseError(f"there is no folder {folder}")
    if output.is_dir() or not (output.parent.is_dir() and os.access(output.parent, os.W_OK)):
        raise ExerciseError(f"cannot write {output}; give --output a file in a writable folder")
    course = load_course(options.course)
    submissions = [
        submission
        for submission in find_submissions(folder, course)
        if not (options.course and submission.path.samefile(options.course))
    ]
    if not submissions:
        raise ExerciseError(f"{folder} has no submissions: put in a folder or .py file per student")

    seed = random.randrange(10**6) if options.seed is None else options.seed
    limits = Limits(options.timeout, options.memory)
    grades = grade_class(submissions, options.course, seed, limits, options.jobs)

    names = [exercise.name for exercise in course]
    written = write_csv(output, names, grades, options.separator)
    lines = [tally(names, grades)]
    lines += [f"Look at {grade.name}: {grade.note[:200]}" for grade in grades if grade.note]
    if written != output:
        lines.append(f"{output} exists, and is left as it was.")
    lines.append(f"Wrote {written}, marked with --seed {seed}.")
    encoding = sys.stdout.encoding or "utf-8"  # which may lack the letters of a student's name
    print("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding))


def _between(kind: Callable[[str], float], least: float, most: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= (value := kind(text)) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least} to {most}, not {text}")
        return value

    return number
