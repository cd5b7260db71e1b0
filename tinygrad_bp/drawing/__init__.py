"""Pictures of a graph, in the order that one is made.

names.py     what the user calls each value
history.py   the value and the gradient that a node had in the forward and backward pass
graph.py     a plain description of the graph, which knows nothing of Graphviz
calls.py     which call of which Module made each node
outline.py   which Modules are shut, and which nodes get a box
folding.py   the description of a graph with all else folded into those boxes
health.py    NaN, and infinite, vanishing or dead gradients
text.py      numbers and formulas as short plain text
boxes.py     the look of one value: panels, colours and escaping
dot.py       the boxes in their clusters, and the arrows between them
picture.py   a Digraph that renders without a system Graphviz
families.py  kinds of op, for `draw_network` and the checker
streams.py   random streams, put back after `draw_network` or `check` has run the user's code

`explain` starts in derivation.py, `draw_network` in network.py, and `step_through` in page/.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tinygrad_bp.drawing.folding import fold
from tinygrad_bp.drawing.names import Names
from tinygrad_bp.value import Value

if TYPE_CHECKING:
    from tinygrad_bp.drawing.picture import Picture

__all__ = ["draw"]


def draw(
    root: Value,
    names: Mapping[str, Any] | None = None,
    *,
    depth: int | None = None,
    derivatives: bool | None = None,
    max_nodes: int | None = None,
) -> Picture:
    """A picture of how `root` was computed, with each value's name, op, shape and gradient.

    The result is a graphviz.Digraph. It shows itself in a notebook, and
    `.render(outfile="graph.svg")` writes it as SVG, PNG or PDF.

    A value takes its name from `names`, as in {"w": w}; else from its label, its path in one of
    the caller's Modules, or the caller's variable.

    depth        how many levels of Modules to open; at 0 a model is one box. By default, as many
                 as can be read at a glance.
    derivatives  whether edges show their local derivatives. By default, where there is room.
    max_nodes    a graph with more values that need a gradient is folded. Named values and leaves
                 are the last to go, and each box says what it hides. By default 30, or 150 if
                 `depth` is given.
    """
    from tinygrad_bp.drawing.dot import to_picture  # which loads graphviz

    if max_nodes is None:
        max_nodes = 30 if depth is None else 150
    caller = sys._getframe(1)
    known = Names(names, scopes=[caller.f_locals, caller.f_globals])
    return to_picture(fold(root, known, max_nodes, depth), derivatives=derivatives)
