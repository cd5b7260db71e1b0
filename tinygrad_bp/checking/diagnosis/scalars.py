"""Softmax and normalisation when they are spelled out over a list of single numbers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from tinygrad_bp.checking.diagnosis.graph import Gradients, Graph, Step, op_name
from tinygrad_bp.engine import Node


@dataclass(eq=False)
class Logit(Step):
    """One input of a softmax. `outputs` has each output that is used, with its input and value."""

    probability: float
    outputs: list[tuple[Node, Node, float]]

    def off_diagonal(self, gradient: Gradients) -> float:
        """The part of the input's gradient that comes from the other inputs' outputs."""
        others = [gradient(node) * p for node, z, p in self.outputs if z != self.source]
        return float(-self.probability * sum(others))


def logits(graph: Graph) -> Iterator[Logit]:
    """The inputs of each softmax: exp(z) over a sum of such powers."""
    value = graph.recording.value
    for total, terms in _sums(graph):
        if {op_name(term) for term in terms} != {"exp"}:
            continue
        outputs = [
            (user, _exponent(graph, power), float(value(user)))
            for user in graph.users[total]
            if op_name(user) == "div" and op_name(power := graph.parents[user][0]) == "exp"
        ]
        for term in terms if outputs else ():
            share = float(value(term) / value(total))
            yield Logit(outputs[0][0], _exponent(graph, term), share, outputs, kind="softmax")


def statistics(graph: Graph) -> Iterator[Step]:
    """Each sum that goes on to be subtracted from, or to divide, all the numbers it came from."""
    for total, terms in _sums(graph):
        node = total
        while len(graph.users[node]) == 1 and len(graph.parents[graph.users[node][0]]) == 1:
            node = graph.users[node][0]
        uses = [op_name(user) for user in graph.users[node] if user.parents[-1] == node]
        if op_name(terms[0]) != "exp":
            if uses.count("sub") >= len(terms):
                yield Step(total, total, kind="mean")
            elif uses.count("div") >= len(terms):
                yield Step(total, total, kind="variance")


def _sums(graph: Graph) -> Iterator[tuple[Node, list[Node]]]:
    """The end of each run of additions of single numbers, with its terms."""
    terms: dict[Node, list[Node]] = {}
    for node in graph.nodes:
        if op_name(node) == "add" and not node.shape:
            terms[node] = []
            for parent in graph.parents[node]:
                running = parent in terms and len(graph.users[parent]) == 1
                terms[node] += terms.pop(parent) if running else [parent]
    return ((total, parts) for total, parts in terms.items() if len(parts) > 1)


def _exponent(graph: Graph, power: Node) -> Node:
    """The z of exp(z) or of exp(z - largest)."""
    (exponent,) = graph.parents[power]
    return graph.parents[exponent][0] if op_name(exponent) == "sub" else exponent
