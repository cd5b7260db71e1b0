"""An exercise's diagram and worked key, and the saving of pictures beside a learner's work."""

from __future__ import annotations

import hashlib
import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_bp.drawing import draw
from tinygrad_bp.drawing.derivation import explain
from tinygrad_bp.exercises.exercise import Exercise
from tinygrad_bp.exercises.marking import trials
from tinygrad_bp.exercises.truth import record
from tinygrad_bp.value import Value
from tinygrad_bp.value.apply import wrap

if TYPE_CHECKING:
    from tinygrad_bp.drawing.layout import Derivation
    from tinygrad_bp.drawing.picture import Picture


def diagram(exercise: Exercise) -> Picture:
    """The graph of the forward pass on sample inputs. It gives no gradient away."""
    return draw(*_graph(exercise), derivatives=False)


def worked_key(exercise: Exercise) -> Derivation:
    """The chain rule written out, on the same inputs as the diagram."""
    return explain(*_graph(exercise))


def _graph(exercise: Exercise) -> tuple[Value, dict[str, Any]]:
    """The loss, and every value that has a name."""
    recording = record(exercise, trials(exercise, seed=0)[0])
    loss = max(recording.gradients, key=lambda node: node.order)
    names = {loss: "loss"} | recording.names()
    values = {name: wrap(recording.value(node), node=node) for node, name in names.items()}
    scope = exercise.forward.__globals__
    data = {name: thing for name, thing in scope.items() if isinstance(thing, np.ndarray)}
    return values[names[loss]], data | values


def svg_of(picture: Picture) -> bytes | None:
    """The picture rendered, or None where there is nothing to render it with."""
    try:
        return bytes(picture.pipe(format="svg"))
    except ImportError:
        return None


def create(path: Path, content: bytes) -> bool:
    """Write a file unless something has that name already, and say whether it was written."""
    try:
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        return False
    return True


def save_marked(svg: bytes, beside: Path) -> Path:
    """Save a marked graph. It replaces the last one only if nobody has changed that since."""
    for count in itertools.count(1):
        path = beside.with_suffix(".marked.svg" if count == 1 else f".marked-{count}.svg")
        if path.is_file() and not path.is_symlink() and _is_untouched(path.read_bytes()):
            path.unlink()
        if create(path, svg + _seal(svg)):
            break
    return path


def _seal(svg: bytes) -> bytes:
    return f"<!-- {hashlib.sha256(svg).hexdigest()} -->\n".encode()


def _is_untouched(content: bytes) -> bool:
    return content.endswith(_seal(content[: -len(_seal(b""))]))
