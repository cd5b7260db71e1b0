"""The look of a graph: a box for each value, blue for its numbers and orange for its gradient."""

import html
import re
from typing import Any

from tinygrad_bp.drawing import text
from tinygrad_bp.drawing.graph import Graph, Vertex
from tinygrad_bp.drawing.history import Gradient
from tinygrad_bp.drawing.picture import Picture

# Blue and orange stay apart for colour-blind readers, and no meaning rests on colour alone.
INK, GREY, LINE = "#1c2733", "#66717e", "#8793a1"
BLUE, PALE_BLUE = "#0b5394", "#e9f2fb"
ORANGE, PALE_ORANGE = "#9c4400", "#fdefdf"
PURPLE, PALE_PURPLE = "#7b2d83", "#f5e9f6"
PALE_GREY = "#f3f4f6"

FONT = "Helvetica,Arial,sans-serif"
LONGEST_TEXT = 200
WIDEST_FORMULA = 32  # a longer one gets a line for each input

_NO_GRADIENT = {
    Gradient.PENDING: "not yet",
    Gradient.CLEARED: "None",
    Gradient.NOT_KEPT: "not kept",
}


def to_picture(graph: Graph) -> Picture:
    """The graph in DOT, from its inputs on the left to its root on the right."""
    picture = Picture(
        graph_attr={"rankdir": "LR", "ranksep": "0.3", "nodesep": "0.3", "pad": "0.15"},
        node_attr={"shape": "plain", "fontname": FONT, "fontsize": "13", "fontcolor": INK},
        edge_attr={"color": LINE, "penwidth": "1.4", "arrowsize": "0.7"},
    )
    ids: dict[Any, str] = {vertex: f"n{index}" for index, vertex in enumerate(graph.vertices)}
    if graph.left_out:
        ids[...] = "left_out"
        note = f"Nodes left out: {graph.left_out:,}\\nRaise max_nodes to see them."
        picture.node("left_out", note, shape="box", style="rounded,dashed", margin="0.15")

    for vertex in graph.vertices:
        picture.node(ids[vertex], f"<{_box(vertex)}>")
        drawn = [source for source in vertex.inputs if isinstance(source, Vertex)]
        # w × w gets two arrows, but a stack of a thousand w's gets no more.
        for source in drawn if len(drawn) <= text.MOST_INPUTS else dict.fromkeys(drawn):
            # Heavy edges are kept straight, so the computed values form a spine.
            is_computed = source.node is not None and source.node.op is not None
            picture.edge(ids[source], ids[vertex], weight="8" if is_computed else "1")
        if any(source is ... for source in vertex.inputs):
            picture.edge("left_out", ids[vertex], style="dashed")
    return picture


def escape(words: str) -> str:
    """Any text, fit to stand in an HTML-like label and be read as it was written."""
    if len(words) > LONGEST_TEXT:
        words = words[:LONGEST_TEXT] + "…"
    visible = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in words)
    # Graphviz expands \N and the like even here.
    return html.escape(visible).replace("\\", "\\\\")


def _box(vertex: Vertex) -> str:
    """The name, formula and shape, above a panel each for the value and the gradient."""
    name = escape(vertex.name)
    lines = [_font(f"<b>{name}</b>", INK, 16) if vertex.named else _font(name, GREY, 16)]
    if formula := text.formula(vertex):
        parts = re.split("(?<=,) ", formula) if len(formula) > WIDEST_FORMULA else [formula]
        lines += [_font(escape(part), INK) for part in parts if part]
    if vertex.shape:
        lines.append(_font(f"shape {vertex.shape}", GREY, 11))
    if vertex.numbers.changed:
        lines.append(_font("<i>changed since forward</i>", PURPLE, 11))

    panels = _panels(vertex)
    is_column = len(vertex.shape) == 1 or vertex.shape[-1:] == (1,)
    side_by_side = is_column and 1 < vertex.shape[0] <= text.MOST_ROWS
    span = len(panels) if side_by_side else 1
    heading = _table([[f"<td>{line}</td>"] for line in lines], 'border="0" cellpadding="1"')
    cells = [[f'<td colspan="{span}">{heading}</td>']]
    cells += [panels] if side_by_side else [[panel] for panel in panels]

    # A constant is grey, and a leaf that needs a gradient stands out.
    colour = LINE if vertex.node is None or formula else BLUE
    fill = PALE_GREY if vertex.node is None else "white"
    frame = f'border="1" style="rounded" color="{colour}" bgcolor="{fill}" cellpadding="2"'
    return _table(cells, frame, spacing=3)


def _panels(vertex: Vertex) -> list[str]:
    then, changed, now = vertex.numbers
    panels = []
    if then is not None:
        panels.append(_panel("value", then, BLUE, PALE_BLUE))
    if now is not None:
        panels.append(_panel("now", now, PURPLE, PALE_PURPLE))
    if not panels:
        panels.append(_blank("value", "overwritten" if changed else "not kept"))

    state = vertex.gradient_state
    if state in _NO_GRADIENT:
        panels.append(_blank("grad", _NO_GRADIENT[state]))
    elif state is not Gradient.NOT_NEEDED:
        caption = "earlier grad" if state is Gradient.EARLIER else "grad"
        panels.append(_panel(caption, vertex.gradient, ORANGE, PALE_ORANGE))
    return panels


def _panel(caption: str, numbers: Any, colour: str, fill: str) -> str:
    rows = text.rows(numbers)
    # To the right, which lines up the decimal points, unless there is nothing to line up.
    is_even = len(rows[0]) == 1 and len({len(row[0]) for row in rows}) == 1
    cell = f'<td align="{"center" if is_even else "right"}">'
    spaced = [[first, *(f"  {entry}" for entry in rest)] for first, *rest in rows]
    cells = [[f"{cell}{_font(entry, colour)}</td>" for entry in row] for row in spaced]
    return _captioned(caption, cells, colour, f'bgcolor="{fill}"')


def _blank(caption: str, reason: str) -> str:
    """An empty dashed panel, which cannot be taken for a zero."""
    cells = [[f"<td>{_font(f'<i>{reason}</i>', GREY)}</td>"]]
    return _captioned(caption, cells, GREY, f'border="1" style="dashed" color="{LINE}"')


def _captioned(caption: str, cells: list[list[str]], colour: str, look: str) -> str:
    heading = [f'<td colspan="{len(cells[0])}">{_font(caption, colour, 10)}</td>']
    table = _table([heading, *cells], 'border="0" cellpadding="0"', spacing=3)
    return f"<td {look}>{table}</td>"


def _table(rows: list[list[str]], look: str, spacing: int = 0) -> str:
    body = "".join(f"<tr>{''.join(cells)}</tr>" for cells in rows)
    return f'<table {look} cellborder="0" cellspacing="{spacing}">{body}</table>'


def _font(markup: str, colour: str, size: int = 13) -> str:
    return f'<font color="{colour}" point-size="{size}">{markup}</font>'
