"""A report painted on the graph that the check recorded."""

from __future__ import annotations

import inspect
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_bp.checking.judging import Finding
from tinygrad_bp.checking.recording import Recording
from tinygrad_bp.drawing import text
from tinygrad_bp.drawing.boxes import Mark
from tinygrad_bp.drawing.dot import to_picture
from tinygrad_bp.drawing.graph import Fold, Graph, Vertex, describe_nodes, number_the_nameless
from tinygrad_bp.drawing.history import Gradient, Numbers
from tinygrad_bp.drawing.names import Names
from tinygrad_bp.drawing.picture import Picture
from tinygrad_bp.engine import Node
from tinygrad_bp.value.apply import wrap

if TYPE_CHECKING:
    from tinygrad_bp.checking.report import Report

MOST_ENTRIES, MOST_INHERITED = 5, 2  # wrong entries under one mark
MOST_STEPS = 4  # in the formula of one box
_KINDS = {"ok": "right", "WRONG": "wrong", "inherited": "inherited"}


def paint(
    report: Report, caption: list[str], scopes: Sequence[Mapping[str, Any]], max_nodes: int
) -> Picture:
    """The recorded graph with a mark on each checked value. `scopes` may name its data."""
    recording = report.recording
    if recording is None or not recording.gradients:
        unrecorded = report.notes[0] if report.notes else f"{report.reason}."
        why = "the loss is not computed from the inputs." if recording else unrecorded
        raise ValueError(f"this check has no graph to draw: {why} print(report) shows the rest.")
    if max_nodes < 2:
        raise ValueError(f"max_nodes must be at least 2, not {max_nodes}")

    marks: dict[Node, Mark] = {}
    names = recording.names()
    # The gravest comes last, and wins where one value was checked under two names.
    for finding in sorted(report.findings, key=lambda found: _gravity(report, found)):
        name = finding.quantity.name
        node = report.places[name].node if name in report.places else None
        if node is not None and (kind := _KINDS.get(report.status(finding))):
            kind = "first wrong" if name == report.first_wrong else kind
            most = MOST_INHERITED if kind == "inherited" else MOST_ENTRIES
            names[node], marks[node] = name, Mark(kind, _comparison(finding, most))

    data = Names(scopes=[_variables_of(recording._program.f), *scopes])
    graph = _describe(recording, names, marks, data, max_nodes)
    if any(finding.refutes_autodiff for finding in report.findings):
        caption = [*caption, "Each grad is autodiff's, which finite differences dispute."]
    if unsure := [found.quantity.name for found in report.findings if found.verdict == "unsure"]:
        caption = [*caption, f"Unsure, so not marked: {', '.join(unsure)}"]
    return to_picture(graph, derivatives=False, marks=marks, caption="\n".join(caption))


def _gravity(report: Report, finding: Finding) -> tuple[bool, bool]:
    return finding.quantity.name == report.first_wrong, finding.verdict == "fail"


def _variables_of(f: Any) -> Mapping[str, Any]:
    """What the forward code closes over, and its globals, among which its data has names."""
    return {**f.__globals__, **inspect.getclosurevars(f).nonlocals} if inspect.isfunction(f) else {}


def _comparison(finding: Finding, most: int) -> str:
    """A few wrong entries, each beside the slope that was measured there."""
    quantity = finding.quantity
    claim = quantity.automatic if quantity.hand is None else quantity.hand
    if finding.verdict != "fail" or claim is None:
        return ""
    lines = ["autodiff ≠ true" if quantity.hand is None else "yours ≠ true"]
    if claim.shape != quantity.value.shape:
        return f"{lines[0]}\nshape {claim.shape} ≠ {quantity.value.shape}"
    wrong = sorted(index for index, (verdict, _) in finding.entries.items() if verdict == "fail")
    for index in wrong[:most]:
        place = ",".join(map(str, np.unravel_index(index, claim.shape)))
        pair = _apart(claim.flat[index], finding.entries[index][1].left)
        lines.append(f"[{place}] {pair}" if place else pair)
    if len(wrong) > most or len(finding.entries) < claim.size:
        lines.append("…")
    return "\n".join(lines)


def _apart(claimed: float, true: float) -> str:
    if text.number(claimed) == text.number(true):
        return f"{claimed:.9g} ≠ {true:.9g}".replace("-", "−")
    return f"{text.number(claimed)} ≠ {text.number(true)}"


def _describe(
    recording: Recording,
    names: dict[Node, str],
    marks: dict[Node, Mark],
    data: Names,
    max_nodes: int,
) -> Graph:
    """The graph with the recording's names and numbers, since no backward() has filled it in."""
    loss = max(recording.gradients, key=lambda node: node.order)
    first = next((node for node, mark in marks.items() if mark.kind == "first wrong"), loss)
    everything = [*dict.fromkeys([*recording.gradients, *marks])]
    nodes = sorted(everything, key=lambda node: node.order)
    if len(nodes) > max_nodes:
        shown = _around([loss, first], everything, max_nodes)
        nodes = [node for node in nodes if node in shown]
    nodes.sort(key=lambda node: node == loss)

    graph = describe_nodes(wrap(recording.value(loss), node=loss), data, nodes, max_nodes)
    graph.left_out += len(everything) - len(nodes)
    for vertex in graph.vertices:
        if node := vertex.node:
            vertex.name = names.get(node) or node.label or ("loss" if node == loss else "")
            vertex.numbers = Numbers(recording.value(node))
            vertex.gradient_state, vertex.gradient = Gradient.KNOWN, recording.gradient(node)
    _write_in_the_nameless(graph)
    return graph


def _around(centres: list[Node], nodes: list[Node], count: int) -> set[Node]:
    """The `count` nodes nearest to the centres, whether forward or backward."""
    neighbours = defaultdict(list)
    known = set(nodes)
    for node in nodes:
        for parent in node.parents:
            if parent is not None and parent in known:
                neighbours[node].append(parent)
                neighbours[parent].append(node)
    found = set(centres)
    queue = list(reversed(centres))
    for node in queue:  # which grows as we go
        for neighbour in neighbours[node]:
            if neighbour not in found and len(found) < count:
                found.add(neighbour)
                queue.append(neighbour)
    return found


def _write_in_the_nameless(graph: Graph) -> None:
    """Put a value without a name into the formula that uses it, as the learner's code does."""
    uses = Counter(source for vertex in graph.vertices for source in _sources(vertex))
    steps: dict[Vertex, int] = {}  # of each vertex that is written in
    for vertex in graph.vertices:
        count = 1 + sum(steps.get(source, 0) for source in _sources(vertex))
        is_step = vertex.node and vertex.node.op and not vertex.name
        if is_step and uses[vertex] == 1 and count < MOST_STEPS:
            steps[vertex] = count
    kept = [vertex for vertex in graph.vertices if vertex not in steps]
    number_the_nameless(kept)

    def feeding(source: Any) -> list[Any]:
        is_written_in = isinstance(source, Vertex) and source in steps
        return [leaf for s in source.inputs for leaf in feeding(s)] if is_written_in else [source]

    for vertex in kept:
        if any(source in steps for source in _sources(vertex)):
            vertex.fold = Fold(text.expression(vertex, steps))
            vertex.inputs = [leaf for source in vertex.inputs for leaf in feeding(source)]
    graph.vertices = kept


def _sources(vertex: Vertex) -> list[Vertex]:
    return [source for source in vertex.inputs if isinstance(source, Vertex)]
