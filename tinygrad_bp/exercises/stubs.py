"""The text of a learner's file, written from the source of an exercise's functions."""

from __future__ import annotations

import ast
import inspect
import re
import sys
import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_bp.exercises.exercise import Exercise, ExerciseError
from tinygrad_bp.exercises.marking import trials
from tinygrad_bp.exercises.truth import right_answers

Function = Callable[..., Any]

WIDTH = 88


def stub(exercise: Exercise) -> str:
    """A file with the lesson, the forward code, and a `backward` to fill in or to mend."""
    forward = exercise.forward
    if exercise.starter:
        task = "Mend backward()"
        shown, backward = [forward], _renamed(exercise.starter, "backward")
    else:
        task = "Replace each None in backward()"
        lines = _forward_lines(forward)
        shown = [forward] if lines is None or _may_call_forward(exercise) else []
        backward = _blank_backward(exercise, lines)
    lesson = "\n".join(
        textwrap.fill(line, WIDTH) if len(line) > 100 else line
        for line in inspect.cleandoc(exercise.lesson).splitlines()
    )
    command = f"{task}, then run: tinygrad-bp learn check {exercise.name}"
    head = "\n\n".join(filter(None, [exercise.name, lesson, command]))
    head = head.replace("\\", "\\\\").replace('"""', r"\"\"\"")
    code = _module([forward, exercise.starter or forward], shown, backward)
    return f'"""{head}\n"""\n\n{code}'


def model_answer(solution: Function) -> str:
    """The source of a solution and of all that it uses, fit to be a learner's file."""
    return _module([solution], [], _renamed(solution, "backward"))


def _may_call_forward(exercise: Exercise) -> bool:
    """Whether the answer is one, like a difference of two losses, that needs the function."""
    answer = exercise.solution or exercise.expected
    return answer is not None and exercise.forward.__name__ in answer.__code__.co_names


def _source(function: Function) -> str:
    if function.__name__ == "<lambda>":
        raise ExerciseError("a solution, starter or helper must be a function written with def")
    try:
        return _without_annotations(textwrap.dedent(inspect.getsource(function)).rstrip())
    except OSError:
        raise ExerciseError(f"the source of {function.__name__} must be in a file") from None


def _without_annotations(source: str) -> str:
    """A function without its types, since they would need imports of their own."""
    definition = _definition(source)
    typed_variables = [
        (ast.unparse(node.target), ast.get_source_segment(source, node.annotation))
        for node in ast.walk(definition)
        if isinstance(node, ast.AnnAssign)
    ]
    for name, annotation in typed_variables:
        source = source.replace(f"{name}: {annotation} =", f"{name} =")
    for parameter in ast.walk(definition.args):
        if isinstance(parameter, ast.arg):
            parameter.annotation = None
    header = f"def {definition.name}({ast.unparse(definition.args)}):"
    return re.sub(r"(?ms)^def .*?:(?= *(#[^\n]*)?$)", lambda _: header, source, count=1)


def _renamed(function: Function, name: str) -> str:
    return re.sub(r"(?m)^def \w+", f"def {name}", _source(function), count=1)


def _definition(source: str) -> ast.FunctionDef:
    definition = ast.parse(source).body[0]
    assert isinstance(definition, ast.FunctionDef)
    return definition


def _forward_lines(forward: Function) -> str | None:
    """The body with `loss =` for its return, or None if it does not simply end with one."""
    source = _source(forward)
    definition, lines = _definition(source), source.splitlines()
    body = definition.body[1:] if ast.get_docstring(definition) else definition.body
    last = body[-1]
    steps = [statement for statement in body[:-1] if not isinstance(statement, ast.FunctionDef)]
    returns_early = any(isinstance(node, ast.Return) for s in steps for node in ast.walk(s))
    if returns_early or not isinstance(last, ast.Return) or last.lineno == definition.lineno:
        return None
    if isinstance(last.value, ast.Name):
        del lines[last.lineno - 1 :]
    else:
        lines[last.lineno - 1] = lines[last.lineno - 1].replace("return", "loss =", 1)
    start = body[0].lineno - 1
    while lines[start - 1].lstrip().startswith("#"):
        start -= 1
    return textwrap.dedent("\n".join(lines[start:])).rstrip()


