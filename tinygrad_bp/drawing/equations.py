"""The equations of a graph: how each value is made, and how it gets its gradient."""

import math
from typing import Any

import numpy as np

from tinygrad_bp.drawing import formulas, terms, text
from tinygrad_bp.drawing.graph import Graph, Vertex
from tinygrad_bp.drawing.history import Gradient, Use
from tinygrad_bp.drawing.notation import PLAIN
from tinygrad_bp.drawing.shares import Shares
from tinygrad_bp.drawing.symbols import applied
from tinygrad_bp.drawing.terms import OMITTED, Term
from tinygrad_bp.engine import Node
from tinygrad_bp.ops import arithmetic, elementwise, products, reductions

# A sum writes out this many contributions.
MOST_CONTRIBUTIONS = 8
# In characters: the longest formula that stands in for a nameless value, and line of numbers.
LONGEST_INLINED, LONGEST_NUMBERS = 120, 100
# A run of more nameless operations than this gets a name on the way.
DEEPEST_INLINED = 12

_ARITHMETIC = {
    *(arithmetic.add, arithmetic.sub, arithmetic.mul, arithmetic.div, arithmetic.neg),
    *(arithmetic.pow, elementwise.square, elementwise.exp, elementwise.log),
}
_TOTALS = {reductions.sum: "Σ", reductions.mean: "mean"}


