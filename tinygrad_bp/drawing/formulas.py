"""The derivative on one edge of the graph, as a formula in the names of its vertices."""

from typing import Any, NamedTuple

import numpy as np

from tinygrad_bp.drawing.graph import Vertex


class LocalDerivative(NamedTuple):
    """`formula` is short plain text. `numbers` is an array for an elementwise op, if known."""

    formula: str
    numbers: Any


@np.errstate(all="ignore")
def local_derivative(vertex: Vertex, index: int) -> LocalDerivative:
    """The derivative on the edge from `vertex.inputs[index]` into `vertex`."""
    node, source = vertex.node, vertex.inputs[index]
    assert node is not None and node.op is not None
    formula = f"∂{vertex.name}/∂{source.name if isinstance(source, Vertex) else '…'}"
    rule = node.op.rules[index] if node.op.elementwise else None
    if rule is None or (node.released and node.read):
        return LocalDerivative(formula, None)
    return LocalDerivative(formula, rule(np.ones(node.shape), *node.values, **node.options))
