"""Running the backward pass again with a mistake in it, and comparing with the user's numbers."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tinygrad_bp.checking.diagnosis.graph import Gradients, Step
from tinygrad_bp.checking.diagnosis.mistake import Mistake
from tinygrad_bp.checking.diagnosis.steps import Network
from tinygrad_bp.checking.inputs import Array
from tinygrad_bp.engine import Node


@dataclass(eq=False)
class Claim:
    """A gradient that the user gave, beside the right one."""

    name: str
    node: Node
    hand: Array
    right: Array
    wrong: bool
    tolerance: float  # as a fraction of the gradient
    floor: float  # the rounding of terms that cancel, as in a gradient that should be zero

    def matches(self, gradient: Array) -> bool:
        """Whether the user's numbers are these. A single number may fill the whole array."""
        hand, gradient = self.hand.squeeze(), np.squeeze(gradient)
        if gradient.shape not in (hand.shape, ()) and gradient.shape != hand.shape[-1:]:
            return False
        size = max(np.abs(hand).max(initial=0), np.abs(self.right).max(initial=0))
        allowed = self.tolerance * size + self.floor
        if self.wrong and self.hand.shape == self.right.shape:
            # However small the error is, the replay must account for nearly all of it.
            allowed = min(allowed, 0.01 * np.abs(self.hand - self.right).max())
        return math.isfinite(size) and bool(np.abs(hand - gradient).max(initial=0) <= allowed)

    def allows(self, gradient: Array) -> bool:
        """Whether a replay leaves this gradient alone, or changes it to what the user has."""
        unchanged = gradient.shape == self.right.shape and np.allclose(
            gradient, self.right, self.tolerance, self.floor
        )
        return unchanged or self.matches(gradient)


@dataclass
class Replay:
    """A mistake, made at some steps. Its error is multiplied by `amount`."""

    net: Network
    mistake: Mistake
    steps: Sequence[Step]
    amount: float = 1.0

    def run(self, within: Container[Node] | None = None) -> Gradients:
        """The gradients that result: of all nodes or, sooner, of those `within`."""
        right = self.net.recording.gradient
        if not self.mistake.carried:
            shown = {s.source: self.mistake.error(self.net, s, right) for s in self.steps}
            return lambda node: shown[node] if node in shown else right(node)

        errors: dict[Node, Any] = {}

        def gradient(node: Node) -> Array:
            return np.asarray(right(node) + errors.get(node, 0.0))

        # The backward pass is linear, so only the errors need to be carried back.
        steps_to = defaultdict(list)
        for step in self.steps:
            steps_to[step.source].append(step)
        for node in reversed(self.net.nodes):
            error = errors.get(node)
            if error is None and node not in steps_to:
                continue
            errors[node] = error = 0.0 if error is None else error
            for step in steps_to.get(node, ()):
                error = error + self.amount * self.mistake.error(self.net, step, gradient)
            errors[node] = error
            for parent, share in self.net.send_back(node, error):
                if within is None or parent in within:
                    errors[parent] = errors[parent] + share if parent in errors else share
        return gradient

    def fit(self, claim: Claim) -> bool:
        """Find the amount that gives the claim's numbers, by the secant method."""
        if claim.hand.shape != claim.right.shape:
            return False
        before, reached = 0.0, claim.right
        self.amount = -0.5
        for _ in range(12):
            gradient = self.run(self.net.after_first)(claim.node)
            if before and claim.matches(gradient):
                return True
            rise, missing = (gradient - reached) / (self.amount - before), claim.hand - gradient
            change = float(np.vdot(rise, missing) / np.vdot(rise, rise))
            left = np.linalg.norm(missing - change * rise)
            if not left < 0.5 * np.linalg.norm(claim.hand - claim.right):
                return False
            if abs(change) <= 1e-9 * abs(self.amount):
                return claim.matches(gradient)
            before, reached = self.amount, gradient
            self.amount += change
        return False


def groups(net: Network, steps: Sequence[Step]) -> Iterator[tuple[Step, ...]]:
    """The sets of steps that one wrong line may spoil: a layer, a part of it, or many layers."""
    seen = set()
    for alike in _split(steps, lambda step: step.variant):
        alike.sort(key=lambda step: (-net.layer[step.result], -step.result.order))
        layers = _split(alike, lambda step: (net.layer[step.result], step.kind))
        candidates = list(layers)
        for layer in layers:
            candidates += _split(layer, lambda step: net.instruction(step.result))
            candidates += [[step] for step in layer if len(layer) <= 4]
        looped = _split(alike, lambda step: (net.instruction(step.result), step.kind))
        for many in (*looped, *_split(alike, lambda step: step.kind), alike):
            top = net.layer[many[0].result]  # the output layer often has a line of its own
            candidates += [many, [step for step in many if net.layer[step.result] < top]]
        candidates += _split(alike, lambda step: (net.layer[step.result], not step.kind))
        candidates += _split(alike, lambda step: not step.kind)
        for group in map(tuple, candidates):
            if group and group not in seen:
                seen.add(group)
                yield group


def _split(steps: Sequence[Step], key: Callable[[Step], Any]) -> list[list[Step]]:
    parts = defaultdict(list)
    for step in steps:
        parts[key(step)].append(step)
    return list(parts.values())
