"""Exercises in backpropagation that mark themselves.

exercise.py  what an exercise is, and how a course is found
truth.py     the right answers
marking.py   what a learner's answers are worth
stubs.py     the learner's file
pictures.py  the diagram and the worked key
attempts.py  running the learner's code
edits.py     what a learner has changed in the forward code
workbook.py  the learner's folder
learn.py     the learner's commands, which commands.py puts on the command line
ladder/      the built-in course
grading/     marking a class
"""

from tinygrad_bp.exercises.exercise import Exercise
from tinygrad_bp.exercises.learn import check, hint, init, overview, solution, watch
from tinygrad_bp.exercises.pictures import diagram, worked_key
from tinygrad_bp.exercises.stubs import stub

# Named as the command is, but not in __all__, where `import *` would hide Python's own list.
list = overview

__all__ = [
    "Exercise",
    "init",
    "check",
    "watch",
    "hint",
    "solution",
    "stub",
    "diagram",
    "worked_key",
]
