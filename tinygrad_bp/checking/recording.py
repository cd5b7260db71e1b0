"""One run of the function with its graph: the automatic gradients, and what else it tells."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np

from tinygrad_bp.checking.inputs import Array, Form, epsilon_of, numbers_of
from tinygrad_bp.checking.program import Program, loss_of, node_of
from tinygrad_bp.checking.stand_in import standing_in
from tinygrad_bp.checking.tracing import Call, Trace, nudging
from tinygrad_bp.engine import Dropped, Node, backpropagate, clock, no_grad
from tinygrad_bp.ops import windows

_CORNERED = {
    *("relu", "leaky_relu", "abs", "hardtanh", "clamp", "clamp_min", "clamp_max"),
    *("maximum", "minimum", "max", "min", "max_pool"),
}


class Recording:
    """The graph of one run, after a backward pass that touches no .grad.

    leaves     the node of each leaf of the inputs
    named      the node and the numbers of each variable that depends on the inputs
    gradients  the gradient of each node that leads to the loss
    """

    def __init__(self, program: Program) -> None:
        self.form: Form = "recorded" if program.form == "plain" else "values"
        self._program = program
        self._start = next(clock)
        self._with_stand_ins = False
        result, self.leaves = self._record()
        trace = self._trace
        self.loss = loss_of(result)
        self._right: dict[Node, Array] = {}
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

    def _record(self) -> tuple[Any, list[Any]]:
        """Run the code. If it leaves the graph, try again with stand-ins for its numpy."""
        self._trace = Trace()
        try:
            return self._program.run(form=self.form, watcher=self._under(self._trace.watching()))
        except (TypeError, ValueError):
            if self.form == "values" or self._with_stand_ins:
                raise
        self._with_stand_ins = True
        return self._record()

    @contextmanager
    def _under(self, watcher: Any) -> Iterator[None]:
        with standing_in(self._program.f) if self._with_stand_ins else nullcontext(), watcher:
            yield

    def can_nudge(self, node: Node) -> bool:
        """Whether the node was seen being made."""
        return node.order in self._trace.moments

    def loss_after(self, node: Node, nudge: Array) -> float:
        """The loss of another run, in which `nudge` is added to this node as it is made."""
        watcher = self._under(nudging(self._trace.moments[node.order], nudge))
        return (
            self._program.loss_at(form=self.form, watcher=watcher) - self.loss + self._program.loss
        )

    def value(self, node: Node) -> Array:
        """The numbers of a node as it was made, in float64; NaN if they were never seen."""
        if node.op and node.order in self._trace.arrays:
            return np.asarray(self._trace.arrays[node.order])
        if node in self.leaves:
            return self._program.point[self.leaves.index(node)]
        kept = node.values[0]
        return np.full(node.shape, np.nan if isinstance(kept, Dropped) else kept, np.float64)

    def calls(self, node: Node) -> tuple[Call, ...]:
        """The user's functions that were running when the node was made, the outermost first."""
        return self._trace.calls.get(node.order, ()) if node.op else ()

    def names(self) -> dict[Node, str]:
        """The best name of each node that has one. `zs[1]` tells more than a loop's `z`."""
        ranked = sorted(
            filter(self._is_own_name, self.named),
            key=lambda name: (name.startswith("_"), "[" not in name),
        )
        names = {self.named[name][0]: name for name in reversed(ranked)}
        leaves = zip(self.leaves, self._program.inputs.leaves, strict=True)
        return names | {node: leaf.name for node, leaf in leaves}

    def _is_own_name(self, name: str) -> bool:
        """False of the name that a value has only as the argument of some later function."""
        runs = [call.run for call in self.calls(self.named[name][0])]
        return not name.isidentifier() or self._trace.owners[name] in runs

    def _step(self, node: Node, gradient: Any) -> list[tuple[Node, Any]]:
        if node.order < self._start:
            return []  # made before the run, so it is a constant here
        shares = node.send_back(gradient)
        for parent, _ in shares:
            self._finished_at[parent] = node.order
        return shares

    def gradient(self, node: Node) -> Array:
        """The automatic gradient of a node, in float64."""
        if node not in self._right:
            self._right[node] = np.array(self.gradients.get(node, np.zeros(node.shape)), np.float64)
        return self._right[node]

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

    def residue(self, node: Node, epsilon: float) -> float:
        """How far from zero rounding may leave a gradient whose terms cancel; 0 for any other.

        A bias before a normalisation is such a case. Its terms may dwarf all the gradients.
        """
        moved = np.abs(np.asarray(self._disturbances.get(node, 0.0)))
        bound = max(1e-11, 8 * epsilon) * float(moved[np.isfinite(moved)].max(initial=0))
        return bound if np.abs(self.gradient(node)).max(initial=0) <= bound else 0.0

    @functools.cached_property
    def _disturbances(self) -> dict[Node, Any]:
        """How each gradient moves when every one on its way is off by up to its own size."""
        random = np.random.default_rng(0)
        seeds = {
            node: np.asarray(gradient * random.uniform(-1, 1, node.shape), node.dtype)
            for node, gradient in self.gradients.items()
        }
        with no_grad():
            return dict(backpropagate(seeds, self._step))

    def corners(self) -> int:
        """How many entries sit exactly on a corner, as of a relu, a clamp or a tied maximum."""
        return sum(self._corners(node) for node in self.gradients if node.order > self._start)

    def _corners(self, node: Node) -> int:
        name = node.op.name if node.op else ""
        if name not in _CORNERED:
            return 0
        x, *others = [
            kept if parent is None else self.value(parent)
            for parent, kept in zip(node.parents, node.values[1:], strict=True)
        ]
        if name == "max_pool":
            window = node.options["window"]
            candidates = windows.patches(x, window, -np.inf)
            places = tuple(range(1, x.ndim - 1))
            return _ties(candidates, places, np.max)
        if name in ("max", "min"):
            return _ties(x, node.options["axis"], np.max if name == "max" else np.min)
        limits = [node.options["low"], node.options["high"]] if name == "hardtanh" else others
        return sum(int(np.count_nonzero(x == limit)) for limit in limits or [0])


def _ties(x: Array, axes: tuple[int, ...], extreme: Any) -> int:
    """How many of the extremes along these axes are reached more than once."""
    return int(np.count_nonzero(np.sum(x == extreme(x, axes, keepdims=True), axes) > 1))
