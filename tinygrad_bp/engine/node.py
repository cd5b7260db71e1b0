"""A node is one use of an op: where its inputs came from, and what its rules will need."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any, NoReturn

import numpy as np

from tinygrad_bp.engine.op import Op
from tinygrad_bp.engine.version import Version, clock


class Node:
    """One place in the graph. It points back at its parents only, so graphs have no cycles.

    op        what was computed; None for a leaf
    parents   for each input, the node it came from, or None if it needs no gradient
    values    (result, *inputs), as arrays and numbers
    versions  for each value, the Version of its memory
    read      the positions in `values` that the rules read
    order     when the node was made; always later than its parents
    """

    released = False  # a backward pass has let the saved values go
    grad: Any = None  # what the user sees as .grad
    retains_grad = False  # backward fills in .grad: true of a leaf, unless it is frozen
    last_gradient: Any = None  # from the latest pass, kept in small graphs for drawing
    hooks: Sequence[Callable[[Any], Any]] = ()
    label = ""
    returned_by: Any = None  # the calls of Modules that had this as their output, for drawing
    backward_name = ""  # what grad_fn prints, where the op's own name would not give PyTorch's

    def __init__(
        self,
        op: Op | None,
        parents: Sequence[Node | None],
        values: list[Any],
        versions: Sequence[Version],
        read: Collection[int],
        options: dict[str, Any],
    ) -> None:
        self.op = op
        self.parents = parents
        self.values = values
        self.versions = versions
        self.read = read
        self.options = options
        self.shape: tuple[int, ...] = values[0].shape
        self.dtype: np.dtype[Any] = values[0].dtype
        self.order = next(clock)

    def send_back(
        self, gradient: Any, needed: Sequence[object] | None = None
    ) -> list[tuple[Node, Any]]:
        """The chain rule at this node: each parent, or each needed one, with its share."""
        if self.op is None:
            return []
        self.check_values()
        needed = needed or self.parents
        gradients = self.op.gradients(gradient, self.values, needed, self.options)
        shares = []
        for index, share in enumerate(gradients):
            parent = self.parents[index]
            if share is None or parent is None or not needed[index]:
                continue
            if share.shape != parent.shape:
                share = unbroadcast(share, parent.shape)
            if share.dtype is not parent.dtype:
                share = np.astype(share, parent.dtype)
            shares.append((parent, share))
        return shares

    def check_values(self) -> None:
        """Refuse to go on if a value that the rules read has been freed or written to."""
        if self.released and self.read:
            raise RuntimeError(
                f"backward reached {self} a second time, but the first pass freed the values "
                "it saved. Run the forward code again, or pass retain_graph=True to the first "
                "backward(). State carried from one step to the next needs .detach()."
            )
        for position in self.read:
            if self.versions[position].changed_at > self.order:
                raise self.overwritten(position)

    def overwritten(self, position: int) -> RuntimeError:
        """The error for a saved value that has changed."""
        which = f"input {position}" if position else "the result"
        return RuntimeError(
            f"{which} of {self}, of shape {self.values[position].shape}, was modified "
            "in-place after the forward pass, and backward needs it as it was. Change a "
            ".clone() of it instead, or call backward() before the change."
        )

    def __repr__(self) -> str:
        return f"`{self.op.name}`" if self.op else "a leaf"


class Dropped:
    """Stands in for an array that no rule reads: its shape and dtype without its memory."""

    __slots__ = ("shape", "dtype", "ndim")

    def __init__(self, array: Any) -> None:
        self.shape = array.shape
        self.dtype = array.dtype
        self.ndim = array.ndim

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("a rule uses a value that was not kept; name it in its op's `reads`")

    __add__ = __sub__ = __mul__ = __truediv__ = __pow__ = __neg__ = __lt__ = __gt__ = __array__
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __array__


def unbroadcast(gradient: Any, shape: tuple[int, ...]) -> Any:
    """Broadcasting used each entry many times over, so sum the gradients of all those uses."""
    added = gradient.ndim - len(shape)
    stretched = [added + axis for axis, length in enumerate(shape) if length == 1]
    return total(gradient, (*range(added), *stretched)).reshape(shape)


def total(x: Any, axes: tuple[int, ...], keepdims: Any = False) -> Any:
    """np.sum. It adds rows one by one, and so needs float64 once there are thousands of them."""
    narrow = type(x) is np.ndarray and x.dtype.kind == "f" and x.itemsize < 8
    if narrow and x.size > 2048 and 2048 < math.prod([x.shape[axis] for axis in axes]) < x.size:
        return np.add.reduce(x, axes, np.float64, keepdims=keepdims).astype(x.dtype)
    return np.add.reduce(x, axes, keepdims=keepdims)
