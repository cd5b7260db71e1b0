"""The axes of a contraction, and what their strides tell."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Axis(NamedTuple):
    """A length, and each operand's stride in entries. An axis with `out == 0` is summed."""

    length: int
    a: int
    b: int
    out: int

    @property
    def strides(self) -> tuple[int, int, int]:
        """The strides of a, b and out."""
        return self.a, self.b, self.out

    def swapped(self) -> "Axis":
        """The same axis, for b times a."""
        return Axis(self.length, self.b, self.a, self.out)

    def grouped(self, count: int) -> "Axis":
        """The axis whose positions are whole groups of `count` positions on this one."""
        return Axis(self.length // count, self.a * count, self.b * count, self.out * count)


UNIT = Axis(1, 0, 0, 0)  # stands in for an axis that a tile needs and the work lacks


def merged(axes: Iterable[Axis]) -> list[Axis]:
    """The same work on as few axes as possible, with the widest strides first."""
    axes = [axis for axis in axes if axis.length > 1]
    for outer, inner in itertools.permutations(axes, 2):
        if outer.strides == inner.grouped(inner.length).strides:
            axes.remove(outer)
            axes.remove(inner)
            return merged([*axes, inner._replace(length=outer.length * inner.length)])
    return sorted(axes, key=lambda axis: (abs(axis.out), abs(axis.a) + abs(axis.b)), reverse=True)


def separates(axes: Sequence[Axis], number: int) -> bool:
    """Whether different positions on an axis never meet in one entry of out."""
    length, stride = axes[number].length, abs(axes[number].out)
    others = [*axes[:number], *axes[number + 1 :]]
    below = sum((axis.length - 1) * abs(axis.out) for axis in others if abs(axis.out) <= stride)
    above = math.gcd(*(axis.out for axis in others if abs(axis.out) > stride))
    return below < stride and (above == 0 or below + (length - 1) * stride < above)


def footprint(axes: Sequence[Axis], operand: int) -> int:
    """About how many entries of an operand the axes reach, where windows may overlap."""
    moving = [(axis.length, abs(axis.strides[operand])) for axis in axes if axis.strides[operand]]
    span = 1 + sum((length - 1) * stride for length, stride in moving)
    return min(span, math.prod(length for length, _ in moving))


def ceil_div(count: int, size: int) -> int:
    """How many groups of `size` it takes to hold `count`."""
    return -(-count // size)