def _blank_backward(exercise: Exercise, forward_lines: str | None) -> str:
    code = exercise.forward.__code__
    taken = {*code.co_varnames, *code.co_cellvars, *code.co_names}
    answers = [right_answers(exercise, inputs) for inputs in trials(exercise, seed=0)]
    blanks, variables = [], {}
    for name in exercise.deltas:
        variable = ("" if exercise.expected else "d_") + re.sub(r"\W+", "_", name).strip("_")
        variables[name] = f"my_{variable}" if variable in taken else variable
        shape, *others = {answer[name].shape for answer in answers}
        blanks.append(
            f"{variables[name]} = None" + f"  # shape {shape}" * bool(shape and not others)
        )

    pairs = [f'"{name}": {variable}' for name, variable in variables.items()]
    result = f"return {{{', '.join(pairs)}}}"
    if len(result) > WIDTH:
        result = "\n".join(["return {", *(f"    {pair}," for pair in pairs), "}"])
    first = exercise.deltas[0]
    task = f"Backward: {variables[first]} is the gradient of the loss with respect to {first}."
    parts = [
        f"# Forward\n{forward_lines}" if forward_lines else "",
        "\n".join([f"# {'Your answers' if exercise.expected else task}", *blanks]),
        result,
    ]
    body = textwrap.indent("\n\n".join(filter(None, parts)), "    ")
    return f"def backward({', '.join(inspect.signature(exercise.forward).parameters)}):\n{body}"


def _module(users: list[Function], shown: list[Function], backward: str) -> str:
    """The imports, constants and helpers that `users` need, then `shown`, then `backward`."""
    needed: dict[str, Any] = {"np": np}
    for function in users:
        _gather(function, needed)
    needed |= {function.__name__: function for function in shown}

    imports, constants, functions = [], [], []
    for name, thing in needed.items():
        if inspect.ismodule(thing):
            imports.append(f"import {thing.__name__}" + f" as {name}" * (name != thing.__name__))
        elif _is_helper(thing):
            functions.append(_renamed(thing, name))
        elif callable(thing) and _is_from_library(thing):
            alias = f" as {name}" * (name != thing.__name__)
            imports.append(f"from {_home(thing)} import {thing.__name__}{alias}")
        else:
            constants.append(f"{name} = {_literal(name, thing)}")
    top = "\n\n".join("\n".join(lines) for lines in (sorted(imports), constants) if lines)
    return "\n\n\n".join([top, *functions, backward]) + "\n"


def _gather(function: Function, needed: dict[str, Any]) -> None:
    """Add what the function reads from outside itself, and what that reads in turn."""
    outside = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    own = {*function.__code__.co_varnames, *function.__code__.co_cellvars}
    for node in ast.walk(_definition(_source(function))):
        if isinstance(node, ast.Name) and node.id in outside.keys() - own - needed.keys():
            needed[node.id] = thing = outside[node.id]
            if _is_helper(thing):
                _gather(thing, needed)


def _home(thing: Any) -> str:
    return "numpy" if isinstance(thing, np.ufunc) else str(getattr(thing, "__module__", ""))


def _is_from_library(thing: Any) -> bool:
    return _home(thing).partition(".")[0] in {"numpy", *sys.stdlib_module_names}


def _is_helper(thing: Any) -> bool:
    return inspect.isfunction(thing) and not _is_from_library(thing)


def _literal(name: str, thing: Any) -> str:
    if isinstance(thing, np.ndarray):
        return f"np.array({_literal(name, thing.tolist())})"
    text = repr(thing.item() if isinstance(thing, np.generic) else thing)
    try:
        ast.literal_eval(text)
    except (ValueError, SyntaxError):
        raise ExerciseError(
            f"{name} cannot be written into a learner's file. Use functions, finite numbers and "
            "arrays of them, or pass it as an input."
        ) from None
    return text