class Equations:
    """With `inline`, nameless arithmetic gets no equations: it is written into those around it."""

    def __init__(self, graph: Graph, inline: bool) -> None:
        self.root = graph.vertices[-1]
        self.shares = Shares(graph)
        self._vertices = {each.node: each for each in graph.vertices if each.node is not None}
        self._inlined: dict[Vertex, Term] = {}
        self._depths: dict[Vertex, int] = {}
        if inline:
            for node, vertex in self._vertices.items():
                self._try_to_inline(node, vertex)

    def written_out(self) -> list[tuple[Node, Vertex]]:
        """The values that have equations, in forward order."""
        return [pair for pair in self._vertices.items() if pair[1] not in self._inlined]

    def definition(self, node: Node, vertex: Vertex) -> Term:
        """How a computed value comes from its inputs."""
        assert node.op is not None
        written = zip(vertex.inputs, formulas.operands(vertex, self._naming)[1:], strict=True)
        inputs = [term for source, term in written if source is not None]
        if node.op.elementwise:
            settings = [Term("words", text=setting) for setting in text.settings(node)]
            return applied(node.op, node.op.name, *inputs, *settings)
        if node.op is products.matmul:
            return terms.matmul(*inputs)
        if _is_total(node):
            return terms.call(_TOTALS[node.op], *inputs)
        call, in_full = terms.call(node.op.name, *inputs), text.formula(vertex)
        return call if PLAIN.write(call) == in_full else Term("words", text=in_full)

    def gradient(self, node: Node, vertex: Vertex) -> list[Term]:
        """Equal terms: the gradient, its formula, the numbers in it, and the result."""
        result = _numbers(self.shares.gradients[node])
        uses = self.shares.uses[node]
        shown = [use for use in uses if use.node in self._vertices][:MOST_CONTRIBUTIONS]
        rest = [OMITTED] * (len(shown) < len(uses))
        contributions = [self._contribution(use) for use in shown]
        sides = [self._partial(node, vertex), _sum([*contributions, *rest])]
        if len(uses) == len(shown) == 1:
            sides.append(_short(self._as_delta(shown[0])))
        if not (rest or node.hooks):
            sides.append(_short(_sum([terms.with_numbers(term) for term in contributions])))
            if sides[-1] is None:
                sides[-1] = _short(_sum([self._two_factors(use) for use in shown]))
        if len(uses) > 1 and not node.hooks:
            sides.append(_sum([*(_numbers(uses[use]) for use in shown), *rest]))
        distinct = {PLAIN.write(side): side for side in [*sides, result] if side is not None}
        return list(distinct.values())

    def remarks(self, node: Node, vertex: Vertex) -> list[str]:
        """What the reader needs to know about the numbers of `gradient`."""
        gradient, uses = self.shares.gradients[node], len(self.shares.uses[node])
        remarks = []
        if uses > 1:
            remarks.append(f"used {'twice' if uses == 2 else f'{uses:,} times'}: the shares add up")
        if vertex.numbers.changed:
            remarks.append(f"{vertex.name} has changed since the forward pass")
        if node.hooks:
            remarks.append("a hook may change this gradient, and is not run here")
        if gradient is None:
            waiting = self.root.gradient_state is Gradient.PENDING
            remarks.append(
                "no numbers before backward()" if waiting else "the numbers were not kept"
            )
        elif node in self.shares.recalled:
            remarks.append(
                "as the last backward() left it" if node.op else "its .grad as it is now"
            )
        elif node.op is None and _differs(vertex.gradient, gradient):
            held = PLAIN.numbers(vertex.gradient)[0]
            remarks.append(f"its .grad is {held}, since other passes or code wrote to it")
        return remarks

    def _try_to_inline(self, node: Node, vertex: Vertex) -> None:
        uses = list(self.shares.uses[node])
        if vertex.named or len(uses) != 1 or node.hooks or ... in vertex.inputs:
            return
        user = uses[0].node
        if not (node.op in _ARITHMETIC or _is_total(node)) or user not in self._vertices:
            return
        if node.op in (arithmetic.add, arithmetic.sub) and _broadcasts(node):
            return  # or its Σ would be over a bare number, which does not say how many times
        if _is_total(user) or (user.op is not None and user.op.elementwise):
            definition = self.definition(node, vertex)
            depth = 1 + max(self._depths.get(source, 0) for source in vertex.inputs)
            if depth <= DEEPEST_INLINED and len(PLAIN.write(definition)) <= LONGEST_INLINED:
                self._inlined[vertex], self._depths[vertex] = definition, depth

    def _naming(self, vertex: Vertex, numbers: Any) -> Term:
        return self._inlined.get(vertex) or formulas.named(vertex, numbers)

    def _partial(self, node: Node, vertex: Vertex) -> Term:
        names = formulas.named(self.root), formulas.named(vertex)
        return Term("partial", names, value=self.shares.gradients[node])

    def _contribution(self, use: Use) -> Term:
        user = self._vertices[use.node]
        if user in self._inlined:
            (only_use,) = self.shares.uses[use.node]
            g = self._contribution(only_use)
        elif user is self.root and math.prod(user.shape) == 1:
            g = terms.ONE
        else:
            g = self._partial(use.node, user)
        return formulas.contribution(user, use.position - 1, g, self._naming)

    def _as_delta(self, use: Use) -> Term | None:
        """Behind an activation, its own gradient is spelled out too, as a textbook's δ has it."""
        op, further = use.node.op, list(self.shares.uses[use.node])
        if op is None or not op.elementwise or op in _ARITHMETIC or use.node.hooks:
            return None
        if not 0 < len(further) <= MOST_CONTRIBUTIONS:
            return None
        if not all(each.node in self._vertices for each in further):
            return None
        g = terms.plus(*map(self._contribution, further))
        return formulas.contribution(self._vertices[use.node], use.position - 1, g, self._naming)

    def _two_factors(self, use: Use) -> Term | None:
        """An elementwise contribution in short: the arriving gradient times the slope."""
        if use.node.op is None or not use.node.op.elementwise:
            return None
        user, index = self._vertices[use.node], use.position - 1
        g = _numbers(self.shares.gradients[use.node])
        slope = _numbers(formulas.slope_numbers(user, index))
        return g and slope and formulas.unbroadcast(Term("product", (g, slope)), user, index)


def _is_total(node: Node) -> bool:
    return node.op in _TOTALS and not node.shape


def _broadcasts(node: Node) -> bool:
    return any(parent is not None and parent.shape != node.shape for parent in node.parents)


def _numbers(value: Any) -> Term | None:
    return None if value is None else Term("numbers", value=value)


def _sum(parts: list[Term | None]) -> Term | None:
    """A sum that keeps all its parts, even zeros; None if one is unknown."""
    known = tuple(part for part in parts if part is not None)
    if not known or len(known) < len(parts):
        return None
    return known[0] if len(known) == 1 else Term("sum", known)


def _short(term: Term | None) -> Term | None:
    written = "" if term is None else PLAIN.write(term)
    return term if len(written) <= LONGEST_NUMBERS and "[shape" not in written else None


def _differs(held: Any, derived: Any) -> bool:
    if held is None:
        return False
    rounding = 1e-4 * np.abs(derived[np.isfinite(derived)]).max(initial=1e-8)
    return not np.allclose(held, derived, atol=rounding, equal_nan=True)
