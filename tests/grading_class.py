"""A course of two exercises, and ways to hand in and grade answers to it."""

import csv
import subprocess
import sys

COURSE = """\
import numpy as np
from tinygrad_bp.exercises import Exercise

def squash(z):
    a = 1 / (1 + np.exp(-z))
    return np.sum(a**2) / 2

def cube(x):
    return np.sum(x**3)

def draw(random):
    return (random.normal(size=(3, 2)),)

EXERCISES = [Exercise("squash", squash, draw, ("a", "z")), Exercise("cube", cube, draw, ("x",))]
"""
SQUASH = """\
import numpy as np
def backward(z):
    a = 1 / (1 + np.exp(-z))
    {}
    return {{"a": a, "z": a * a * (1 - a)}}
"""
CUBE = 'def backward(x):\n    return {"x": 3 * x**2}\n'


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())


def hand_in(folder, student, line_4="pass"):
    """Two right answers, but for what line 4 of the first does."""
    write(folder / "class" / student / "01_squash.py", SQUASH.format(line_4))
    write(folder / "class" / student / "02_cube.py", CUBE)


def command(folder, *options):
    write(folder / "course.py", COURSE)
    grade = [sys.executable, "-m", "tinygrad_bp", "grade"]
    return [*grade, "class", "--course", "course.py", *options]


def grade(folder, *options):
    """The finished command, and the rows of its CSV by submission."""
    done = subprocess.run(
        command(folder, *options), cwd=folder, capture_output=True, encoding="utf-8", timeout=120
    )
    assert done.returncode == 0, done.stderr
    with (folder / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        return done, {row["submission"]: row for row in csv.DictReader(file)}
