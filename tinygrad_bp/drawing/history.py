"""What a node's value and gradient were, as far as the graph still knows."""

from collections.abc import Sequence
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from tinygrad_bp.engine import Dropped, Node
from tinygrad_bp.value import Tensor, Value
from tinygrad_bp.value.apply import SMALL
from tinygrad_bp.value.scalar_node import ScalarNode


class Use(NamedTuple):
    """A value's place in a node: 0 for its result, and from 1 on for its inputs."""

    node: Node
    position: int

    @property
    def saved(self) -> Any:
        """The numbers that the node has for it, or None if it let them go."""
        saved = self.node.values[self.position]
        return None if isinstance(saved, Dropped) else saved

    @property
    def overwritten(self) -> bool:
        """Whether those numbers have been written to since the node was made."""
        return self.node.versions[self.position].changed_since(self.node.order)


class Numbers(NamedTuple):
    """A value as the forward pass saw it and, if it has changed, as it is now. None is unknown."""

    then: Any
    changed: bool = False
    now: Any = None


class Gradient(Enum):
    """What is known of a value's gradient."""

    KNOWN = "known"
    EARLIER = "earlier"  # a leaf has a .grad, but backward has not been through this graph
    PENDING = "pending"
    CLEARED = "cleared"  # backward came by, but the leaf's .grad is None
    NOT_KEPT = "not kept"
    NOT_NEEDED = "not needed"


def numbers_of_input(now: Any, uses: Sequence[Use]) -> Numbers:
    """The numbers of a leaf or a constant, which holds `now` at present."""
    intact = [use.saved for use in uses if use.saved is not None and not use.overwritten]
    then = intact[0] if intact else None
    differs = now is not None and not all(_same(saved, now) for saved in intact)
    if differs or any(use.overwritten for use in uses):
        return Numbers(then, changed=True, now=now)
    return Numbers(now if then is None else then)


def numbers_of(node: Node, uses: Sequence[Use], holder: Value | None) -> Numbers:
    """The numbers at a node, from the node itself, those that use it, or the user's Value."""
    own = Use(node, 0)
    if isinstance(node, ScalarNode):
        return numbers_of_input(node.scalar.data, uses if node.op is None else [own, *uses])
    if node.op is None:
        return numbers_of_input(own.saved, uses)

    for use in [own, *uses]:
        if use.saved is not None and not use.overwritten:
            return Numbers(use.saved)
    held = holder._array if isinstance(holder, Tensor) else None
    return Numbers(None, changed=True, now=held) if own.overwritten else Numbers(held)


def gradient_of(node: Node, reached: bool) -> tuple[Gradient, Any]:
    """A node's gradient, or why it has none. `reached`: backward came to a node that uses it."""
    if isinstance(node, ScalarNode):
        # A Scalar's .grad starts at 0, so a 0 counts only if backward has been there.
        scalar = node.scalar
        visited = scalar._visit is not None and (reached or node.op is not None)
        gradient = scalar.grad if visited or scalar.grad else None
    elif node.last_gradient is not None:
        gradient = node.last_gradient
    else:
        gradient = None if node.grad is None else node.grad._array

    if gradient is not None:
        return Gradient.KNOWN if reached or node.op else Gradient.EARLIER, gradient
    if node.op is None:
        cleared = reached and not isinstance(node, ScalarNode)
        return Gradient.CLEARED if cleared else Gradient.PENDING, None
    if node.released or (reached and np.prod(node.shape) > SMALL):
        return Gradient.NOT_KEPT, None
    return Gradient.PENDING, None


def _same(saved: Any, now: Any) -> bool:
    # An op may have saved its input in another dtype.
    return saved is now or np.array_equal(saved, np.asarray(now, saved.dtype), equal_nan=True)
