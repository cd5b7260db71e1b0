"""check(): hand-derived, automatic and finite-difference gradients, side by side."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tinygrad_bp.checking import claims, tracing
from tinygrad_bp.checking.differences import measure_noise
from tinygrad_bp.checking.inputs import Array, epsilon_of
from tinygrad_bp.checking.judging import Conditions, Finding, Quantity, judge
from tinygrad_bp.checking.program import Program
from tinygrad_bp.checking.recording import Recording
from tinygrad_bp.checking.report import Report
from tinygrad_bp.checking.state import State
from tinygrad_bp.engine import enable_grad
from tinygrad_bp.value.apply import MIXING_ALLOWED


def check(f: Callable[..., Any], inputs: Any, grad: Any = None) -> Report:
    """Check gradients of the loss `f(*inputs)` against autodiff and finite differences.

    f       the forward code, in plain NumPy or on Values; it returns one number
    inputs  a tuple of numbers, nested lists, arrays or Values; or a Module, and `f` takes nothing
    grad    the gradients you derived, or a function of the inputs that returns them: a tuple with
            one per input, or a dict by name, which may be partial and may name variables of `f`.
            Without it, autodiff itself is checked, with any custom Function or Activation.

    No input, .grad, buffer or random state is changed.

    >>> check(lambda x: np.sum(x**2), ([1.0, 2.0],), lambda x: 2 * x).verdict
    'pass'
    """
    if not callable(f):
        raise TypeError(
            f"check takes the function that computes the loss, not a {type(f).__name__}"
        )
    state = State()
    # The inputs become float64, while the data and layers that f closes over may be float32.
    mixing = MIXING_ALLOWED.set(True)
    try:
        with np.errstate(all="ignore"), enable_grad():
            program = Program(f, inputs, state)
            try:
                return _check(program, grad)
            finally:
                program.loss_at()  # whatever f stores, as in self.hidden = ..., ends up unnudged
    finally:
        MIXING_ALLOWED.reset(mixing)
        state.restore()


def _check(program: Program, grad: Any) -> Report:
    if not math.isfinite(program.loss):
        return Report([], doubt=f"the loss is {program.loss} at these inputs, so it has no slope")
    if program.loss_at() != program.loss:
        doubt = "f gives another loss each time it runs; seed its random numbers inside f"
        return Report([], doubt=doubt)

    notes: list[str] = []
    recording = _record(program, notes)
    quantities = _inputs(program, recording)
    doubt = ""
    if grad is not None:
        quantities, doubt = _claimed(program, recording, quantities, grad, notes)
    elif recording is None:
        return Report([], notes, "there is no automatic gradient to check, and no grad was given")
    quantities.sort(key=lambda quantity: -quantity.position)

    conditions = _conditions(program, recording, quantities)
    findings = [judge(quantity, conditions) for quantity in quantities]
    refuted = [finding.quantity.name for finding in findings if finding.refutes_autodiff]
    if refuted:
        notes.append(
            f"Autodiff disagrees with finite differences at {refuted[0]}, so they judge alone. "
            "Look for a cut in the graph, or a custom derivative that is wrong."
        )
        conditions.trust_autodiff = False
        findings = [judge(quantity, conditions) for quantity in quantities]
    if findings and all(map(_is_flat, findings)):
        doubt = (
            "every gradient is zero here, as behind a dead ReLU, so a wrong formula would look "
            "right too; try other inputs"
        )
    return Report(findings, notes, doubt)


def _record(program: Program, notes: list[str]) -> Recording | None:
    """The graph of a run, unless `f` is NumPy code that the recorder cannot follow."""
    if program.form == "values":
        return Recording(program)
    try:
        recording = Recording(program)
    except Exception as error:  # f has run on plain arrays, so the recorder is what it trips on
        why = str(error).rstrip(".")
    else:
        rounding = 100 * recording.noise()
        if math.isclose(recording.loss, program.loss, rel_tol=1e-12, abs_tol=rounding):
            return recording
        why = "the recorded run gives another loss"
    notes.append(f"f cannot be recorded: {why}. Finite differences alone judge its inputs.")
    return None


def _inputs(program: Program, recording: Recording | None) -> list[Quantity]:
    def loss_after(position: int, nudge: Array) -> float:
        point = list(program.point)
        point[position] = np.asarray(point[position] + nudge)
        return program.loss_at(point)

    quantities = []
    for position, leaf in enumerate(program.inputs.leaves):
        quantity = Quantity(leaf.name, leaf.array, partial(loss_after, position), None)
        quantity.position = position
        if recording:
            node = recording.leaves[position]
            quantity.automatic = recording.gradient(node)
            quantity.position = recording.position(node)
            quantity.epsilon = max(quantity.epsilon, recording.epsilon())
        quantities.append(quantity)
    return quantities


def _intermediate(
    name: str, program: Program, recording: Recording, inputs: list[Quantity]
) -> Quantity:
    node, value = recording.named[name]
    if node in recording.leaves:  # another name for an input
        return replace(inputs[recording.leaves.index(node)], name=name)
    moment = recording.moments.get(node.order)

    def loss_after(nudge: Array) -> float:
        watcher = tracing.nudging(recording.moments[node.order], nudge)
        return program.loss_at(form=recording.form, watcher=watcher) - recording.loss + program.loss

    return Quantity(
        name,
        value.astype(np.float64),
        loss_after if moment else None,
        recording.gradient(node),
        epsilon=inputs[0].epsilon,
        position=recording.position(node),
    )


def _claimed(
    program: Program,
    recording: Recording | None,
    inputs: list[Quantity],
    grad: Any,
    notes: list[str],
) -> tuple[list[Quantity], str]:
    """The quantities that the user gave gradients for, and a doubt if some cannot be found."""
    by_name = {quantity.name: quantity for quantity in inputs}
    known = dict.fromkeys([*by_name, *(recording.named if recording else ())])
    given = program.call(grad) if callable(grad) else grad
    hands: dict[str, Array] = {}
    unreachable = []
    for name, gradient in claims.by_name(given, program.inputs.names, known).items():
        try:
            hands.update(claims.resolved(name, gradient, known))
        except claims.UnknownName:
            if recording:
                raise
            unreachable.append(name)
    if not (hands or unreachable):
        raise ValueError("check: grad holds no gradient. To check autodiff alone, leave grad out.")

    # Gradients that were computed beforehand carry the rounding of the inputs as they were given.
    epsilon = 0.0 if callable(grad) else max(leaf.epsilon for leaf in program.inputs.leaves)
    quantities = []
    for name, hand in hands.items():
        if recording and name not in by_name:
            by_name[name] = _intermediate(name, program, recording, inputs)
        quantity = by_name[name]
        shape = quantity.value.shape
        if hand.shape != shape and hand.squeeze().shape == quantity.value.squeeze().shape:
            notes.append(f"{name} has shape {shape}; its gradient was reshaped from {hand.shape}.")
            hand = hand.reshape(shape)
        rounding = max(quantity.epsilon, epsilon, epsilon_of(hand))
        quantities.append(replace(quantity, hand=hand.astype(np.float64), epsilon=rounding))

    if skipped := [quantity.name for quantity in inputs if quantity.name not in hands]:
        notes.append(f"Not given, so not checked: {claims.listed(skipped, 70)}")
    doubt = f"without a recording, {claims.listed(unreachable)} cannot be checked"
    return quantities, doubt if unreachable else ""


def _conditions(
    program: Program, recording: Recording | None, quantities: list[Quantity]
) -> Conditions:
    random = np.random.default_rng(0)
    wobbles = [array * random.uniform(-1, 1, array.shape) for array in program.point]

    def along(distance: float) -> float:
        pairs = zip(program.point, wobbles, strict=True)
        return program.loss_at([np.asarray(array + distance * wobble) for array, wobble in pairs])

    noise = max(measure_noise(along), recording.noise() if recording else 0.0)
    # Autodiff sets the scale if it can, lest one wild entry by hand excuse all the others.
    gradients = [q.hand if q.automatic is None else q.automatic for q in quantities]
    sizes = [np.abs(g[np.isfinite(g)]).max(initial=0) for g in gradients if g is not None]
    one_corner = recording is not None and recording.corners() == 1
    return Conditions(program.loss, noise, float(max(sizes, default=0)), one_corner)


def _is_flat(finding: Finding) -> bool:
    slopes = [slope for _, slope in finding.entries.values()]
    return finding.verdict == "pass" and all(slope.size <= slope.error for slope in slopes)
