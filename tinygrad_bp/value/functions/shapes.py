"""Changing a tensor's shape, and joining tensors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import tinygrad_bp.value as kinds
from tinygrad_bp.ops import shapes as ops
from tinygrad_bp.value.apply import apply
from tinygrad_bp.value.functions.keywords import common_keywords
from tinygrad_bp.value.size import Dims, axes_of, axis_of, integers_from

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor


def reshape(input: Tensor, *lengths: Any, shape: Any = None) -> Tensor:
    """The same entries in a new shape, as a view where possible. One length may be -1."""
    return apply(ops.reshape, input, shape=integers_from(lengths, shape))


def view(input: Tensor, *lengths: Any, size: Any = None) -> Tensor:
    """`reshape` that always shares memory."""
    result = reshape(input, *lengths, shape=size)
    if result._view is None and result.numel():
        raise RuntimeError(
            f"a tensor of shape {tuple(input.shape)} whose entries are out of order in memory, as "
            f"after a transpose, has no view of shape {tuple(result.shape)}. Use .reshape(...)."
        )
    return result


def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the dimensions from `start_dim` to `end_dim`, both included, into one."""
    shape = tuple(input.shape)
    start, end = axis_of(start_dim, len(shape)), axis_of(end_dim, len(shape)) + 1
    if start >= end:
        raise RuntimeError(f"flatten's start_dim {start_dim} comes after its end_dim {end_dim}")
    return reshape(input, (*shape[:start], math.prod(shape[start:end]), *shape[end:]))


@common_keywords
def squeeze(input: Tensor, dim: Dims = None) -> Tensor:
    """Drop the dimensions of length 1, or only those among `dim`."""
    axes = () if dim == () else axes_of(dim, input.ndim)
    return reshape(input, [n for axis, n in enumerate(input.shape) if n != 1 or axis not in axes])


@common_keywords
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Insert a dimension of length 1 at `dim`."""
    shape = list(input.shape)
    shape.insert(axis_of(dim, len(shape) + 1), 1)
    return reshape(input, shape)


def permute(input: Tensor, *order: Any, dims: Any = None) -> Tensor:
    """A view with the dimensions in a new order."""
    axes = tuple([axis_of(dim, input.ndim) for dim in integers_from(order, dims)])
    return apply(ops.permute, input, axes=axes)


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """A view with two dimensions swapped."""
    axes = list(range(input.ndim))
    first, second = axis_of(dim0, len(axes)), axis_of(dim1, len(axes))
    if axes:
        axes[first], axes[second] = second, first
    return apply(ops.permute, input, axes=tuple(axes))


def t(input: Tensor) -> Tensor:
    """The transpose of a matrix."""
    if input.ndim > 2:
        raise RuntimeError(f"t() is for matrices, not {tuple(input.shape)}; use transpose(a, b)")
    return transpose(input, 0, -1)


def expand(input: Tensor, *lengths: Any, size: Any = None) -> Tensor:
    """A read-only view with dimensions of length 1 stretched. -1 keeps a length as it is."""
    wanted = integers_from(lengths, size)
    added = len(wanted) - input.ndim
    shape = tuple(
        input.shape[axis - added] if length == -1 and axis >= added >= 0 else length
        for axis, length in enumerate(wanted)
    )
    if added >= 0 and shape == (1,) * added + input.shape:
        return reshape(input, shape)  # nothing is stretched, so the view can be written to
    return apply(ops.broadcast, input, shape=shape)


def broadcast_to(input: Tensor, size: Sequence[int]) -> Tensor:
    """`expand`, with the shape as one argument."""
    return expand(input, size)


@common_keywords
def cat(tensors: Sequence[Any], dim: int = 0) -> Tensor:
    """Join tensors end to end along a dimension that they have."""
    parts = _parts("cat", tensors)
    # An empty vector joins with anything, so that a loop can start from tensor([]).
    parts = [part for part in parts if part.shape != (0,)] or parts
    return apply(ops.concatenate, *parts, axis=axis_of(dim, parts[0].ndim))


@common_keywords
def stack(tensors: Sequence[Any], dim: int = 0) -> Tensor:
    """Join Values of one shape along a new dimension."""
    parts = _parts("stack", tensors)
    return apply(ops.stack, *parts, axis=axis_of(dim, parts[0].ndim + 1))


def _parts(name: str, tensors: Sequence[Any]) -> list[Tensor]:
    if isinstance(tensors, kinds.Value):
        raise TypeError(f"{name} takes its tensors in one list, as in {name}([a, b])")
    given = list(tensors)
    # A plain number takes the precision of the Values beside it.
    beside = (part.dtype for part in given if isinstance(part, kinds.Tensor | kinds.Scalar))
    precision = next((dtype for dtype in beside if dtype.is_floating_point), None)
    parts = [kinds.Tensor._of(part, precision) for part in given]
    if not parts:
        raise ValueError(f"{name} needs at least one tensor")
    return parts


class Methods:
    """The functions above that are also methods of a Tensor."""

    __slots__ = ()

    broadcast_to = broadcast_to
    expand = expand
    flatten = flatten
    permute = permute
    reshape = reshape
    squeeze = squeeze
    t = t
    transpose = transpose
    unsqueeze = unsqueeze
    view = view


__all__ = [
    "broadcast_to",
    "cat",
    "flatten",
    "permute",
    "reshape",
    "squeeze",
    "stack",
    "t",
    "transpose",
    "unsqueeze",
]
