"""Pictures of a graph, in the order that one is made.

names.py     what the user calls each value
history.py   the value and the gradient that a node had in the forward and backward pass
graph.py     a plain description of the graph, which knows nothing of Graphviz
text.py      numbers and formulas as short plain text
dot.py       the look: boxes, colours and escaping
picture.py   a Digraph that renders without a system Graphviz
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tinygrad_bp.drawing.graph import describe
from tinygrad_bp.drawing.names import Names
from tinygrad_bp.value import Value

if TYPE_CHECKING:
    from tinygrad_bp.drawing.picture import Picture

__all__ = ["draw"]


def draw(root: Value, names: Mapping[str, Any] | None = None, *, max_nodes: int = 100) -> Picture:
    """A picture of how `root` was computed, with each value's name, op, shape and gradient.

    The result is a graphviz.Digraph. It shows itself in a notebook, and
    `.render(outfile="graph.svg")` writes it as SVG, PNG or PDF.

    A value takes its name from `names`, as in {"w": w}; else from its label, its path in one of
    the caller's Modules, or the caller's variable. Of a graph with more than `max_nodes` values
    that need a gradient, those nearest to `root` are drawn.
    """
    from tinygrad_bp.drawing.dot import to_picture  # which loads graphviz

    caller = sys._getframe(1)
    known = Names(names, scopes=[caller.f_locals, caller.f_globals])
    return to_picture(describe(root, known, max_nodes))
