"""A finite result should have no NaN gradient. When it has, find the op that made it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

import tinygrad_bp.value as kinds
from tinygrad_bp.engine import Node, Step, backpropagate
from tinygrad_bp.value.apply import as_operand

always_blame = False  # see autograd.detect_anomaly


def has_nan(gradient: Any) -> Any:
    """Whether any entry of an array or a Value is NaN."""
    if type(gradient) is not np.ndarray:
        return np.isnan(numbers_of(gradient)).any()
    flat = gradient.ravel("K")
    return math.isnan(flat.dot(flat))  # several times quicker than np.isnan(flat).any()


def blame_nan(roots: Sequence[Any], seeds: Mapping[Node, Any], step: Step) -> None:
    """Run the pass again and stop where the NaN begins, unless it was there from the start."""
    finite = all(np.isfinite(numbers_of(root)).all() for root in roots)
    if not (finite or always_blame) or any(map(has_nan, seeds.values())):
        return

    def careful_step(node: Node, gradient: Any) -> list[tuple[Node, Any]]:
        shares = list(step(node, gradient))
        if any(has_nan(share) for _, share in shares):
            _refuse(f"in {node}, of shape {node.shape}")
        return shares

    for node, gradient in backpropagate(seeds, careful_step):
        if has_nan(gradient):
            _refuse(f"at {node}, in a hook or where shares of ∞ and -∞ meet")


def numbers_of(value: Any) -> Any:
    """A Value or a number as an array, to look at and not to keep track of."""
    if isinstance(value, kinds.Value):
        return as_operand(value)._array
    return value if isinstance(value, np.ndarray | np.generic) else np.asarray(value)


def _refuse(place: str) -> NoReturn:
    raise RuntimeError(
        f"the gradient is NaN, which began {place}. Some entry there is "
        "NaN, infinite or infinitely steep, and that counts even if where() or a mask drops it "
        "later. Make the op's input safe first, as in sqrt(where(x > 0, x, 1)) or log(x + 1e-8), "
        "and leave each softmax row an entry that is not masked."
    )
