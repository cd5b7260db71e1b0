"""Noticing that a learner has changed the forward code, which marking does not follow."""

from __future__ import annotations

import ast
import inspect
import re
import textwrap
from pathlib import Path

from tinygrad_bp.exercises.attempts import Backward
from tinygrad_bp.exercises.exercise import Exercise, ExerciseError
from tinygrad_bp.exercises.stubs import stub

Place = tuple[str, str]  # a function, or "" outside of any, and the variable that is set there


def edit_of_forward(exercise: Exercise, work: Path | Backward) -> str | None:
    """A sentence on the first given line that the learner's code has in another form."""
    try:
        given, own = _given_lines(exercise), _lines(_parsed(work))
    except (OSError, SyntaxError, ExerciseError):  # there is no source to compare
        return None
    for place, line in given.items():
        if own.get(place, line) != line:
            return (
                f"You have `{own[place]}` where the exercise has `{line}`. Marking uses the "
                "exercise's forward code, not your copy, so derive the gradients of the original."
            )
    return None


def _given_lines(exercise: Exercise) -> dict[Place, str]:
    """The lines of the stub, but for those of `backward` that are the learner's to write."""
    forward = _lines(_parsed(exercise.forward)).values()
    copied = {re.sub("^return ", "loss = ", line) for line in forward}
    lines = _lines(ast.parse(stub(exercise))).items()
    return {place: line for place, line in lines if place[0] != "backward" or line in copied}


def _parsed(work: Path | Backward) -> ast.Module:
    """A file, or a function as if it were the file's `backward`."""
    if isinstance(work, Path):
        return ast.parse(work.read_bytes())
    module = ast.parse(textwrap.dedent(inspect.getsource(work)))
    if isinstance(definition := module.body[0], ast.FunctionDef):
        definition.name = "backward"
    return module


def _lines(module: ast.Module) -> dict[Place, str]:
    """The first statement that sets each variable, and each function's first `return`."""
    lines: dict[Place, str] = {}
    for part in module.body:
        function = part.name if isinstance(part, ast.FunctionDef) else ""
        statements = [node for node in ast.walk(part) if isinstance(node, ast.Assign | ast.Return)]
        for statement in sorted(statements, key=lambda statement: statement.lineno):
            line = ast.unparse(statement)
            variable = "return" if isinstance(statement, ast.Return) else line.partition(" = ")[0]
            lines.setdefault((function, variable), line)
    return lines
