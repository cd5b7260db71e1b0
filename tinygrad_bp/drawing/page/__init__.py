"""A page that steps through the forward and the backward pass.

content.py    the boxes and the steps, as plain data
layout.py     where Graphviz puts the boxes and arrows
document.py   joins that data with page.html, page.css and the scripts
steps.js      shows a step
view.js       pans and zooms
"""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tinygrad_bp.drawing.graph import describe
from tinygrad_bp.drawing.names import Names
from tinygrad_bp.value import Value

__all__ = ["step_through"]


def step_through(
    root: Value,
    path: str | os.PathLike[str],
    names: Mapping[str, Any] | None = None,
    *,
    max_nodes: int = 100,
) -> Path:
    """Write a page that computes `root` and then its gradients, a step at a time.

    The page is one HTML file, which works offline; its path is returned. Call this before or
    after backward(): it changes no .grad. `names` and `max_nodes` are as in draw().
    """
    from tinygrad_bp.drawing.page.document import to_html  # which loads graphviz

    if not isinstance(path, str | os.PathLike):
        raise TypeError(
            f"step_through needs a file to write, not {type(path).__name__}, as in "
            'step_through(loss, "steps.html", names={"w": w})'
        )
    target = Path(path)
    if target.suffix.lower() not in (".html", ".htm"):
        raise ValueError(
            f"step_through writes a web page, so {str(path)!r} must end in .html. For a still "
            'picture, use draw(loss).render(outfile="graph.svg").'
        )
    caller = sys._getframe(1)
    known = Names(names, scopes=[caller.f_locals, caller.f_globals])
    page = to_html(describe(root, known, max_nodes))
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(page, encoding="utf-8")
    return target
