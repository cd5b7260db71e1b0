"""What the page says, as plain data: a box for each value, and the steps of both passes."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tinygrad_bp.drawing import derivation, text
from tinygrad_bp.drawing.graph import Graph, Vertex

LONGEST_TITLE = 36  # in a box; the arithmetic has each name in full
MOST_ARROWS = 16  # from one box

Grid = list[list[str]]


@dataclass
class Box:
    """A value. `sources` are the indices of its inputs' boxes; a constant has no `gradient`."""

    name: str
    formula: str
    note: str
    kind: str
    value: Grid
    gradient: Grid | None
    side_by_side: bool
    sources: list[int]


@dataclass
class Step:
    """One box gets its value or its gradient. A line is a run of words and grids of numbers."""

    phase: str
    box: int | None
    title: str
    lines: list[list[str | Grid]] = field(default_factory=list)


def boxes_and_steps(graph: Graph) -> tuple[list[Box], list[Step]]:
    """The page's boxes, in the graph's order, and its steps: the start, forward, backward."""
    index = {vertex: position for position, vertex in enumerate(graph.vertices)}
    backward = derivation.steps(graph)
    gradients = {step.vertex: _grid(step.gradient) for step in backward}
    boxes = [_box(vertex, gradients.get(vertex), index) for vertex in graph.vertices]
    _thin_out_arrows(boxes)
    if not any(vertex.shape for vertex in graph.vertices):
        # Graphs of single numbers grow tall, and screens are wide.
        boxes = [replace(box, side_by_side=True) for box in boxes]

    steps = [Step("start", None, "The inputs", [["Press → or Next to compute the first value."]])]
    if graph.left_out:
        note = f"Nodes left out: {graph.left_out:,}. Raise max_nodes to see them."
        steps[0].lines.append([note])
    steps += [
        Step("forward", index[vertex], f"The value of {vertex.name}", _arithmetic(vertex))
        for vertex in graph.vertices
        if text.formula(vertex)
    ]
    for step in backward:
        title = f"The gradient of {step.vertex.name}"
        steps.append(Step("backward", index[step.vertex], title, [[line] for line in step.lines]))
    return boxes, steps


def _box(vertex: Vertex, gradient: Grid | None, index: dict[Vertex, int]) -> Box:
    formula = text.formula(vertex)
    notes = [f"shape {vertex.shape}"] if vertex.shape else []
    if vertex.numbers.changed:
        notes.append("changed since forward")
    value = _grid(vertex.numbers.then)
    sources = [index[source] for source in vertex.inputs if isinstance(source, Vertex)]
    return Box(
        name=_shortened(vertex.name),
        formula=_shortened(formula),
        note=", ".join(notes),
        kind="computed" if formula else "constant" if gradient is None else "leaf",
        value=value,
        gradient=gradient,
        side_by_side=len(value) > 1 and len(value[0]) == 1,
        sources=list(dict.fromkeys(sources)),
    )


def _thin_out_arrows(boxes: list[Box]) -> None:
    """An arrow from a weight to each step of a long loop cannot be read, and is slow to route."""
    uses: Counter[int] = Counter()
    for box in boxes:
        uses.update(box.sources)
        box.sources = [source for source in box.sources if uses[source] <= MOST_ARROWS]
    for source, count in uses.items():
        if count > MOST_ARROWS:
            notes = [boxes[source].note, f"arrows to {MOST_ARROWS} of {count} uses"]
            boxes[source].note = ", ".join(filter(None, notes))


def _arithmetic(vertex: Vertex) -> list[list[str | Grid]]:
    """The formula, and then the formula with each input's numbers in place of its name."""
    grids: list[Grid] = []

    def stand_in(source: Any) -> Any:
        if not isinstance(source, Vertex):
            return source
        numbers = source.numbers.then
        if numbers is not None and np.size(numbers) == 1:
            return replace(source, name=_grid(numbers)[0][0])
        grids.append([[source.name]] if numbers is None else _grid(numbers))
        return replace(source, name=f"<{len(grids) - 1}>")

    # No name of the user's is left in this text, so none can be taken for a marker.
    marked = text.formula(replace(vertex, inputs=[stand_in(source) for source in vertex.inputs]))
    parts = re.split(r"<(\d+)>", f"= {marked} = ")
    terms = [grids[int(part)] if position % 2 else part for position, part in enumerate(parts)]
    return [[f"{vertex.name} = {text.formula(vertex)}"], [*terms, _grid(vertex.numbers.then)]]


def _grid(numbers: Any) -> Grid:
    return [["not kept"]] if numbers is None else text.rows(numbers)


def _shortened(words: str) -> str:
    return words if len(words) <= LONGEST_TITLE else words[: LONGEST_TITLE - 1] + "…"
