"""The block of memory that a tracer and its views share. A write gives it a new node."""

from __future__ import annotations

from typing import Any

from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from tinygrad_bp.compiler.graph import Node, View
from tinygrad_bp.compiler.refusal import Untraceable
from tinygrad_bp.compiler.tracing import primitives


class Memory:
    """All the memory that an array spans.

    node     its contents; None while they are the same in every call, and the array tells them
    input    its number among the trace's inputs, or None
    exposed  plain NumPy code can reach the array, and would not see a traced write
    """

    input: int | None = None
    exposed = False

    def __init__(self, array: Any, node: Node | None = None) -> None:
        self.array = array
        self.node = node
        self._start, self._end = byte_bounds(array)

    def entries(self) -> Any:
        """The whole block as a flat array."""
        ascending = [slice(None, None, -1 if step < 0 else 1) for step in self.array.strides]
        step = self.array.itemsize
        size = (self._end - self._start) // step if self.array.size else 0
        return as_strided(self.array[(*ascending, ...)], (size,), (step,))

    def locate(self, array: Any) -> View:
        """Where an array that lies in this block has its entries."""
        step = array.itemsize
        offset = array.ctypes.data - self._start
        if any(distance % step for distance in (offset, *array.strides)):
            raise Untraceable("an array's entries are not aligned in memory")
        strides = tuple([stride // step for stride in array.strides])
        return View(self.node, array.shape, strides, offset // step).stretched(array.shape)

    def writable(self) -> None:
        """Get ready for a write that depends on the call."""
        if self.exposed:
            raise Untraceable("it writes to a tensor that shares its memory with a NumPy array")
        if self.node is None:
            self.node = primitives.constant(self.entries()).node
