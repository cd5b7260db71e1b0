"""The box of one value: blue for its numbers and orange for its gradient."""

import html
import math
import re
import textwrap
from typing import Any, NamedTuple

from tinygrad_bp.drawing import text
from tinygrad_bp.drawing.graph import Fold, Vertex
from tinygrad_bp.drawing.health import Trouble, gradients_of, norm, troubles
from tinygrad_bp.drawing.history import Gradient

# Blue and orange stay apart for colour-blind readers, and no meaning rests on colour alone.
INK, GREY, LINE = "#1c2733", "#66717e", "#8793a1"
BLUE, PALE_BLUE = "#0b5394", "#e9f2fb"
ORANGE, PALE_ORANGE = "#9c4400", "#fdefdf"
PURPLE, PALE_PURPLE = "#7b2d83", "#f5e9f6"
PALE_GREY = "#f3f4f6"
RED, TEAL = "#b3142d", "#00695f"
CLUSTER, CLUSTER_LINE = "#f7f8fa", "#c5ccd5"

FONT = "Helvetica,Arial,sans-serif"
LONGEST_TEXT = 200
WIDEST_FORMULA = 32  # a longer one is wrapped
WIDEST_BRIEF_FORMULA = 16

PLAIN = 'border="0" cellpadding="1"'
DASHED = f'border="1" style="dashed" color="{LINE}"'

# The colour of a banner, and the thickness of the frame around its box.
_TROUBLE = {
    Trouble.NAN_VALUE: (RED, 3),
    Trouble.NAN: (RED, 3),
    Trouble.INFINITE: (RED, 3),
    Trouble.VANISHING: (PURPLE, 2),
    Trouble.DEAD: (INK, 2),
}
_MARKS = {"first wrong": (RED, 4), "wrong": (RED, 2), "inherited": (GREY, 1), "right": (TEAL, 1)}

_NO_GRADIENT = {
    Gradient.PENDING: "not yet",
    Gradient.CLEARED: "None",
    Gradient.NOT_KEPT: "not kept",
}


class Mark(NamedTuple):
    """A checker's finding at a value. `kind` is "first wrong", "wrong", "inherited" or "right"."""

    kind: str
    text: str = ""


def escape(words: str) -> str:
    """Any text, fit to stand in an HTML-like label and be read as it was written."""
    if len(words) > LONGEST_TEXT:
        words = words[:LONGEST_TEXT] + "…"
    visible = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in words)
    # Graphviz expands \N and the like even here.
    return html.escape(visible).replace("\\", "\\\\")


def box(vertex: Vertex, mark: Mark | None) -> str:
    """The name, formula and shape, above a panel each for the value and the gradient."""
    fold = vertex.fold
    is_brief = vertex.brief and math.prod(vertex.shape) > 1
    panels = _sizes(vertex) if is_brief or (fold and fold.is_module) else _panels(vertex)
    is_column = len(vertex.shape) == 1 or vertex.shape[-1:] == (1,)
    side_by_side = is_column and 1 < vertex.shape[0] <= text.MOST_ROWS and not vertex.brief
    side_by_side |= bool(fold and not vertex.shape and not fold.is_module)
    wide = f'td colspan="{max(len(panels), 1) if side_by_side else 1}"'
    heading = table([[f"<td>{line}</td>"] for line in _heading(vertex)], PLAIN)
    cells = [[f"<{wide}>{heading}</td>"]]
    cells += [panels] if side_by_side and panels else [[panel] for panel in panels]
    if fold and (notes := _left_out(fold)):
        rows = [[f"<td>{font(f'<i>{escape(note)}</i>', GREY, 12)}</td>"] for note in notes]
        cells.append([f"<{wide} {DASHED}>{table(rows, PLAIN)}</td>"])

    # A constant is grey, and a leaf that needs a gradient stands out.
    colour, border = BLUE if vertex.node and not vertex.node.op else LINE, 1
    banners = [(trouble.value, *_TROUBLE[trouble], "") for trouble in troubles(vertex)]
    if mark:
        banners.append((mark.kind, *_MARKS[mark.kind], mark.text))
    for words, colour, thickness, details in banners:
        border = max(border, thickness)
        lines = [f"<b>{words}</b>"]
        lines += [escape(part) for line in details.splitlines() for part in textwrap.wrap(line, 28)]
        rows = [[f"<td>{font(line, 'white', 12)}</td>"] for line in lines]
        cells.append([f'<{wide} bgcolor="{colour}">{table(rows, PLAIN)}</td>'])
    if fold and fold.leaves:
        own = table(cells, 'border="0" cellpadding="2"', spacing=2)
        cells = [[f"<td>{_leaves(fold.leaves)}</td>", f"<td>{own}</td>"]]
    fill = PALE_GREY if vertex.node is None else PALE_BLUE if fold and fold.is_module else "white"
    frame = f'border="{border}" style="rounded" color="{colour}" bgcolor="{fill}" cellpadding="2"'
    return table(cells, frame, spacing=3)


