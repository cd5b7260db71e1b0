"""The numbers of a derivation: a backward pass that keeps each share and changes nothing."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_bp.drawing.graph import Graph, Vertex
from tinygrad_bp.drawing.history import Gradient, Use
from tinygrad_bp.engine import Dropped, JointOp, Node, Op, ancestors
from tinygrad_bp.engine.node import unbroadcast

FEW_INPUTS = 3


@np.errstate(all="ignore")
def rule_results(node: Node, g: Any, needed: Sequence[object]) -> Sequence[Any] | None:
    """What the node's rules make of g, or None if they cannot be run as backward would run them."""
    op = node.op
    # A Function's backward may do anything, such as fill in a .grad.
    if op is None or type(op) not in (Op, JointOp):
        return None
    for position in op.positions_read(needed):
        if isinstance(node.values[position], Dropped) or Use(node, position).overwritten:
            return None
    options = node.options
    if op.keeps and "kept" not in options:  # backward has let the by-products go
        options = {**options, "kept": op.forward(*node.values[1:], **options)[1]}
    try:
        return op.gradients(g, node.values, needed, options)
    except Exception:  # from a user's derivative; backward() is the one to report it
        return None


class Shares:
    """The gradient of the root for each vertex of a graph. None stands for unknown.

    gradients  for each node of a vertex
    uses       for each, every use of it in the whole graph, with the share that came from there
    recalled   the nodes whose gradient could not be found again, and is what backward() left
    """

    def __init__(self, graph: Graph) -> None:
        self.gradients: dict[Node, Any] = {}
        self.uses: dict[Node, dict[Use, Any]] = defaultdict(dict)
        self.recalled: set[Node] = set()
        self._shown = {vertex.node: vertex for vertex in graph.vertices if vertex.node is not None}
        root = graph.vertices[-1]
        assert root.node is not None
        # What a backward pass from some other value has left says nothing about this root.
        started_here = root.gradient is not None and bool(np.all(root.gradient == 1))
        self._can_recall = started_here or root.gradient_state is Gradient.NOT_KEPT
        self._waiting: dict[Node, Any] = {root.node: np.ones(root.shape, root.node.dtype)}
        with np.errstate(all="ignore"):
            for node in reversed(ancestors([root.node])):
                self._visit(node)

    def _visit(self, node: Node) -> None:
        gradient = self._waiting.pop(node)
        gradient = None if gradient is None else np.asarray(gradient)
        if node in self._shown:
            if gradient is None or node.hooks:  # which may have changed the gradient
                gradient = self._recall(self._shown[node], node, gradient)
            self.gradients[node] = gradient

        parents = node.parents
        together = None if gradient is None else rule_results(node, gradient, parents)
        for index, parent in enumerate(parents):
            if parent is None:
                continue
            results = together
            if results is None and gradient is not None and len(parents) <= FEW_INPUTS:
                # This share may not read the value that another has lost.
                results = rule_results(node, gradient, [i == index for i in range(len(parents))])
            share = None if results is None else _fitted(results[index], parent)
            if parent in self._shown:
                share = None if share is None else np.asarray(share)
                self.uses[parent][Use(node, 1 + index)] = share
            if share is None or parent not in self._waiting:
                self._waiting[parent] = share
            elif self._waiting[parent] is not None:
                self._waiting[parent] = self._waiting[parent] + share

    def _recall(self, vertex: Vertex, node: Node, otherwise: Any) -> Any:
        if not self._can_recall or vertex.gradient_state is not Gradient.KNOWN:
            return otherwise
        self.recalled.add(node)
        return np.array(vertex.gradient)


def _fitted(share: Any, parent: Node) -> Any:
    if share is None:
        return np.zeros(parent.shape, parent.dtype)
    if share.shape != parent.shape:
        share = unbroadcast(share, parent.shape)
    return share if share.dtype == parent.dtype else np.asarray(share, parent.dtype)
