"""Changing a tensor's shape, and the order of its entries."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tinygrad_bp.engine import enable_grad, mode
from tinygrad_bp.ops import shapes as ops
from tinygrad_bp.value.apply import apply, wrap
from tinygrad_bp.value.functions.joining import cat as cat
from tinygrad_bp.value.functions.joining import stack as stack
from tinygrad_bp.value.functions.keywords import common_keywords
from tinygrad_bp.value.grad_fn import named
from tinygrad_bp.value.size import Dims, axes_of, axis_of, integers_from
from tinygrad_bp.value.views import current_node, links, move

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor


def reshape(input: Tensor, *lengths: Any, shape: Any = None) -> Tensor:
    """The same entries in a new shape, as a view where possible. One length may be -1."""
    return apply(ops.reshape, input, shape=_new_shape(lengths, shape))


def _new_shape(lengths: tuple[Any, ...], keyword: Any) -> tuple[int, ...]:
    shape = integers_from(lengths, keyword)
    for length in shape:
        if length < -1:  # which NumPy would read as -1
            raise RuntimeError(f"the shape {shape} has a negative length other than -1")
    return shape


def view(input: Tensor, *lengths: Any, size: Any = None) -> Tensor:
    """`reshape` that shares memory.

    An op such as a convolution may lay its result out in another order than PyTorch does. Where
    that leaves no view, the result is a read-only copy, so that no write to it is lost.
    """
    result = apply(ops.reshape, input, shape=_new_shape(lengths, size))
    if result._view is None and result.numel():
        owner = [input, *(link.source for _, link in links(input))][-1]
        if owner.is_contiguous():
            raise RuntimeError(
                f"a tensor of shape {tuple(input.shape)} whose entries are out of order in memory, "
                f"as after a transpose, has no view of shape {tuple(result.shape)}. "
                "Use .reshape(...)."
            )
        result._array.flags.writeable = False
    return result


def view_as(input: Tensor, other: Tensor) -> Tensor:
    """`view` in the shape of `other`."""
    return view(input, other.shape)


def reshape_as(input: Tensor, other: Tensor) -> Tensor:
    """`reshape` to the shape of `other`."""
    return reshape(input, other.shape)


@common_keywords
def ravel(input: Tensor) -> Tensor:
    """All entries as one contiguous vector, which is a view if they are contiguous already."""
    return reshape(input.contiguous(), -1)


@common_keywords
def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """Split one dimension into several. One of their lengths may be -1."""
    shape, axis = input._array.shape, axis_of(dim, input.ndim)
    lengths = integers_from([sizes])
    if -1 in lengths and 0 not in lengths:  # reshape cannot work it out for an empty tensor
        missing = shape[axis] // -math.prod(lengths)
        lengths = tuple([missing if n == -1 else n for n in lengths])
    return reshape(input, (*shape[:axis], *lengths, *shape[axis + 1 :]))


@common_keywords
def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the dimensions from `start_dim` to `end_dim`, both included, into one."""
    shape = input._array.shape
    start, end = axis_of(start_dim, len(shape)), axis_of(end_dim, len(shape)) + 1
    if start >= end:
        raise RuntimeError(f"flatten's start_dim {start_dim} comes after its end_dim {end_dim}")
    if shape and end - start == 1:
        return input
    merged = (*shape[:start], math.prod(shape[start:end]), *shape[end:])
    return apply(ops.reshape, input, shape=merged)


@common_keywords
def squeeze(input: Tensor, dim: Dims = None, *more: int) -> Tensor:
    """Drop the dimensions of length 1, or only those among `dim`."""
    dims: Any = (dim, *more) if more else dim
    axes = () if isinstance(dims, tuple | list) and not dims else axes_of(dims, input.ndim)
    shape = tuple([n for axis, n in enumerate(input.shape) if n != 1 or axis not in axes])
    name = "SqueezeBackward0" if dim is None else "SqueezeBackward1"
    return named(apply(ops.reshape, input, shape=shape), name)


