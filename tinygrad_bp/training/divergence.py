"""The error for a loss that is no longer a number, and the search for its cause."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tinygrad_bp.training.history import History
from tinygrad_bp.value import Value

# Signs of steps that overshoot. They only choose the wording of the error.
RUNAWAY_GROWTH = 100
RUNAWAY_WEIGHT = 1e4


class DivergenceError(FloatingPointError):
    """The loss or a weight became NaN or infinite. `history` holds the epochs before that."""

    def __init__(self, message: str, history: History | None = None) -> None:
        super().__init__(message)
        self.history = history or History()


def magnitude(values: Iterable[Value]) -> float:
    """Return the largest absolute entry, which is finite only if every entry is."""
    peaks = [np.abs(np.array(value.data)).max(initial=0) for value in values]
    return float(np.max(peaks, initial=0))


def likely_cause(
    batch: Iterable[Value], output: Any, weights: list[Value], grew: bool, stepped: bool
) -> str:
    """Say why the loss of `batch` is not finite, and what to do about it.

    `stepped` says that the optimizer has made a step, and `grew` that the loss then ran away.
    """
    largest_weight = magnitude(weights)
    if not np.isfinite(magnitude(batch)):
        return "this batch of the data holds NaN or infinity. Fill or drop those values."
    if grew or (stepped and RUNAWAY_WEIGHT < largest_weight < np.inf):
        return (
            "the learning rate is too high, so each step overshoots. "
            "Divide it by 10, or standardise the inputs and targets."
        )
    if not np.isfinite(largest_weight):
        if not stepped:
            return "the weights were NaN or infinite from the start. Make the model again."
        return (
            "a step ruined the weights. Either a gradient was infinite, as that of sqrt is at 0, "
            "or the learning rate is far too high."
        )
    in_model = isinstance(output, Value) and not np.isfinite(magnitude([output]))
    return (
        f"the data and weights are finite, but the {'model' if in_model else 'loss function'} "
        "overflows or leaves a function's domain. Look for exp of a large number, log of 0, "
        "sqrt of a negative number or a division by 0; failing that, lower the learning rate."
    )
