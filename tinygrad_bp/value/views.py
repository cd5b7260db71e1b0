"""A view shares its source's memory, so a write to either changes the history of both."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from tinygrad_bp.engine import Dropped, Node, Op, clock
from tinygrad_bp.ops.indexing import chained, select

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor


class View:
    """How a tensor was made from its source, and where the source stood in the graph then."""

    __slots__ = ("source", "op", "options", "source_array", "source_node", "checked_at")

    def __init__(self, source: Tensor, op: Op, options: dict[str, Any]) -> None:
        self.source = source
        self.op = op
        self.options = options
        self.source_array = source._array
        self.source_node = source._node
        self.checked_at = next(clock)

    def find_source(self) -> bool:
        """Point at the tensor that the view was taken from, if it is still there."""
        # After x.unsqueeze_(0), x is a view of its former self. After x.data = y, that is gone.
        while self.source._array is not self.source_array:
            if self.source._view is None:
                return False
            self.source = self.source._view.source
        return True

    def shorten(self) -> None:
        """Make x[a][b] one view of x, so that a write to it does not pay for all of x[a]."""
        while self.op is select and (above := self.source._view) and above.op is select:
            shape = above.source_array.shape
            index = chained(shape, above.options["index"], self.options["index"])
            if index is None or not above.find_source():
                return
            if self.source_node is self.source._node:  # or else it is stale, and stays so
                self.source_node = above.source_node
            self.source, self.source_array = above.source, above.source_array
            self.options = {"index": index}


def links(tensor: Tensor) -> Iterator[tuple[Tensor, View]]:
    """The tensor with its View, then its source with its own, and so on up to the owner."""
    while tensor._view and tensor._view.find_source():
        tensor._view.shorten()
        yield tensor, tensor._view
        tensor = tensor._view.source


def current_node(tensor: Tensor) -> Node | None:
    """The tensor's place in the graph. A view whose source has been written to is taken afresh."""
    rerouted_at = tensor._version.rerouted_at
    if tensor._view is None or tensor._view.checked_at > rerouted_at:
        return tensor._node

    for stale, view in reversed(list(links(tensor))):
        source = view.source
        if source._node is not view.source_node:
            values = [Dropped(stale._array), Dropped(source._array)]
            versions = [source._version] * 2
            move(stale, Node(view.op, [source._node], values, versions, (), view.options))
            view.source_node = source._node
        view.checked_at = next(clock)
    return tensor._node


def move(tensor: Tensor, node: Node) -> None:
    """Give the tensor a new place in the graph. A retained .grad goes with it."""
    old = tensor._node
    if old is not None and old.retains_grad:
        old.retains_grad, node.retains_grad, node.grad = False, True, old.grad
    tensor._node = node
