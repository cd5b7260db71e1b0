"""The user's function as something to run again and again, on other numbers each time."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

import numpy as np

from tinygrad_bp.checking import tracing
from tinygrad_bp.checking.inputs import Arguments, Array, Form, Parameters, numbers_of
from tinygrad_bp.checking.recorder import Recorded
from tinygrad_bp.checking.state import State
from tinygrad_bp.compiler.switch import uncompiled
from tinygrad_bp.engine import enable_grad
from tinygrad_bp.nn.module import Module
from tinygrad_bp.value import Tensor, Value
from tinygrad_bp.value.promotion import MIXING_ALLOWED
from tinygrad_bp.value.views import current_node

T = TypeVar("T")

# What code raises when it is given the wrong kind of thing, or numbers outside its domain.
_WRONG_KIND = (AttributeError, TypeError, IndexError)
_OUT_OF_DOMAIN = (ArithmeticError, ValueError, RuntimeError, AssertionError)


class Program:
    """`f` with its inputs.

    form   what `f` is given: "plain" arrays and numbers, or "values"
    point  the numbers of each leaf of the inputs, in float64
    loss   what `f` returns there
    """

    inputs: Arguments | Parameters
    form: Form

    def __init__(self, f: Callable[..., Any], inputs: Any, state: State) -> None:
        self.f = f
        self._state = state
        self._streams: list[int] | None = None
        self.loss = loss_of(self._first_run(inputs))
        self._streams = state.streams.moved()  # to rewind the rest would cost more than a run
        if not any(array.size for array in self.point):
            raise ValueError(
                "check found nothing to differentiate by. Pass floats, arrays or Values as the "
                "inputs, or a Module with parameters that require grad."
            )

    def _first_run(self, inputs: Any) -> Any:
        """Find out how `f` wants to be called: on arrays or Values, with integers varied or not."""
        ways: list[Arguments | Parameters]
        if isinstance(inputs, Module):
            ways = [Parameters(inputs)]
        else:
            inputs = inputs if isinstance(inputs, tuple | list) else (inputs,)
            ways = [Arguments(self.f, inputs, vary_integers) for vary_integers in (True, False)]
        errors = []
        for self.inputs in ways:
            self.point = [leaf.array for leaf in self.inputs.leaves]
            forms: list[Form] = ["values"] if self.inputs.holds_values else ["plain", "values"]
            for self.form in forms:
                try:
                    result, _ = self.run(watcher=tracing.saving_into(self._state))
                except (*_WRONG_KIND, RuntimeError) as error:
                    errors.append(error)
                    continue
                if self.form == "values" or not isinstance(result, Value):
                    return result
        raise errors[0]

    def run(
        self, point: Sequence[Array] | None = None, form: Form | None = None, watcher: Any = None
    ) -> tuple[Any, list[Any]]:
        """What `f` returns, and the node of each leaf if the run was recorded."""
        self._state.restore(self._streams)
        with self.inputs.holding(point or self.point, form or self.form) as (arguments, leaves):
            nodes = [node_of(leaf) for leaf in leaves]
            with watcher or nullcontext():
                return self.f(*arguments), nodes

    def loss_at(
        self, point: Sequence[Array] | None = None, form: Form | None = None, watcher: Any = None
    ) -> float:
        """The loss after a nudge, or NaN if that has left the function's domain."""
        try:
            return loss_of(self.run(point, form, watcher)[0])
        except _OUT_OF_DOMAIN:
            return math.nan

    def call(self, function: Callable[..., T], point: Sequence[Array] | None = None) -> T:
        """Call another function of the same inputs, with the same random numbers.

        What it changes is saved first, except at another `point`: that is for reruns of `f`.
        """
        self._state.restore(self._streams if point else None)
        with (
            self.inputs.holding(point or self.point, self.form) as (arguments, _),
            nullcontext() if point else tracing.saving_into(self._state),
        ):
            return function(*arguments)


@contextmanager
def isolated(f: Callable[..., Any], inputs: Any) -> Iterator[Program]:
    """The program of `f`, to be run at will. On leaving, all that the runs changed is put back."""
    if not callable(f):
        raise TypeError(
            f"check takes the function that computes the loss, not a {type(f).__name__}"
        )
    if getattr(type(f), "_is_compiled", False):
        f = vars(f).get("__wrapped__", f)  # whose variables name the data
    state = State()
    # The inputs become float64, while the data and layers that f closes over may be float32.
    mixing = MIXING_ALLOWED.set(True)
    try:
        with np.errstate(all="ignore"), enable_grad(), uncompiled():
            program = Program(f, inputs, state)
            try:
                yield program
            finally:
                program.loss_at()  # whatever f stores, as in self.hidden = ..., ends up unnudged
    finally:
        MIXING_ALLOWED.reset(mixing)
        state.restore()


def node_of(thing: Any) -> Any:
    """The place of a Value or a recorded array in the graph, or None."""
    thing = thing.tensor if isinstance(thing, Recorded) else thing
    if not isinstance(thing, Value):
        return None
    return current_node(thing) if isinstance(thing, Tensor) else thing._node


def loss_of(result: Any) -> float:
    """The one number that `f` returned."""
    advice = "check: f must return the loss, a single real number, but it returned"
    if isinstance(result, tuple | dict) or result is None:
        raise TypeError(f"{advice} {'None' if result is None else 'a ' + type(result).__name__}.")
    array = numbers_of(result.tensor if isinstance(result, Recorded) else result)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{advice} a {type(result).__name__} of dtype {array.dtype}.")
    if array.size != 1:
        raise ValueError(f"{advice} shape {array.shape}. Reduce it with .sum() or .mean().")
    return float(array.item())