@common_keywords
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Insert a dimension of length 1 at `dim`."""
    shape = list(input._array.shape)
    shape.insert(axis_of(dim, len(shape) + 1), 1)
    return named(apply(ops.reshape, input, shape=tuple(shape)), "UnsqueezeBackward0")


def squeeze_(input: Tensor, dim: Dims = None) -> Tensor:
    """`squeeze`, in place."""
    return _become_view(input, squeeze, dim)


def unsqueeze_(input: Tensor, dim: int) -> Tensor:
    """`unsqueeze`, in place."""
    return _become_view(input, unsqueeze, dim)


def t_(input: Tensor) -> Tensor:
    """`t`, in place."""
    return _become_view(input, t)


def transpose_(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """`transpose`, in place."""
    return _become_view(input, transpose, dim0, dim1)


def _become_view(input: Tensor, function: Callable[..., Tensor], *args: Any) -> Tensor:
    """Turn `input` into a view of what it was, which lives on under no name."""
    if input.is_leaf and input.requires_grad:
        if mode.recording:
            raise RuntimeError(
                "a leaf tensor that requires grad cannot change its shape in-place. "
                f"Write y = x.{function.__name__}(...)."
            )
        input.data = function(input.detach(), *args)
        return input
    former = wrap(input._array, input._version, current_node(input))
    former._view = input._view
    with enable_grad():  # even under no_grad, the tensor keeps its history
        result = function(former, *args)
    if result._node is None:
        input.data = result
    else:
        move(input, result._node)
    input._array, input._view = result._array, result._view
    return input


@common_keywords
def permute(input: Tensor, *order: Any, dims: Any = None) -> Tensor:
    """A view with the dimensions in a new order."""
    axes = tuple([axis_of(dim, input.ndim) for dim in integers_from(order, dims)])
    return apply(ops.permute, input, axes=axes)


@common_keywords
def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """A view with two dimensions swapped."""
    axes = list(range(input.ndim))
    first, second = axis_of(dim0, len(axes)), axis_of(dim1, len(axes))
    if axes:
        axes[first], axes[second] = second, first
    return named(apply(ops.permute, input, axes=tuple(axes)), "TransposeBackward0")


def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    """`transpose`, under NumPy's name."""
    return transpose(input, axis0, axis1)


@common_keywords
def movedim(input: Tensor, source: Dims, destination: Dims) -> Tensor:
    """A view with some dimensions moved to new places, and the rest in their old order."""
    old, new = integers_from([source]), integers_from([destination])
    if len(old) != len(new):
        raise RuntimeError(f"movedim needs one destination for each source, not {old} and {new}")
    sources = axes_of(old, input.ndim)
    axes = [axis for axis in range(input.ndim) if axis not in sources]
    for place, axis in sorted(zip(axes_of(new, input.ndim), sources, strict=True)):
        axes.insert(place, axis)
    return apply(ops.permute, input, axes=tuple(axes))


@common_keywords
def t(input: Tensor) -> Tensor:
    """The transpose of a matrix."""
    if input.ndim > 2:
        raise RuntimeError(f"t() is for matrices, not {tuple(input.shape)}; use transpose(a, b)")
    return named(transpose(input, 0, -1), "TBackward0")


def expand(input: Tensor, *lengths: Any, size: Any = None) -> Tensor:
    """A read-only view with dimensions of length 1 stretched. -1 keeps a length as it is."""
    wanted = integers_from(lengths, size)
    old = input._array.shape
    added = len(wanted) - len(old)
    shape = tuple(
        old[axis - added] if length == -1 and axis >= added >= 0 else length
        for axis, length in enumerate(wanted)
    )
    if added >= 0 and shape == (1,) * added + old:
        # Nothing is stretched, so the view can be written to.
        return named(reshape(input, shape), "ExpandBackward0")
    return apply(ops.broadcast, input, shape=shape)


@common_keywords
def broadcast_to(input: Tensor, size: Sequence[int]) -> Tensor:
    """`expand`, with the shape as one argument."""
    return expand(input, size)


def expand_as(input: Tensor, other: Tensor) -> Tensor:
    """`expand` to the shape of `other`."""
    return expand(input, other.shape)


@common_keywords
def flip(input: Tensor, *which: Any, dims: Any = None) -> Tensor:
    """A copy with the entries in reverse order along some dimensions."""
    chosen = integers_from(which, dims)
    return apply(ops.flip, input, axes=axes_of(chosen, input.ndim) if chosen else ())


def roll(input: Tensor, shifts: Dims, dims: Dims = None) -> Tensor:
    """A copy shifted along `dims`, or as if flattened. What leaves one end enters at the other."""
    steps = integers_from([shifts])
    chosen = () if dims is None else integers_from([dims])
    if len(steps) != (len(chosen) or 1):
        raise RuntimeError(f"roll needs one shift for each dimension, not {shifts} for {dims}")
    axes = tuple([axis_of(dim, input.ndim) for dim in chosen])
    return apply(ops.roll, input, shifts=steps, axes=axes if axes and input.ndim else None)


class Methods:
    """The functions above that are also methods of a Tensor."""

    __slots__ = ()

    broadcast_to = broadcast_to
    expand = expand
    expand_as = expand_as
    flatten = flatten
    flip = flip
    movedim = movedim
    permute = permute
    ravel = ravel
    reshape = reshape
    reshape_as = reshape_as
    roll = roll
    squeeze = squeeze
    squeeze_ = squeeze_
    swapaxes = swapaxes
    t = t
    t_ = t_
    transpose = transpose
    transpose_ = transpose_
    unflatten = unflatten
    unsqueeze = unsqueeze
    unsqueeze_ = unsqueeze_
    view = view
    view_as = view_as


__all__ = [
    "broadcast_to",
    "flatten",
    "flip",
    "movedim",
    "permute",
    "ravel",
    "reshape",
    "roll",
    "squeeze",
    "swapaxes",
    "t",
    "transpose",
    "unflatten",
    "unsqueeze",
]
