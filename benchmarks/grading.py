"""Time `tinygrad-bp grade` on a made-up class: python -m benchmarks.grading [SUBMISSIONS]."""

import argparse
import ast
import csv
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tinygrad_bp.exercises.exercise import Exercise, file_name, load_course
from tinygrad_bp.exercises.stubs import model_answer, stub

GOAL_SECONDS = 3  # for each submission: 100 in five minutes
PERCENT = {"right": 72, "slip": 18, "stub": 6, "syntax": 1.8, "exception": 2, "loop": 0.2}
FAULTS = {"syntax": "x = (", "exception": "x = undefined", "loop": "while True: pass"}


def with_slip(source: str, chance: random.Random) -> str:
    """The answer with one gradient negated, doubled, or short of a factor or a term."""
    module = ast.parse(source)
    statements = [node for node in ast.walk(module.body[-1]) if isinstance(node, ast.Assign)]
    gradients = [node for node in statements if ast.unparse(node).startswith("d")]
    line = chance.choice(gradients or statements)
    slips = [f"-({ast.unparse(line.value)})", f"2 * ({ast.unparse(line.value)})"]
    if isinstance(line.value, ast.BinOp):
        slips += [ast.unparse(line.value.left)] * 2
    line.value = ast.parse(chance.choice(slips), mode="eval").body
    return ast.unparse(module)


def answer(exercise: Exercise, kind: str, chance: random.Random) -> str:
    """The text of a student's file."""
    if kind == "stub":
        return stub(exercise)
    source = model_answer(exercise.solution)
    if kind == "slip":
        return with_slip(source, chance)
    return source + FAULTS.get(kind, "")


def make_class(folder: Path, size: int) -> list[tuple[str, str]]:
    """Write the submissions, and return the student and exercise of each untouched answer."""
    course, chance, right = load_course(), random.Random(0), []
    for number in range(size):
        student = folder / f"student {number + 1}"
        student.mkdir(parents=True)
        for exercise in course:
            (kind,) = chance.choices(list(PERCENT), list(PERCENT.values()))
            text = answer(exercise, kind, chance)
            (student / file_name(exercise, course)).write_text(text, encoding="utf-8")
            if kind == "right":
                right.append((student.name, exercise.name))
    return right


def load() -> str:
    """The machine's load over the last minute."""
    return f"{os.getloadavg()[0]:.1f}" if hasattr(os, "getloadavg") else "unknown"


def main() -> None:
    """Make the class, grade it, and fail if that is slow or a right answer does not pass."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("submissions", type=int, nargs="?", default=100)
    size = parser.parse_args().submissions
    with tempfile.TemporaryDirectory() as name:
        right = make_class(Path(name, "class"), size)
        sheet = Path(name, "grades.csv")
        command = [sys.executable, "-m", "tinygrad_bp", "grade", Path(name, "class"), "-o", sheet]
        load_before, start = load(), time.perf_counter()
        subprocess.run([*command, "--seed", "0"], check=True)
        seconds = time.perf_counter() - start
        with sheet.open(encoding="utf-8-sig", newline="") as file:
            rows = {row["submission"]: row for row in csv.DictReader(file)}

    print(f"{size} submissions in {seconds:.0f} s; the goal is under {GOAL_SECONDS * size} s.")
    print(f"{os.cpu_count()} logical cores, load {load_before} before and {load()} after.")
    if refused := [(student, name) for student, name in right if rows[student][name] != "1"]:
        sys.exit(f"Right answers did not pass: {refused}")
    sys.exit(seconds >= GOAL_SECONDS * size)


if __name__ == "__main__":
    main()
