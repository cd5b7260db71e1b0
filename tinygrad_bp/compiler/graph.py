"""What a traced call computes: flat arrays, each made once, and strided views of them.

The few primitives differ only in their strides. A sum is an assignment whose target has the stride
0 along the summed axes, a transpose is a view, and a convolution is a product of two views.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

Lengths = tuple[int, ...]

clock = itertools.count()


@dataclass(eq=False)
class Node:
    """A flat array."""

    size: int
    dtype: np.dtype[Any]
    order: int = field(default_factory=clock.__next__, kw_only=True)
    from_data: bool = field(default=False, kw_only=True)  # not only from settings and constants

    def sources(self) -> list[Node]:
        """The nodes that it is made from."""
        return []


class View(NamedTuple):
    """The entries offset + Σ index · stride of a node."""

    node: Any
    shape: Lengths
    strides: Lengths
    offset: int = 0

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the entries."""
        dtype: np.dtype[Any] = self.node.dtype
        return dtype

    @property
    def size(self) -> int:
        """The number of entries."""
        return math.prod(self.shape)

    def permuted(self, axes: Iterable[int]) -> View:
        """The view with these axes only, in this order."""
        axes = list(axes)
        shape = tuple([self.shape[axis] for axis in axes])
        return View(self.node, shape, tuple([self.strides[axis] for axis in axes]), self.offset)

    def stretched(self, shape: Lengths) -> View:
        """The view, broadcast to a shape."""
        own = [0 if n == 1 else stride for n, stride in zip(self.shape, self.strides, strict=True)]
        return View(self.node, shape, (*[0] * (len(shape) - len(own)), *own), self.offset)

    def with_axis(self, position: int) -> View:
        """The view with a new axis of length 1."""
        shape = (*self.shape[:position], 1, *self.shape[position:])
        strides = (*self.strides[:position], 0, *self.strides[position:])
        return View(self.node, shape, strides, self.offset)

    def without(self, *axes: int) -> View:
        """The view without these axes, which have the length 1."""
        return self.permuted(axis for axis in range(len(self.shape)) if axis not in axes)

    def cut(self, axis: int, pieces: int) -> View:
        """The view with an axis cut in two: the pieces, and the place within a piece."""
        each, stride = self.shape[axis] // pieces, self.strides[axis]
        shape = (*self.shape[:axis], pieces, each, *self.shape[axis + 1 :])
        strides = (*self.strides[:axis], stride * each, stride, *self.strides[axis + 1 :])
        return View(self.node, shape, strides, self.offset)

    def memory_order(self) -> list[int]:
        """The axes, from the longest stride to the shortest. Broadcast ones come first."""
        steps = [abs(stride) or math.inf for stride in self.strides]
        return sorted(range(len(steps)), key=steps.__getitem__, reverse=True)

    def runs(self) -> list[tuple[int, int]]:
        """The walk through the view, as few (length, stride) as describe it, innermost first."""
        runs: list[tuple[int, int]] = []
        for length, stride in zip(self.shape[::-1], self.strides[::-1], strict=True):
            if length == 1:
                continue
            if runs and stride == runs[-1][0] * runs[-1][1]:
                runs[-1] = (runs[-1][0] * length, runs[-1][1])
            else:
                runs.append((length, stride))
        return runs

    def walks_like(self, other: View) -> bool:
        """Whether both go through the same positions in the same order."""
        return self.offset == other.offset and self.runs() == other.runs()

    def covers_node(self) -> bool:
        """Whether it has each entry of its node exactly once."""
        return self.permuted(self.memory_order()).walks_like(whole(self.node))


def whole(node: Any) -> View:
    """All of a node, in one dimension."""
    return View(node, (node.size,), (1,))


def dense(node: Any, shape: Lengths, order: Sequence[int] | None = None) -> View:
    """A view with no gaps, whose axes lie in memory in this order."""
    strides, step = [0] * len(shape), 1
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis] = step if shape[axis] > 1 else 0
        step *= shape[axis]
    return View(node, shape, tuple(strides))


class Assignment(NamedTuple):
    """target = operation(*operands), for each index of the shape that all the views have.

    operation  the name of a NumPy ufunc, or "copy", "cast", "where", "erf"; or
               "gather", which reads its first operand as many entries further on as the second says
               "contract", a product that is summed where the target has the stride 0
               "check", which stops the program unless its operand is true
    combine    "add", "maximum" or "minimum", to join the value to what is there already
    shifts     for a scatter: how many entries further on in the target each value goes
    """

    operation: str
    operands: tuple[View, ...]
    target: View
    combine: str | None = None
    shifts: View | None = None

    def reads(self) -> tuple[View, ...]:
        """Every view whose entries it needs, but for the target."""
        return self.operands if self.shifts is None else (*self.operands, self.shifts)


@dataclass(eq=False)
class Input(Node):
    """Memory that the caller provides. The address given is that of entry `start`."""

    start: int


@dataclass(eq=False)
class Constant(Node):
    """Numbers that are the same in every call."""

    values: Any


@dataclass(eq=False)
class Filled(Node):
    """One number, in every entry."""

    value: Any


@dataclass(eq=False)
class Computed(Node):
    """`base`, after some assignments to parts of it that do not overlap.

    With no base, they set every entry, and any that combines meets each entry in one run.
    """

    base: Node | None
    assignments: tuple[Assignment, ...]

    def sources(self) -> list[Node]:
        read = [view.node for assignment in self.assignments for view in assignment.reads()]
        return read if self.base is None else [self.base, *read]


@dataclass(eq=False)
class Call(Node):
    """Work that has no kernel: `function` takes an array for each operand, and returns arrays."""

    function: Callable[..., list[Any]]
    operands: tuple[View, ...]
    results: list[View]  # how each is laid out
    generator: Any = None  # the random stream that it draws from

    def sources(self) -> list[Node]:
        return [view.node for view in self.operands]


@dataclass(eq=False)
class Result(Node):
    """One of the arrays that a Call returns."""

    call: Call
    position: int

    def sources(self) -> list[Node]:
        return [self.call]


@dataclass
class Graph:
    """A whole call.

    inputs   the node of each numbered input
    outputs  the node of each numbered output; those numbered in `late` wait for all the checks
    updates  the new contents of inputs, by number
    effects  the checks and the Calls, which must run even if nothing uses them
    """

    inputs: list[Node]
    outputs: list[Node]
    updates: dict[int, Node]
    effects: list[Node]
    late: Collection[int] = ()

    def nodes(self) -> list[Node]:
        """All that is needed, in order. Whatever may fail comes first, before any state changes."""
        first = ancestors(self.effects, self.inputs)
        rest = ancestors([*self.outputs, *self.updates.values()], [*self.inputs, *first])
        return first + rest

    @property
    def read(self) -> set[int]:
        """The numbers of the inputs whose contents matter."""
        used = {source for node in self.nodes() for source in node.sources()}
        used.update(self.outputs, self.updates.values())
        return {number for number, node in enumerate(self.inputs) if node in used}

    @property
    def written(self) -> set[int]:
        """The numbers of the inputs that change."""
        return set(self.updates)


def ancestors(roots: Iterable[Node], given: Iterable[Node] = ()) -> list[Node]:
    """The roots and what they are made from, short of the given nodes, oldest first."""
    seen, found = set(given), []
    waiting = list(roots)
    while waiting:
        node = waiting.pop()
        if node not in seen:
            seen.add(node)
            found.append(node)
            waiting += node.sources()
    return sorted(found, key=lambda node: node.order)
