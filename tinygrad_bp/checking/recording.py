"""One run of the function with its graph: the automatic gradients, and what else it tells."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tinygrad_bp.checking.inputs import Array, Form, epsilon_of, numbers_of
from tinygrad_bp.checking.program import Program, loss_of, node_of
from tinygrad_bp.checking.tracing import Trace
from tinygrad_bp.engine import Dropped, Node, backpropagate, clock, no_grad
from tinygrad_bp.ops import elementwise, selection


class Recording:
    """The graph of one run, after a backward pass that touches no .grad.

    leaves     the node of each leaf of the inputs
    named      the node and the numbers of each variable that depends on the inputs
    moments    when each node came to be, for `tracing.nudging`
    gradients  the gradient of each node that leads to the loss
    """

    def __init__(self, program: Program) -> None:
        self.form: Form = "recorded" if program.form == "plain" else "values"
        self._start = next(clock)
        trace = Trace()
        result, self.leaves = program.run(form=self.form, watcher=trace.watching())
        self.loss = loss_of(result)
        self.moments = trace.moments
        self.named: dict[str, tuple[Node, Array]] = {
            name: (node_of(value), numbers_of(value))
            for name, value in trace.named_values().items()
        }
        self.gradients: dict[Node, Any] = {}
        self._finished_at: dict[Node, int] = {}
        root = node_of(result)
        if root is not None:
            with no_grad():
                self.gradients = dict(backpropagate({root: np.ones(root.shape)}, self._step))

    def _step(self, node: Node, gradient: Any) -> list[tuple[Node, Any]]:
        if node.order < self._start:
            return []  # made before the run, so it is a constant here
        shares = node.send_back(gradient)
        for parent, _ in shares:
            self._finished_at[parent] = node.order
        return shares

    def gradient(self, node: Node) -> Array:
        """The automatic gradient of a node, in float64."""
        return np.array(self.gradients.get(node, np.zeros(node.shape)), np.float64)

    def position(self, node: Node) -> float:
        """Where the node stands in the forward pass. An input stands just before its first use."""
        return node.order if node.op else self._finished_at.get(node, 0) - 0.5

    def epsilon(self) -> float:
        """The relative rounding of the narrowest dtype that the inputs pass through."""
        dtypes = {node.dtype for node in self.gradients if node.order > self._start}
        return max((epsilon_of(np.empty(0, dtype)) for dtype in dtypes), default=0.0)

    def noise(self) -> float:
        """How far rounding moves the loss: each value's last digit, times its gradient."""
        total = 0.0
        for node, gradient in self.gradients.items():
            value = node.values[0]
            if node.order > self._start and isinstance(value, np.ndarray | np.generic):
                effect = np.linalg.norm(np.multiply(gradient, value, dtype=np.float64))
                if math.isfinite(effect):
                    total = math.hypot(total, epsilon_of(np.asarray(value)) * effect)
        return total

    def corners(self) -> float:
        """How many entries sit exactly on the corner of a relu, abs, maximum or minimum."""
        count = 0
        for node in self.gradients:
            if node.op in (elementwise.relu, elementwise.abs, selection.maximum, selection.minimum):
                _, first, second, *_ = (*node.values, 0)
                if isinstance(first, Dropped):
                    return math.inf  # the graph has not kept the numbers
                count += int(np.count_nonzero(first == second))
        return count
