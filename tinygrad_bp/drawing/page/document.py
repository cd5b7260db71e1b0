"""The template, the style, the script and a graph's data, joined into one HTML document."""

import json
from dataclasses import asdict
from importlib.resources import files
from string import Template

from tinygrad_bp.drawing.graph import Graph
from tinygrad_bp.drawing.page.content import boxes_and_steps
from tinygrad_bp.drawing.page.layout import lay_out


def to_html(graph: Graph) -> str:
    """The whole page, which refers to no other file."""
    boxes, steps = boxes_and_steps(graph)
    data = {
        "root": graph.vertices[-1].name,
        "boxes": [asdict(box) for box in boxes],
        "steps": [asdict(step) for step in steps],
        "layout": lay_out(boxes),
    }
    return Template(_read("page.html")).substitute(
        style=_read("page.css"),
        script=_read("view.js") + _read("steps.js"),
        # With no "<" in it, no name can end the element that holds the data.
        data=json.dumps(data).replace("<", "\\u003c"),
    )


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")
