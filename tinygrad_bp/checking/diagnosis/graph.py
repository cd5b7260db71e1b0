"""The recorded graph as a diagnosis reads it: who uses what, in which layer, under which name."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tinygrad_bp.checking.inputs import Array
from tinygrad_bp.checking.recording import Recording
from tinygrad_bp.checking.tracing import Call
from tinygrad_bp.drawing.families import PRODUCTS, REARRANGING
from tinygrad_bp.engine import Node

Gradients = Callable[[Node], Array]


@dataclass(eq=False)
class Step:
    """A step of the backward pass that can be got wrong: from `result` back to `source`.

    One mistake may be repeated at several steps, if they are of the same `variant`.
    """

    result: Node
    source: Node
    kind: str = field(default="", kw_only=True)
    variant: Any = field(default=None, kw_only=True)


def op_name(node: Node) -> str:
    """The name of what the node computes; empty for a leaf."""
    return node.op.name if node.op else ""


class Graph:
    """The nodes that lead to the loss, in forward order.

    weight  for an input, or a rearranged part of one: that input
    layer   how many weights the data has passed through to get to a node
    """

    def __init__(self, recording: Recording, given: Sequence[tuple[str, Node]]) -> None:
        self.recording = recording
        self.given = {node: name for name, node in reversed(given)}
        self.nodes = sorted(recording.gradients, key=lambda node: node.order)
        self.loss = self.nodes[-1]
        self.parents: dict[Node, list[Node]] = {}
        self.users: dict[Node, list[Node]] = defaultdict(list)
        self.weight: dict[Node, Node] = {}
        self.layer: dict[Node, int] = {}
        self._own = {node: node for node in self.nodes}  # a Scalar makes a new node each time
        for node in self.nodes:
            self._enter(node)
        self._slopes: dict[Node, list[tuple[Node, Any]]] = {}
        self._names = recording.names() | self.given

    def _enter(self, node: Node) -> None:
        parents = list(dict.fromkeys(self._own[p] for p in node.parents if p in self._own))
        self.parents[node] = parents
        for parent in parents:
            self.users[parent].append(node)
        if not parents:
            self.weight[node] = node
        elif op_name(node) in REARRANGING and parents[0] in self.weight:
            self.weight[node] = self.weight[parents[0]]
        weighs = op_name(node) in (*PRODUCTS, "mul") and any(p in self.weight for p in parents)
        weighs = weighs and node.parents[0] != node.parents[1]  # W * W is a penalty
        self.layer[node] = max((self.layer[parent] for parent in parents), default=0) + weighs

    def send_back(self, node: Node, gradient: Any) -> list[tuple[Node, Any]]:
        """The chain rule at a node. That of a single number is worked out once, for all replays."""
        if not self.parents[node]:
            return []
        if node.shape:
            return node.send_back(gradient)
        if node not in self._slopes:
            shares = node.send_back(np.ones(()))
            self._slopes[node] = [(self._own[p], np.asarray(share)[()]) for p, share in shares]
        return [(parent, slope * gradient) for parent, slope in self._slopes[node]]

    def share(self, user: Node, source: Node, gradient: Array) -> Array:
        """What `user` sends back to `source` of its own `gradient`."""
        shares = [np.asarray(share) for p, share in self.send_back(user, gradient) if p == source]
        return sum(shares, np.zeros(source.shape))

    def downstream(self, nodes: Iterable[Node]) -> set[Node]:
        """These nodes and all that are computed from them."""
        found = set(nodes)
        for other in self.nodes:
            if not found.isdisjoint(self.parents[other]):
                found.add(other)
        return found

    def name(self, node: Node) -> str | None:
        """What the user calls the node, or the input that it is a part of."""
        return self._names.get(node) or self._names.get(self.weight.get(node, node))

    def weight_before(self, node: Node) -> str | None:
        """The name of the weight that the data last passed through on its way to the node."""
        while parents := self.parents[node]:
            weights = [parent for parent in parents if parent in self.weight]
            if weights and op_name(node) in (*PRODUCTS, "mul"):
                return self.name(max(weights, key=lambda weight: len(weight.shape)))
            node = max(parents, key=lambda parent: (self.layer[parent], parent.order))
        return None

    def instruction(self, node: Node) -> tuple[Any, ...]:
        """The place in the user's code that made the node: the same for each turn of a loop."""
        return tuple((call.code, call.offset) for call in self.recording.calls(node))

    def call(self, step: Step) -> Call | None:
        """The forward line of a step: `a = sigmoid(z)`, rather than a line within `sigmoid`."""
        calls, earlier = self.recording.calls(step.result), self.recording.calls(step.source)
        if not earlier or step.source in self.weight:
            return calls[-1] if calls else None
        shared = [
            call for call, other in zip(calls, earlier, strict=False) if call.run == other.run
        ]
        return shared[-1] if shared else None
