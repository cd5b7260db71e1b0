"""The right answers to an exercise, from its own forward function."""

from __future__ import annotations

import functools
import inspect
import pickle
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from tinygrad_bp.checking.inputs import Array
from tinygrad_bp.checking.program import isolated
from tinygrad_bp.checking.recording import Recording
from tinygrad_bp.exercises.exercise import Exercise, ExerciseError


@functools.cache
def traceable(forward: Callable[..., Any]) -> Callable[..., Any]:
    """`forward` and its helpers, copied into a module outside this package.

    The checker passes over the variables of tinygrad_bp's own code, and the ladder is part of that.
    """
    scopes: dict[int, dict[str, Any]] = {}

    def moved(f: Any) -> FunctionType:
        if id(f.__globals__) not in scopes:
            scope = scopes[id(f.__globals__)] = {**f.__globals__, "__name__": "<exercise>"}
            for name, thing in list(scope.items()):
                if inspect.isfunction(thing) and thing.__module__.startswith(str(__package__)):
                    scope[name] = moved(thing)
        scope = scopes[id(f.__globals__)]
        copy = FunctionType(f.__code__, scope, f.__name__, f.__defaults__, f.__closure__)
        copy.__kwdefaults__ = f.__kwdefaults__
        return copy

    return moved(forward)


def record(exercise: Exercise, inputs: tuple[Any, ...]) -> Recording:
    """The graph of the forward pass, with its names and gradients."""
    with isolated(traceable(exercise.forward), inputs) as program:
        return Recording(program)


def right_answers(exercise: Exercise, inputs: tuple[Any, ...]) -> dict[str, Array]:
    """What `backward` should return for these inputs."""
    return _right_answers(exercise, pickle.dumps(inputs))


@functools.lru_cache(maxsize=1024)  # a whole class is marked on the same inputs
def _right_answers(exercise: Exercise, pickled_inputs: bytes) -> dict[str, Array]:
    inputs = pickle.loads(pickled_inputs)
    if exercise.expected:
        known = dict(exercise.expected(*inputs))
    else:
        recording = record(exercise, inputs)
        nodes = {name: node for name, (node, _) in recording.named.items()}
        # A parameter that is bound again still means the input.
        nodes |= {name: node for node, name in recording.names().items() if node.op is None}
        known = {name: recording.gradient(node) for name, node in nodes.items()}
    if unknown := [name for name in exercise.deltas if name not in known]:
        raise ExerciseError(
            f"{exercise.name} asks for {unknown[0]!r}, but its answers are for {', '.join(known)}"
        )
    return {name: np.asarray(known[name], np.float64) for name in exercise.deltas}
