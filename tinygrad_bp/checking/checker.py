"""check(): hand-derived, automatic and finite-difference gradients, side by side."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tinygrad_bp.checking import claims
from tinygrad_bp.checking.diagnosis import diagnose
from tinygrad_bp.checking.differences import measure_noise
from tinygrad_bp.checking.inputs import Arguments, Array, epsilon_of
from tinygrad_bp.checking.judging import DOUBTS, Conditions, Finding, Quantity, judge
from tinygrad_bp.checking.program import Program, isolated
from tinygrad_bp.checking.recording import Recording
from tinygrad_bp.checking.report import Report
from tinygrad_bp.engine import Node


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
    with isolated(f, inputs) as program:
        return _check(program, grad)


def _check(program: Program, grad: Any) -> Report:
    if not math.isfinite(program.loss):
        return Report([], doubt=f"the loss is {program.loss} at these inputs, so it has no slope")
    if program.loss_at() != program.loss:
        doubt = "f gives another loss each time it runs; seed its random numbers inside f"
        return Report([], doubt=doubt)

    notes: list[str] = []
    recording = _record(program, notes)
    quantities = _inputs(program, recording)
    nodes = {q.name: recording.leaves[i] for i, q in enumerate(quantities)} if recording else {}
    input_names = {quantity.name for quantity in quantities}
    doubt = ""
    if grad is not None:
        quantities, doubt = _claimed(program, recording, quantities, grad, notes, nodes)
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
        conditions.trust_autodiff, conditions.spare_doubts = False, DOUBTS
        findings = [judge(quantity, conditions) for quantity in quantities]
    # The delta just after a dead ReLU is not zero, but nothing behind it has been put to the test.
    of_inputs = [finding for finding in findings if finding.quantity.name in input_names]
    if findings and all(map(_is_flat, of_inputs or findings)):
        doubt = (
            "every gradient is zero here, as behind a dead ReLU, so a wrong formula would look "
            "right too; try other inputs"
        )
    if recording is None:
        return Report(findings, notes, doubt)
    # A replay goes by autodiff's rules, so it is worth nothing where they are refuted.
    mistake, places = diagnose(recording, [] if refuted else findings, nodes)
    return Report(findings, notes, doubt, mistake=mistake, places=places, recording=recording)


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


def _intermediate(name: str, recording: Recording, inputs: list[Quantity]) -> Quantity:
    node, value = recording.named[name]
    if node in recording.leaves:  # another name for an input
        return replace(inputs[recording.leaves.index(node)], name=name)
    return Quantity(
        name,
        value.astype(np.float64),
        partial(recording.loss_after, node) if recording.can_nudge(node) else None,
        recording.gradient(node),
        epsilon=inputs[0].epsilon,
        position=recording.position(node),
    )


def _means_input(hand: Array, parameter: Quantity, last: Quantity) -> bool:
    """Whether the gradient given for a rebound parameter can only be that of the input."""

    def fit(quantity: Quantity) -> int:
        right = np.squeeze(np.asarray(quantity.automatic))
        if right.shape != hand.squeeze().shape:
            return 0
        return 1 + np.allclose(hand.squeeze(), right, 1e-4, 1e-6 * np.abs(right).max(initial=0))

    return fit(parameter) > fit(last) or fit(parameter) == 2


def _claimed(
    program: Program,
    recording: Recording | None,
    inputs: list[Quantity],
    grad: Any,
    notes: list[str],
    nodes: dict[str, Node],
) -> tuple[list[Quantity], str]:
    """The quantities that the user gave gradients for, and a doubt if some cannot be found.

    The node of each intermediate is added to `nodes`.
    """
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
    may_be_rebound = isinstance(given, Mapping) and isinstance(program.inputs, Arguments)
    quantities = []
    for name, hand in hands.items():
        if recording and name in recording.named and (name not in by_name or may_be_rebound):
            last = _intermediate(name, recording, inputs)
            if name not in by_name or not _means_input(hand, by_name[name], last):
                by_name[name], nodes[name] = last, recording.named[name][0]
        quantity = by_name[name]
        shape = quantity.value.shape
        if hand.shape != shape and hand.squeeze().shape == quantity.value.squeeze().shape:
            notes.append(f"{name} has shape {shape}; its gradient was reshaped from {hand.shape}.")
            hand = hand.reshape(shape)
        rounding = max(quantity.epsilon, epsilon, epsilon_of(hand))
        quantity = replace(quantity, hand=hand.astype(np.float64), epsilon=rounding)
        if recording:
            quantity.blur = quantity.blur + recording.residue(nodes[name], rounding)
        quantities.append(quantity)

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