def _heading(vertex: Vertex) -> list[str]:
    name = escape(vertex.name)
    lines = [font(f"<b>{name}</b>", INK, 16) if vertex.named else font(name, GREY, 16)]
    formula = text.formula(vertex)
    width = WIDEST_BRIEF_FORMULA if vertex.brief else WIDEST_FORMULA
    lines += [font(escape(part), INK) for part in wrapped(formula, width)]
    if vertex.fold and vertex.fold.repeat:
        lines.append(font("call {:,} of {:,}".format(*vertex.fold.repeat), GREY, 11))
    if vertex.shape:
        shape = f"{vertex.shape}" if vertex.brief else f"shape {vertex.shape}"
        lines.append(font(shape, GREY, 13 if vertex.brief else 11))
    if vertex.numbers.changed and not vertex.brief:
        lines.append(font("<i>changed since forward</i>", PURPLE, 11))
    return lines


def wrapped(formula: str, width: int, breaks: str = "(?<=,) | (?=[+−] )") -> list[str]:
    """A formula in lines of about `width`; by default, broken after a comma or before a term."""
    lines: list[str] = []
    for part in re.split(breaks, formula) if formula else ():
        if lines and (len(lines[-1]) + len(part) < width or len(part) <= 3):
            lines[-1] += f" {part}"
        else:
            lines.append(part)
    return lines


def _sizes(vertex: Vertex) -> list[str]:
    """For an overview: a Module's count of parameters, and the length of a gradient."""
    cells = []
    if vertex.fold and (count := vertex.fold.parameters):
        cells.append(f"<td>{font(f'{count:,} param' + 's' * (count > 1), BLUE)}</td>")
    known = gradients_of(vertex)
    for caption, gradients in known.items():
        size = font(f"|{caption}| {text.number(norm(gradients))}", ORANGE)
        cells.append(f'<td bgcolor="{PALE_ORANGE}">{size}</td>')
    if not known and vertex.gradient_state is Gradient.PENDING:
        cells.append(f"<td {DASHED}>{font('grad <i>not yet</i>', GREY)}</td>")
    return cells


def _leaves(leaves: list[Vertex]) -> str:
    """A row for each single number: its name, value and gradient, and what is amiss with it."""
    captions = [("leaf", GREY), ("value", BLUE), ("grad", ORANGE)]
    rows = [[f"<td>{font(caption, colour, 10)}</td>" for caption, colour in captions]]
    for leaf in leaves:
        then, changed, now = leaf.numbers
        value = text.number(now if then is None else then)
        gradient = _NO_GRADIENT.get(leaf.gradient_state) or text.number(leaf.gradient)
        row = [
            f'<td align="left">{font(escape(leaf.name), INK, 12)}</td>',
            f'<td align="right" bgcolor="{PALE_BLUE}">{font(value, BLUE, 12)}</td>',
            f'<td align="right" bgcolor="{PALE_ORANGE}">{font(gradient, ORANGE, 12)}</td>',
        ]
        notes = [(trouble.value, _TROUBLE[trouble][0]) for trouble in troubles(leaf)]
        notes += [("changed", PURPLE)] * changed
        notes += [("earlier grad", GREY)] * (leaf.gradient_state is Gradient.EARLIER)
        row += [f"<td>{font(f'<b>{note}</b>', colour, 11)}</td>" for note, colour in notes]
        rows.append(row)
    return table(rows, 'border="0" cellpadding="3"', spacing=2)


def _left_out(fold: Fold) -> list[str]:
    notes = []
    if total := fold.hidden.total():
        common = fold.hidden.most_common(3)
        kinds = [kind if count == total else f"{count:,} {kind}" for kind, count in common]
        notes += [f"{total:,} step{'s' * (total > 1)} folded:", *kinds]
        notes += ["…"] * (len(fold.hidden) > len(kinds))
    if count := fold.more_leaves:
        notes.append(f"{count:,} {'leaves' if count > 1 else 'leaf'} not shown")
    return notes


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
    cells = [[f"{cell}{font(entry, colour)}</td>" for entry in row] for row in spaced]
    return _captioned(caption, cells, colour, f'bgcolor="{fill}"')


def _blank(caption: str, reason: str) -> str:
    """An empty dashed panel, which cannot be taken for a zero."""
    cells = [[f"<td>{font(f'<i>{reason}</i>', GREY)}</td>"]]
    return _captioned(caption, cells, GREY, DASHED)


def _captioned(caption: str, cells: list[list[str]], colour: str, look: str) -> str:
    heading = [f'<td colspan="{len(cells[0])}">{font(caption, colour, 10)}</td>']
    panel = table([heading, *cells], 'border="0" cellpadding="0"', spacing=3)
    return f"<td {look}>{panel}</td>"


def table(rows: list[list[str]], look: str, spacing: int = 0) -> str:
    body = "".join(f"<tr>{''.join(cells)}</tr>" for cells in rows)
    return f'<table {look} cellborder="0" cellspacing="{spacing}">{body}</table>'


def font(markup: str, colour: str, size: int = 13) -> str:
    return f'<font color="{colour}" point-size="{size}">{markup}</font>'
