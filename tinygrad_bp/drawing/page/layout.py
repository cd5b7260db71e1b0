"""Where the boxes and arrows go. Graphviz is told their sizes alone, and none of their text."""

import json
import unicodedata
from typing import Any

from tinygrad_bp.drawing.page.content import Box, Grid
from tinygrad_bp.drawing.picture import Picture

# In pixels, as page.css sets a box. Its font is monospaced, so counting letters measures a text.
LETTER, NAME_LETTER, NOTE_LETTER = 9.1, 12.1, 7.3
LINE, NAME_LINE, CAPTION_LINE = 19, 26, 16
PADDING = 6
POINTS_PER_INCH = 72


def lay_out(boxes: list[Box]) -> dict[str, Any]:
    """The size of the whole, a frame for each box, and an SVG path for each arrow."""
    picture = Picture(
        graph_attr={"rankdir": "LR", "ranksep": "0.42", "nodesep": "0.3"},
        node_attr={"shape": "box", "fixedsize": "true", "label": ""},
    )
    sizes = [_size(box) for box in boxes]
    for index, size in enumerate(sizes):
        width, height = (str(length / POINTS_PER_INCH) for length in size)
        picture.node(str(index), width=width, height=height)
    for index, box in enumerate(boxes):
        for source in box.sources:
            # Heavy edges are kept straight, so the computed values form a spine.
            weight = "8" if boxes[source].kind == "computed" else "1"
            picture.edge(str(source), str(index), weight=weight, dir="none")

    placed = json.loads(picture.pipe(format="json0"))
    _, _, right, top = map(float, placed["bb"].split(","))

    def point(position: str) -> tuple[float, float]:
        x, y = map(float, position.split(","))
        return x, round(top - y, 2)  # Graphviz measures upward, and a page downward

    frames = []
    for node, (w, h) in zip(placed["objects"], sizes, strict=True):
        x, y = point(node["pos"])
        frames.append({"left": x - w / 2, "top": y - h / 2, "width": w, "height": h})
    arrows = []
    for edge in placed.get("edges", []):
        start, *curve = (f"{x},{y}" for x, y in map(point, edge["pos"].split()))
        path = f"M{start} C{' '.join(curve)}"
        arrows.append({"source": edge["tail"], "target": edge["head"], "path": path})
    return {"width": right, "height": top, "frames": frames, "arrows": arrows}


def _size(box: Box) -> tuple[int, int]:
    panels = [_panel_size(grid) for grid in (box.value, box.gradient) if grid is not None]
    widths, heights = zip(*panels, strict=True)
    width = max(
        sum(widths) + PADDING if box.side_by_side else max(widths),
        _letters(box.name) * NAME_LETTER,
        _letters(box.formula) * LETTER,
        _letters(box.note) * NOTE_LETTER,
    )
    heading = NAME_LINE + LINE * bool(box.formula) + CAPTION_LINE * bool(box.note)
    height = heading + (max(heights) if box.side_by_side else sum(heights))
    return round(width + 3 * PADDING), round(height + 3 * PADDING)


def _panel_size(grid: Grid) -> tuple[float, float]:
    columns = [max(map(len, column)) for column in zip(*grid, strict=True)]
    letters = max(sum(columns) + len(columns) - 1, len("value"))
    return letters * LETTER + 2 * PADDING, CAPTION_LINE + len(grid) * LINE + 2 * PADDING


def _letters(words: str) -> int:
    """A Chinese character takes the room of two letters."""
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in words)
