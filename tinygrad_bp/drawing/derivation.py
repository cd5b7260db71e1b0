"""The chain rule, written out for each value in backward order.

terms.py      formulas as trees, and how they are simplified
symbols.py    what a rule is run on, to give its formula
notation.py   a formula as plain text or LaTeX
formulas.py   the derivative on one edge
shares.py     the numbers
equations.py  the equations of a whole graph
layout.py     equations and remarks as lines

Those are loaded on first use, to keep `import tinygrad_bp` quick.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from tinygrad_bp.drawing.graph import Graph, Vertex, describe
from tinygrad_bp.drawing.names import Names
from tinygrad_bp.value import Value

if TYPE_CHECKING:
    from tinygrad_bp.drawing.layout import Derivation


class Step(NamedTuple):
    """How one vertex gets its gradient. `lines` is plain text: the formula, then the numbers."""

    vertex: Vertex
    gradient: Any
    lines: list[str]


def steps(graph: Graph) -> list[Step]:
    """One step for each vertex that has a gradient, from the root back. No .grad is changed."""
    from tinygrad_bp.drawing.equations import Equations
    from tinygrad_bp.drawing.layout import Block

    equations = Equations(graph, inline=False)
    found = []
    for node, vertex in reversed(equations.written_out()):
        block = Block(equations.gradient(node, vertex), equations.remarks(node, vertex))
        found.append(Step(vertex, equations.shares.gradients[node], block.lines()))
    return found


def explain(
    root: Value, names: Mapping[str, Any] | None = None, *, max_nodes: int = 200
) -> Derivation:
    """The chain rule from `root` back to its inputs, each gradient as a formula and in numbers.

    Print the result for plain text. A notebook typesets it, and `.latex()` gives the source.
    It works before and after backward(), and changes no .grad.

    Values are named as in `draw`. Of a graph with more than `max_nodes` values that need a
    gradient, those nearest to `root` are explained.
    """
    from tinygrad_bp.drawing.layout import Derivation

    caller = sys._getframe(1)
    known = Names(names, scopes=[caller.f_locals, caller.f_globals])
    return Derivation(describe(root, known, max_nodes))
