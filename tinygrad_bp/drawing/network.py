"""draw_network(): the textbook picture of a small multilayer perceptron."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tinygrad_bp.drawing.neurons import run
from tinygrad_bp.nn.module import Module

if TYPE_CHECKING:
    from tinygrad_bp.drawing.picture import Picture


def draw_network(
    model: Module,
    x: Any,
    target: Any = None,
    loss_fn: Callable[..., Any] | None = None,
    *,
    max_units: int = 6,
) -> Picture:
    """The neurons of an MLP for one sample `x`, with weights, activations and deltas δ = ∂L/∂z.

    L is `loss_fn(model(x), target)`, or `loss_fn(model(x))` without a target. With a target alone
    it is ½ Σ (ŷ − y)², and with neither it is the (largest) output itself. The picture says which.
    Of a layer wider than `max_units`, the first and last units are drawn.

    No .grad, buffer or random state is changed.
    """
    from tinygrad_bp.drawing.columns import to_picture  # which loads graphviz

    if not isinstance(max_units, int) or max_units < 2:
        raise ValueError(f"max_units must be a whole number of at least 2, not {max_units!r}")
    if callable(target):
        raise TypeError("the target comes before the loss: draw_network(model, x, target, loss_fn)")
    return to_picture(run(model, x, target, loss_fn), max_units)
