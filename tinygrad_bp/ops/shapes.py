"""Ops that rearrange, copy or join entries without changing their values."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_bp.engine import JointOp, Op

reshape = Op(
    "reshape",
    lambda x, shape: x.reshape(shape),
    lambda g, y, x, shape: g.reshape(x.shape),
    reads="",
    view=True,
    expects="a new shape with as many entries as the old one",
    formula="reshape(g)",
)


def _inverse(axes: Sequence[int]) -> tuple[int, ...]:
    return tuple(axes.index(axis) for axis in range(len(axes)))


# `axes` counts from 0; a negative axis would spoil the inverse.
permute: Op = Op(
    "permute",
    lambda x, axes: x.transpose(axes),
    lambda g, y, x, axes: permute(g, axes=_inverse(axes)),
    reads="",
    view=True,
    expects="each dimension exactly once",
    formula="permute_back(g)",
)

# Patches can reshape and transpose themselves, so x.T[i] in a loop costs no more than x[i].
reshape.takes_pending = permute.takes_pending = True

# The engine undoes broadcasting and casting for every op, which leaves these rules nothing to do.
broadcast = Op(
    "broadcast",
    lambda x, shape: np.broadcast_to(x, shape),
    lambda g, y, x, shape: g,
    reads="",
    view=True,
    expects="to stretch only dimensions of length 1",
    formula="unbroadcast(g)",
)
cast = Op(
    "cast",
    lambda x, dtype: np.astype(x, dtype),
    lambda g, y, x, dtype: g,
    reads="",
    dtypes="own",
    formula="g",
)
copy = Op(
    "copy",
    lambda x, order: np.array(x, order=order),
    lambda g, y, x, order: g,
    reads="",
    formula="g",
)


def _concatenate_rule(g: Any, y: Any, *parts: Any, needed: Any, axis: int) -> list[Any]:
    edges = itertools.accumulate((part.shape[axis] for part in parts), initial=0)
    before = (slice(None),) * axis
    return [g[(*before, slice(start, end))] for start, end in itertools.pairwise(edges)]


def _stack(*parts: Any, axis: int) -> Any:
    # np.stack loops over the parts in Python.
    return np.stack(parts, axis) if axis else np.array(parts)


def _stack_rule(g: Any, y: Any, *parts: Any, needed: Any, axis: int) -> list[Any]:
    before = (slice(None),) * axis
    return [g[(*before, position)] for position in range(len(parts))]


concatenate = JointOp(
    "cat",
    lambda *parts, axis: np.concatenate(parts, axis),
    _concatenate_rule,
    reads="",
    expects="shapes that agree in every dimension but the one being joined",
    formula="part_of(g)",
)
stack = JointOp(
    "stack",
    _stack,
    _stack_rule,
    reads="",
    expects="equal shapes",
    formula="part_of(g)",
)

flip: Op = Op(
    "flip",
    lambda x, axes: np.array(np.flip(x, axes), order="C"),
    lambda g, y, x, axes: flip(g, axes=axes),
    reads="",
    formula="flip(g)",
)
roll: Op = Op(
    "roll",
    lambda x, shifts, axes: np.roll(x, shifts, axes),
    lambda g, y, x, shifts, axes: roll(g, shifts=tuple(-n for n in shifts), axes=axes),
    reads="",
    formula="roll_back(g)",
)


def _repeat_rule(g: Any, y: Any, x: Any, times: tuple[int, ...]) -> Any:
    lengths = (1,) * (len(times) - x.ndim) + tuple(x.shape)
    copies = g.reshape([n for pair in zip(times, lengths, strict=True) for n in pair])
    return np.sum(copies, axis=tuple(range(0, copies.ndim, 2))).reshape(x.shape)


# `times` has an entry for each axis of x, and may have more in front.
repeat = Op(
    "repeat",
    lambda x, times: np.asarray(np.tile(x, times), order="C"),
    _repeat_rule,
    reads="",
    formula="sum_of_copies(g)",
)
