"""The chain rule, written out for each value in backward order."""

from typing import Any, NamedTuple

from tinygrad_bp.drawing.graph import Graph, Vertex


class Step(NamedTuple):
    """How one vertex gets its gradient. `lines` is plain text: the formula, then the numbers."""

    vertex: Vertex
    gradient: Any
    lines: list[str]


def steps(graph: Graph) -> list[Step]:
    """One step for each vertex that has a gradient, from the root back."""
    root = graph.vertices[-1]
    tracked = [vertex for vertex in reversed(graph.vertices) if vertex.node is not None]
    return [Step(vertex, vertex.gradient, [f"∂{root.name}/∂{vertex.name}"]) for vertex in tracked]
