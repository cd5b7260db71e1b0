"""check_step(): checking code that updates the weights and never shows its gradients."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tinygrad_bp.checking.checker import check
from tinygrad_bp.checking.claims import OfInputs, listed
from tinygrad_bp.checking.inputs import Array, Leaf, Recovered, epsilon_of, numbers_of
from tinygrad_bp.checking.judging import Finding
from tinygrad_bp.checking.program import Program, isolated
from tinygrad_bp.checking.report import Report
from tinygrad_bp.nn.module import Module

_ROUNDINGS = 16  # in a weight's last place: a step may add its update in many small parts
_FLOAT32_EPSILON = float(np.finfo(np.float32).eps)
_UPHILL = (
    "the step goes uphill: its sign is flipped; subtract a gradient, but add a delta that is made "
    "from (target - output)"
)


def check_step(f: Callable[..., Any], inputs: Any, step: Callable[..., Any], lr: float) -> Report:
    """Check that `step(*inputs)` moves each input by -lr times the gradient of `f(*inputs)`.

    f, inputs  as for `check`
    step       one step of plain gradient descent. It runs once, on float64 copies, which it changes
               in place or returns. With a Module, it takes that Module or nothing.
    lr         the learning rate that `step` uses

    >>> check_step(lambda w: np.sum(w**2), ([1.0, 2.0],), lambda w: w - 0.1 * 2 * w, 0.1).verdict
    'pass'
    """
    if not callable(step):
        raise TypeError(
            f"check_step takes the function that updates the weights, not a {type(step).__name__}"
        )
    if not 0 < lr < math.inf:
        raise ValueError(f"check_step needs the learning rate of the step, above 0, but lr is {lr}")
    with isolated(f, inputs) as program:
        after = _after_step(program, step, inputs)
        leaves = program.inputs.leaves
        gradients = {
            leaf.name: _recovered(leaf, after.get(leaf.name, leaf.array), float(lr))
            for leaf in leaves
        }

    def judged(names: list[str]) -> Report:
        return check(f, inputs, lambda *_: OfInputs({name: gradients[name] for name in names}))

    # A Value that requires grad is a weight. A plain array that stays put may be data.
    still = [name for name in gradients if name not in after]
    doubtful = still if after and not program.inputs.holds_values else []
    report = judged([name for name in gradients if name not in doubtful])
    if doubtful and report:
        whole = judged(list(gradients))
        doubt = (
            f"the updates are right, but step leaves {listed(doubtful, 60)} unchanged. Update "
            "every weight, and keep data out of the inputs: let f and step close over it"
        )
        return whole if whole else Report(report.findings, (), doubt, recording=report.recording)

    if report.first_wrong is not None and all(map(_is_negated, report.findings)):
        report.mistake = _UPHILL
    if not report:
        report.notes.append(f"By hand means (before - after) / lr, with lr = {lr:g}.")
    if report.verdict == "unsure" and "rounding" in report.reason:
        report.notes.append("A larger lr leaves more digits of the gradient in the weights.")
    if report.first_wrong in still:
        report.mistake = f"step leaves {report.first_wrong} unchanged"
        report.notes.append("A step must change its arguments in place (w -= ...) or return them.")
    return report


def _after_step(program: Program, step: Callable[..., Any], inputs: Any) -> dict[str, Array]:
    """The new numbers of each leaf that the step changed in place, or else returned."""
    source = program.inputs
    before = {leaf.name: leaf.array for leaf in source.leaves}

    def run(*arguments: Any) -> dict[str, Array]:
        if isinstance(inputs, Module):
            returned = step(inputs) if _needs_an_argument(step) else step()
            kept = {leaf.name: leaf.original for leaf in source.leaves}
        else:
            returned = step(*arguments)
            kept = source.found_in(arguments)
        changed = {
            name: array
            for name, array in _arrays(kept).items()
            if not np.array_equal(array, before[name])
        }
        return {**_returned_weights(program, returned, changed), **changed}

    after = program.call(run)
    for name, array in after.items():
        if array.shape != before[name].shape:
            raise ValueError(
                f"check_step: step turned {name} of shape {before[name].shape} into shape "
                f"{array.shape}. Its update was broadcast: sum it to the shape of {name} first."
            )
    return after


def _returned_weights(
    program: Program, returned: Any, changed: dict[str, Array]
) -> dict[str, Array]:
    """The new weights in what the step returned. Beside changes in place it may be, say, a loss."""
    source = program.inputs
    shapes = {leaf.name: leaf.array.shape for leaf in source.leaves}
    if returned is None or isinstance(returned, Module):
        return {}
    readings: list[Any] = [[returned]] if len(source.names) == 1 else []
    if isinstance(returned, Mapping):
        readings.append([returned.get(name) for name in source.names])
    elif isinstance(returned, tuple | list):
        readings.append(returned)
    elif not changed:
        readings.append([returned])

    candidates = [found for reading in readings if (found := _arrays(source.found_in(reading)))]
    for found in candidates:
        fits = all(array.shape == shapes[name] for name, array in found.items())
        agrees = all(np.array_equal(found.get(name, ()), new) for name, new in changed.items())
        if fits and agrees:
            return found
    return candidates[-1] if candidates and not changed else {}


def _arrays(things: dict[str, Any]) -> dict[str, Array]:
    """The numbers of those things that are numbers."""
    arrays = {}
    for name, thing in things.items():
        try:
            arrays[name] = numbers_of(thing)
        except ValueError:  # parts of unequal shapes
            continue
    return {name: array for name, array in arrays.items() if array.dtype.kind in "iuf"}


def _needs_an_argument(step: Callable[..., Any]) -> bool:
    try:
        inspect.signature(step).bind()
    except TypeError:
        return True
    return False


def _recovered(leaf: Leaf, after: Array, lr: float) -> Recovered:
    """The gradient that a step implies. The digits that the weight could not hold are lost."""
    with np.errstate(all="ignore"):
        gradient = np.asarray((leaf.array - after) / lr)
    size = np.abs(np.nan_to_num(gradient, posinf=0, neginf=0))
    recovered = gradient.view(Recovered)
    recovered.blur = (
        _ROUNDINGS * epsilon_of(after) * (np.abs(leaf.array) / lr + size)
        + _ROUNDINGS * leaf.epsilon * size.max(initial=0)  # float32 weights, float32 gradients
        + _FLOAT32_EPSILON * size  # the step may hold lr as a float32
    )
    return recovered


def _is_negated(finding: Finding) -> bool:
    """Whether the gradient is the true one with the other sign, wherever that is known."""
    quantity = finding.quantity
    if quantity.hand is None:
        return False
    rounding = max(1e-6, 1000 * quantity.epsilon) * np.abs(quantity.hand).max(initial=0)
    slack = np.asarray(quantity.blur + rounding)
    automatic = quantity.automatic
    if automatic is not None and not (np.abs(quantity.hand + automatic) <= slack).all():
        return False
    measured = finding.entries.items()
    return all(slope.admits(-quantity.hand.flat[i], slack.flat[i]) for i, (_, slope) in measured)
