"""The look of a network: a column of circles for each layer, and a line for each weight.

Everything is placed here, in points, and Graphviz only paints it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tinygrad_bp.drawing.boxes import (
    BLUE,
    FONT,
    GREY,
    INK,
    LINE,
    ORANGE,
    PALE_BLUE,
    PALE_GREY,
    PALE_ORANGE,
    PURPLE,
    escape,
    font,
)
from tinygrad_bp.drawing.neurons import Layer, Pass
from tinygrad_bp.drawing.picture import Picture
from tinygrad_bp.drawing.text import number

RADIUS, ROW, COLUMN = 34, 106, 360
LABEL_HEIGHT = 17  # of a weight's number
MOST_LABELS = 20  # between two layers
MOST_TARGETS = 6


@dataclass
class Column:
    """Where a layer's circles stand: `heights` has that of each unit that is drawn."""

    x: int
    size: int
    heights: dict[int, float]
    gap: float | None  # the height of the dots that stand for the other units


def to_picture(sample: Pass, max_units: int) -> Picture:
    """The inputs on the left, the outputs on the right, and a key below."""
    picture = Picture(
        engine="neato",
        graph_attr={"layout": "nop", "outputorder": "edgesfirst", "pad": "0.2"},
        node_attr={"shape": "plain", "fontname": FONT, "fontsize": "13", "fontcolor": INK},
        edge_attr={"dir": "none", "tailport": "e", "headport": "w"},
    )
    sizes = [len(sample.inputs), *(len(layer.z) for layer in sample.layers)]
    columns = [_column(depth, size, max_units) for depth, size in enumerate(sizes)]
    top = max(height for column in columns for height in column.heights.values()) + RADIUS + 36
    layers = list(zip(sample.layers, columns, columns[1:], strict=False))
    shown = [layer.weight[np.ix_([*to.heights], [*of.heights])] for layer, of, to in layers]
    largest = max(np.abs(w[np.isfinite(w)]).max(initial=0) for w in shown)

    _heading(picture, columns[0], top, "input x", "")
    for unit in columns[0].heights:
        _circle(picture, columns[0], unit, [_font(number(sample.inputs[unit]), INK, 14)], PALE_GREY)
    for depth, (layer, before, column) in enumerate(layers, start=1):
        role = "output ŷ" if depth == len(layers) else "hidden"
        title = f"{role}: {layer.name}" if layer.name and not layer.name.isdigit() else role
        _heading(picture, column, top, title, layer.activation or "no activation")
        _units(picture, layer, column)
        _weights(picture, layer, before, column, largest)
    picture.attr(label=f"<{_key(sample, largest)}>", fontname=FONT)
    return picture


