"""What a reader should not overlook: NaN, and gradients that are infinite, vanishing or dead."""

import math
from enum import Enum
from typing import Any

import numpy as np

from tinygrad_bp.drawing.graph import Vertex

# The root's gradient is 1. One with no entry above this hardly moves a float32 weight.
VANISHING = 1e-6


class Trouble(Enum):
    """Something amiss at a value, in the words of its banner."""

    NAN_VALUE = "NaN value"
    NAN = "NaN grad"
    INFINITE = "infinite grad"
    VANISHING = "vanishing grad"
    DEAD = "dead grad"


def troubles(vertex: Vertex) -> list[Trouble]:
    """What is amiss with the numbers that are known of a vertex."""
    value = vertex.numbers.then
    found = [Trouble.NAN_VALUE] if value is not None and np.isnan(value).any() else []
    for gradients in gradients_of(vertex).values():
        largest = _largest(gradients)
        if math.isnan(largest):
            found.append(Trouble.NAN)
        elif math.isinf(largest):
            found.append(Trouble.INFINITE)
        elif largest < VANISHING:
            found.append(Trouble.VANISHING if largest else Trouble.DEAD)
    return list(dict.fromkeys(found))


def gradients_of(vertex: Vertex) -> dict[str, list[Any]]:
    """The known gradients that a box stands for, by their caption.

    For a Module they are its parameters'. Those are the same at each call of a recurrent cell,
    so there its output's gradient counts too.
    """
    fold = vertex.fold
    found = {"grad": [vertex.gradient]}
    if fold and fold.is_module:
        found = {"grad": fold.gradients}
        if fold.repeat or not fold.parameters:
            found["output grad"] = [vertex.gradient]
    known = {
        caption: [gradient for gradient in gradients if gradient is not None and np.size(gradient)]
        for caption, gradients in found.items()
    }
    return {caption: gradients for caption, gradients in known.items() if gradients}


def norm(gradients: list[Any]) -> float:
    """The Euclidean length of all the entries together."""
    largest = _largest(gradients)
    if not 0 < largest < math.inf:
        return largest
    # Scaled, since the squares of a vanishing gradient would round to zero.
    scaled = (np.asarray(gradient, np.float64) / largest for gradient in gradients)
    return largest * math.hypot(*map(np.linalg.norm, scaled))


def _largest(gradients: list[Any]) -> float:
    return float(np.max([np.abs(gradient).max() for gradient in gradients]))
