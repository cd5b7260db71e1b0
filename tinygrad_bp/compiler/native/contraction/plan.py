"""One way to carry out a contraction."""

import math
from typing import Any, NamedTuple

import numpy as np

from tinygrad_bp.compiler.native.contraction.axes import Axis, ceil_div

LINE_BYTES = 64
GROUP_BYTES = 16  # on every CPU, lanes change places cheaply within a group of this size


class Loop(NamedTuple):
    """An axis, cut into nearly equal `pieces`, each of which is walked in steps of `step`.

    The pieces of a `shared` loop are dealt out to the threads. A last step that would pass the end
    of its piece is moved back to overlap the one before, so that one tile's code serves all.
    """

    axis: Axis
    step: int = 1
    pieces: int = 1
    shared: bool = False

    @property
    def longest(self) -> int:
        """The length of the longest piece."""
        return ceil_div(self.axis.length, self.pieces)

    @property
    def overlaps(self) -> bool:
        """Whether some piece ends in a step that is moved back."""
        return self.axis.length % (self.pieces * self.step) != 0 and self.step > 1


class Plan(NamedTuple):
    """Loops, outermost first, round a tile of `rows.step` × `columns.step` entries of out.

    Vectors run along the columns, or, for a tile of dot products, along the last summed axis.
    """

    dtype: np.dtype[Any]
    accumulate: bool
    swapped: bool  # the axes' a is the caller's b: b is the operand that moves with the columns
    parts: int
    outer: tuple[Loop, ...]
    columns: Loop
    inner: tuple[Loop, ...]  # b stands still along these, so its strip stays in the cache
    rows: Loop
    sums: tuple[Loop, ...]
    lanes: int
    dot: Axis | None  # the axis of the dot products; sums[-1] counts its whole vectors
    packed: bool  # each strip of b is first copied to a dense panel

    @property
    def loops(self) -> tuple[Loop, ...]:
        """All the loops, outermost first."""
        return (*self.outer, self.columns, *self.inner, self.rows, *self.sums)

    @property
    def adds(self) -> bool:
        """Whether a tile may have to add to what out holds."""
        return self.accumulate or any(loop.pieces > 1 for loop in self.sums)

    @property
    def staged(self) -> bool:
        """Whether a tile is written by a loop over its rows, which can skip some and is short."""
        scattered = self.columns.axis.out != 1 and self.columns.step > 1
        return self.rows.step > 1 and (scattered or (self.adds and self.rows.overlaps))

    @property
    def group(self) -> int:
        """How many lanes of a vector can change places cheaply."""
        return min(self.lanes, GROUP_BYTES // self.dtype.itemsize)

    @property
    def offsets(self) -> list[int]:
        """The column at which each register of a row starts. The last two may overlap."""
        width, each = self.columns.step, 1 if self.dot else self.lanes
        return [min(offset, width - each) for offset in range(0, width, each)]

    @property
    def tail(self) -> int:
        """How many terms of a dot product are left over after its whole vectors."""
        return self.dot.length % self.lanes if self.dot else 0

    @property
    def transposes(self) -> bool:
        """Whether the panel can be filled from vectors that run along the last summed axis."""
        axis, _, pieces, _ = self.sums[-1]
        whole = self.lanes & (self.lanes - 1) == 0 and axis.length // pieces >= self.group
        return whole and axis.b == 1 and self.columns.axis.b != 1

    @property
    def panel_strides(self) -> list[int]:
        """The panel's stride along each summed axis. Along the columns it is 1."""
        lengths = [loop.longest for loop in self.sums]
        width = len(self.offsets) * self.lanes
        return [width * math.prod(lengths[number + 1 :]) for number in range(len(lengths))]

    @property
    def panel_bytes(self) -> int:
        """The size of one part's panel, in whole cache lines."""
        if not self.packed:
            return 0
        size = self.sums[0].longest * self.panel_strides[0] * self.dtype.itemsize
        return ceil_div(size, LINE_BYTES) * LINE_BYTES