def _column(depth: int, size: int, max_units: int) -> Column:
    units: list[int | None] = [*range(min(size, max_units))]
    if size > max_units:
        units[-(max_units // 2) :] = [None, *range(size - max_units // 2, size)]
    heights = {unit: ROW * ((len(units) - 1) / 2 - row) for row, unit in enumerate(units)}
    drawn = {unit: height for unit, height in heights.items() if unit is not None}
    return Column(depth * COLUMN, size, drawn, heights.get(None))


def _heading(picture: Picture, column: Column, top: float, title: str, activation: str) -> None:
    count = f"{column.size:,} unit{'s' * (column.size != 1)}"
    detail = f"{count}, {activation}" if activation else count
    lines = [_font(title, INK, 16, bold=True), _font(detail, GREY)]
    _put(picture, f"heading{column.x}", column.x, top, lines)
    if column.gap is not None:
        rest = f"{column.size - len(column.heights):,} more"
        lines = [_font(line, GREY) for line in ("•", "•", "•", rest, "not drawn")]
        _put(picture, f"gap{column.x}", column.x, column.gap - 10, lines)


def _units(picture: Picture, layer: Layer, column: Column) -> None:
    for unit, height in column.heights.items():
        lines = [_font(number(layer.a[unit]), BLUE, 14, bold=True)]
        if layer.activation:
            lines.insert(0, _font(f"z {_short(layer.z[unit])}", GREY, 10))
        if layer.bias is not None:
            lines.append(_font(f"b {_short(layer.bias[unit])}", GREY, 10))
        _circle(picture, column, unit, lines, PALE_BLUE)
        delta = [_font(f"δ {number(layer.delta[unit])}", ORANGE)]
        look = f'bgcolor="{PALE_ORANGE}" style="rounded" cellpadding="3"'
        _put(picture, f"delta{column.x}_{unit}", column.x, height - RADIUS - 12, delta, look)


def _circle(picture: Picture, column: Column, unit: int, lines: list[str], fill: str) -> None:
    _put(
        picture,
        _id(column, unit),
        column.x,
        column.heights[unit],
        lines,
        shape="circle",
        fixedsize="shape",
        width=f"{2 * RADIUS / 72:.3f}",
        style="filled",
        fillcolor=fill,
        color=BLUE if fill == PALE_BLUE else LINE,
    )


def _weights(picture: Picture, layer: Layer, before: Column, after: Column, largest: float) -> None:
    pairs = [(source, unit) for source in before.heights for unit in after.heights]
    places = _label_places(before, after, pairs)
    for position, (source, unit) in enumerate(pairs):
        weight = layer.weight[unit, source]
        colour = BLUE if weight > 0 else PURPLE if weight < 0 else GREY
        strength = abs(weight) / largest if weight and np.isfinite(weight) else 0
        picture.edge(
            _id(before, source),
            _id(after, unit),
            color=f"{colour}{int(110 + 110 * strength):02x}",
            style="solid" if weight > 0 else "dashed" if weight < 0 else "dotted",
            penwidth=f"{0.6 + 2.8 * strength:.2f}",
            tooltip=number(weight),
        )
        if places:
            label = [_font(_short(weight), colour, 12)]
            look = 'bgcolor="white" cellpadding="1"'
            _put(picture, f"weight{after.x}_{position}", *places[position], label, look=look)


def _label_places(
    before: Column, after: Column, pairs: list[tuple[int, int]]
) -> list[tuple[float, float]]:
    """A spot on each line, in a column where the lines are farthest apart; none if too many."""
    if len(pairs) > MOST_LABELS:
        return []
    ends = np.array([(before.heights[source], after.heights[unit]) for source, unit in pairs])

    def room(along: float) -> float:
        gaps = np.diff(np.sort(ends @ [1 - along, along]))
        return float(gaps.min(initial=2 * LABEL_HEIGHT)) - abs(along - 0.52)

    along = max(np.linspace(0.2, 0.8, 61).tolist(), key=room)
    if room(along) < LABEL_HEIGHT:
        return []
    x = before.x + RADIUS + along * (COLUMN - 2 * RADIUS)
    return [(x, height) for height in ends @ [1 - along, along]]


def _key(sample: Pass, largest: float) -> str:
    loss = f"δ = ∂L/∂z, where L = {sample.loss_name} = {number(sample.loss)}"
    if sample.target is not None:
        entries = [number(entry) for entry in sample.target[:MOST_TARGETS]]
        entries += ["…"] * (len(sample.target) > MOST_TARGETS)
        loss += f" and y = {entries[0] if len(entries) == 1 else '[' + ', '.join(entries) + ']'}"
    has_bias = any(layer.bias is not None for layer in sample.layers)
    circle = "A circle holds the weighted sum z and the activation"
    if has_bias:
        circle = "A circle holds the weighted sum z, the activation and the bias b"
    weights = [
        _font("Weights are ", GREY, 12),
        _font("solid if positive", BLUE, 12),
        _font(", ", GREY, 12),
        _font("dashed if negative", PURPLE, 12),
        _font(f", and thickest at ±{_short(largest)}.", GREY, 12),
    ]
    lines = [" ", _font(loss, ORANGE, 15), _font(f"{circle}.", GREY, 12), "".join(weights)]
    return _stack(lines, 'cellpadding="2"')


def _put(
    picture: Picture,
    name: str,
    x: float,
    y: float,
    lines: list[str],
    look: str = 'cellpadding="0"',
    **attributes: str,
) -> None:
    picture.node(name, f"<{_stack(lines, look)}>", pos=f"{x:.0f},{y:.0f}!", **attributes)


def _id(column: Column, unit: int) -> str:
    return f"unit{column.x // COLUMN}_{unit}"


def _short(value: Any) -> str:
    """Three significant digits, where room is scarce."""
    return number(float(f"{value:.3g}"))


def _stack(lines: list[str], look: str) -> str:
    rows = "".join(f"<tr><td>{line}</td></tr>" for line in lines)
    return f'<table border="0" cellspacing="0" {look}>{rows}</table>'


def _font(words: str, colour: str, size: int = 13, bold: bool = False) -> str:
    markup = f"<b>{escape(words)}</b>" if bold else escape(words)
    return font(markup, colour, size)
