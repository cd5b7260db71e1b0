"""A graph in DOT: its boxes, their clusters, and the arrows with their local derivatives."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from tinygrad_bp.drawing import text
from tinygrad_bp.drawing.boxes import (
    CLUSTER,
    CLUSTER_LINE,
    FONT,
    GREY,
    INK,
    LINE,
    ORANGE,
    PLAIN,
    Mark,
    box,
    escape,
    font,
    table,
    wrapped,
)
from tinygrad_bp.drawing.formulas import local_derivative
from tinygrad_bp.drawing.graph import Graph, Vertex
from tinygrad_bp.drawing.picture import Picture
from tinygrad_bp.engine import Node

# Unless asked otherwise, derivatives up to this long go on the edges of up to this many boxes.
LONGEST_DERIVATIVE, MOST_WITH_DERIVATIVES = 24, 20
WIDEST_DERIVATIVE = 12
KEY_TO_G = "On an arrow, g is the gradient of the box that it points to."


def to_picture(
    graph: Graph,
    *,
    derivatives: bool | None = None,
    marks: Mapping[Node, Mark] | None = None,
    caption: str = "",
) -> Picture:
    """The graph in DOT, from its inputs on the left to its root on the right.

    `derivatives` puts local derivatives on all edges or on none; by default, on those of a small
    graph, if they are short. `marks` are painted on their nodes, and `caption` stands below.
    """
    picture = Picture(
        graph_attr={"rankdir": "LR", "ranksep": "0.25", "nodesep": "0.25", "pad": "0.15"},
        node_attr={"shape": "plain", "fontname": FONT, "fontsize": "13", "fontcolor": INK},
        edge_attr={"color": LINE, "penwidth": "1.4", "arrowsize": "0.7", "fontname": FONT},
    )
    picture.attr(fontname=FONT)
    if any(vertex.fold and vertex.fold.leaves for vertex in graph.vertices):
        picture.attr(ranksep="0.6", nodesep="0.15")
    ids: dict[Any, str] = {vertex: f"n{index}" for index, vertex in enumerate(graph.vertices)}
    if graph.left_out:
        note = f"Nodes left out: {graph.left_out:,}\\nRaise max_nodes to see them."
        picture.node("left_out", note, shape="box", style="rounded,dashed", margin="0.15")

    boxes = {}
    for vertex in graph.vertices:
        mark = marks.get(vertex.node) if marks and vertex.node else None
        boxes[vertex] = f"<{box(vertex, mark)}>"
    _place(picture, graph.vertices, 0, ids, boxes)

    is_crowded = len(graph.vertices) > MOST_WITH_DERIVATIVES or graph.vertices[-1].brief
    if derivatives is None and is_crowded:
        derivatives = False
    elif derivatives is not False and not any(vertex.fold for vertex in graph.vertices):
        picture.attr(ranksep="0.12")  # the labels keep the boxes apart
    for vertex in graph.vertices:
        _connect(picture, vertex, ids, derivatives)
    labels = "".join(line for line in picture.body if " -> " in line)
    if re.search(r"[> ]g[<ᵀ ]", labels) and all(vertex.name != "g" for vertex in graph.vertices):
        caption = f"{caption}\n{KEY_TO_G}".strip()
    if caption:
        lines = [part for line in caption.splitlines() for part in textwrap.wrap(line, 110)]
        rows = [[f"<td>{font(escape(line), INK, 14)}</td>"] for line in lines or [" "]]
        picture.attr(label=f"<{table(rows, PLAIN)}>")
    return picture


def _place(
    into: Picture,
    vertices: list[Vertex],
    level: int,
    ids: dict[Any, str],
    boxes: dict[Vertex, str],
) -> None:
    """Add the boxes, with a cluster around those of each call of a Module."""
    clusters = defaultdict(list)
    for vertex in vertices:
        if len(vertex.within) > level:
            clusters[vertex.within[level]].append(vertex)
        else:
            into.node(ids[vertex], boxes[vertex])
    for call, members in clusters.items():
        cluster = Picture(name=f"cluster_{ids[members[0]]}_{level}")
        title = f"<b>{escape(call.name)}</b>  " if call.name.strip() else ""
        label = f"<{font(title + escape(call.kind.__name__), GREY)}>"
        fill = "white" if level % 2 else CLUSTER
        cluster.attr(label=label, labeljust="l", labelloc="t", style="rounded", bgcolor=fill)
        cluster.attr(color=CLUSTER_LINE, margin="7")
        _place(cluster, members, level + 1, ids, boxes)
        into.subgraph(cluster)


def _connect(
    picture: Picture, vertex: Vertex, ids: dict[Any, str], derivatives: bool | None
) -> None:
    """Add the arrows into a box. Those that pass through hidden operations are dashed."""
    seen = set()
    for index, source in enumerate(vertex.inputs):
        # w × w gets two arrows, but a stack of a thousand w's gets no more.
        is_repeat = len(vertex.inputs) > text.MOST_INPUTS and id(source) in seen
        if not isinstance(source, Vertex) or is_repeat:
            continue
        seen.add(id(source))
        # Heavy edges are kept straight, so the computed values form a spine.
        look = {"weight": "8" if source.node and source.node.op else "1"}
        if vertex.fold and vertex.fold.hidden:
            look |= {"style": "dashed", "minlen": "2"}
        if vertex.within and not source.within and not vertex.brief:
            look["minlen"] = "2"  # to the left of the cluster's parameters, and not above them
        if derivatives is not False and source.node and not vertex.fold:
            look |= _derivative(vertex, index, always=bool(derivatives))
        picture.edge(ids[source], ids[vertex], **look)
    if any(source is ... for source in vertex.inputs):
        picture.edge("left_out", ids[vertex], style="dashed")


def _derivative(vertex: Vertex, index: int, always: bool) -> dict[str, str]:
    """An edge's label: the formula of its local derivative and, if that is one number, this too."""
    local = local_derivative(vertex, index)
    formula = local.formula if always or len(local.formula) <= LONGEST_DERIVATIVE else ""
    # Broken between factors, since every label widens the picture.
    lines = wrapped(formula, WIDEST_DERIVATIVE, "(?<= ·) ")
    if local.numbers is not None and np.size(local.numbers) == 1:
        number = text.number(np.ravel(local.numbers)[0])
        if number != local.formula:
            lines.append(f"= {number}" if lines else number)
    rows = [[f"<td>{font(escape(line), ORANGE)}</td>"] for line in lines]
    padded = table(rows, 'border="0" cellpadding="0"', spacing=4)
    return {"label": f"<{padded}>"} if rows else {}
