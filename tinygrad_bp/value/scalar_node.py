"""A Scalar as the engine sees it, for graphs that mix the kinds and for tools that walk them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_bp.engine import Node
from tinygrad_bp.ops.arithmetic import add, mul
from tinygrad_bp.value.apply import PRIVATE

if TYPE_CHECKING:
    from tinygrad_bp.value import Scalar

# In the place of an op: the Scalar is a plain number, frozen, or made under no_grad.
CONSTANT = object()


class ScalarNode(Node):
    """A Node made on demand. Any two for the same Scalar are equal."""

    shape = ()
    dtype = np.dtype(np.float64)
    read = ()  # a Scalar saves copies, which nothing can change or free
    retains_grad = True

    def __init__(self, scalar: Scalar) -> None:
        self.scalar = scalar
        self.op = op = scalar._record
        self.order = scalar._order
        self.label = scalar.label
        self.options = {}
        if op is None:
            self.values = [np.float64(scalar.data)]
        elif op is add or op is mul:
            a, b = scalar._left_data, scalar._right_data
            self.values = [np.float64(number) for number in (op.forward(a, b), a, b)]
        else:
            _, self.values, self.options = scalar._call
        self.versions = [PRIVATE] * len(self.values)

    @property
    def parents(self) -> list[Node | None]:  # type: ignore[override]
        return [operand._node for operand in self.scalar._operands]

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, ScalarNode) and other.scalar is self.scalar

    def __hash__(self) -> int:
        return self.order
