"""Reading and writing along one dimension, at the positions that a tensor names."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

import tinygrad_bp.value as kinds
from tinygrad_bp.engine import mode
from tinygrad_bp.ops import indexing as ops
from tinygrad_bp.value.apply import QUIET, apply, wrap
from tinygrad_bp.value.functions.inplace import unrecorded
from tinygrad_bp.value.functions.keywords import common_keywords, integer
from tinygrad_bp.value.grad_fn import named
from tinygrad_bp.value.mutation import assign, check_writable
from tinygrad_bp.value.size import axis_of
from tinygrad_bp.value.views import View, current_node

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor


def along(input: Tensor, axis: int, part: Any) -> Tensor:
    """`input` indexed at one axis by an integer, a slice or an array that nobody else holds."""
    index = (*[slice(None)] * axis, part, ...)
    if type(part) is int or type(part) is slice:
        return view_at(input, index)
    return apply(ops.select, input, index=index)


def view_at(input: Tensor, index: ops.Index) -> Tensor:
    """`input` at an index that holds no array, and has a `...`."""
    if mode.tracer is not None or current_node(input) is not None:
        return apply(ops.select, input, index=index)
    # A part of plain data, which a Dataset takes for every sample, needs none of `apply`.
    part = wrap(input._array[index], input._version)
    part._view = View(input, ops.select, {"index": index})
    return part


def dimension(name: str, input: Tensor, dim: int) -> tuple[int, int]:
    """The axis that `dim` names and its length, for a function that needs there to be one."""
    if input.ndim == 0:
        raise RuntimeError(f"{name} needs a tensor with at least one dimension")
    axis = axis_of(dim, input.ndim)
    return axis, input._array.shape[axis]


@common_keywords
def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """The tensors, each expanded to the shape that they broadcast to."""
    shapes = [tensor._array.shape for tensor in tensors]
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        raise RuntimeError(
            f"the shapes {shapes} do not broadcast: from the right, lengths must be equal or 1"
        ) from None
    return tuple(tensor.expand(shape) for tensor in tensors)


def at_least_1d(input: Tensor) -> Tensor:
    """The tensor, or a vector of its only entry if it has no dimensions."""
    return input if input.ndim else input.reshape(1)


@common_keywords
def select(input: Tensor, dim: int, index: int) -> Tensor:
    """A view of one position along `dim`, without that dimension."""
    axis, _ = dimension("select", input, dim)
    return along(input, axis, integer("index", index))


@common_keywords
def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """A view of `length` positions along `dim`, from `start` on."""
    axis, whole = dimension("narrow", input, dim)
    first = integer("start", start) + (whole if start < 0 else 0)
    end = first + integer("length", length)
    if not 0 <= first <= end <= whole:
        raise RuntimeError(
            f"narrow cannot take {length} entries from {start} on, along dimension {dim} of "
            f"shape {tuple(input.shape)}"
        )
    return along(input, axis, slice(first, end))


@common_keywords
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """The slices along `dim` at the positions in the vector `index`."""
    source, axis = at_least_1d(input), axis_of(dim, input.ndim)
    positions = _positions("index_select", index, source.shape[axis])
    if positions.ndim > 1:
        raise IndexError(f"index_select takes a vector as its index, not shape {positions.shape}")
    result = along(source, axis, positions.reshape(-1))
    return named(result if input.ndim else result.reshape(()), "IndexSelectBackward0")


@common_keywords
def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """A vector of the entries where `mask` is true. The two broadcast."""
    mask = kinds.Tensor._of(mask)
    if mask._array.dtype != np.bool:
        raise RuntimeError(f"masked_select takes a mask of bools, not {mask.dtype}; use .bool()")
    if mask.shape != input.shape:
        input, mask = broadcast_tensors(input, mask)
    return named(input[mask], "MaskedSelectBackward0")


@common_keywords
def take(input: Tensor, index: Tensor) -> Tensor:
    """The entries at positions in the flattened tensor, in the shape of `index`."""
    if index._array.dtype.kind != "i":
        raise RuntimeError(f"take takes an index of integers, not {index.dtype}; use .long()")
    taken = along(input.reshape(-1), 0, index._array.copy())
    return named(taken, "TakeBackward0")


@common_keywords
def gather(input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    """One entry for each of `index`: for dim=1, result[i, j] = input[i, index[i, j]]."""
    if sparse_grad:
        raise RuntimeError("there are no sparse gradients; leave sparse_grad out")
    source = at_least_1d(input)
    result = apply(ops.select, source, index=_places("gather", source, dim, index))
    if result._array.shape != index.shape:
        result = result.reshape(index.shape)
    return named(result, "GatherBackward0")


@common_keywords
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """`gather` that broadcasts in the other dimensions. With no `dim`, both are flattened."""
    if dim is None:
        return take(input, indices.reshape(-1))
    axis, length = dimension("take_along_dim", input, dim)
    given = indices._array
    from_start = wrap(np.where(given < 0, given + length, given))
    positions = _positions("take_along_dim", from_start, length)
    pairs = enumerate(zip(input.shape, positions.shape, strict=False))
    if indices.ndim != input.ndim or any(1 != n != m != 1 for i, (n, m) in pairs if i != axis):
        raise RuntimeError(
            f"take_along_dim got shapes {tuple(input.shape)} and {positions.shape}, but they must "
            f"have as many dimensions, and broadcast in all but dim={dim}"
        )
    index = places_along(axis, positions, input._array.shape)
    return named(apply(ops.select, input, index=index), "GatherBackward0")


@common_keywords
def scatter(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Any = None,
    *,
    value: Any = None,
    reduce: str | None = None,
) -> Tensor:
    """A copy of `input` after `scatter_`."""
    result = scatter_(input.clone(), dim, index, src, value=value, reduce=reduce)
    return named(result, "ScatterBackward0")


def scatter_(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Any = None,
    *,
    value: Any = None,
    reduce: str | None = None,
) -> Tensor:
    """The reverse of `gather`, in place: for dim=1, input[i, index[i, j]] = src[i, j]."""
    if (src is None) == (value is None):
        raise TypeError("scatter takes either a tensor `src` or a number `value`")
    src = value if src is None else src
    if reduce == "add":
        return scatter_add_(input, dim, index, src)
    if reduce is not None:
        raise RuntimeError(f"scatter takes reduce=None or 'add', not {reduce!r}")
    target = at_least_1d(input)
    places = _places("scatter", target, dim, index)
    assign(target, places, _values("scatter", input, places, src))
    return input


@common_keywords
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Any) -> Tensor:
    """`scatter` that adds to what is there. A position that is named twice gets both values."""
    return named(scatter_add_(input.clone(), dim, index, src), "ScatterAddBackward0")


def scatter_add_(input: Tensor, dim: int, index: Tensor, src: Any) -> Tensor:
    """`scatter_add`, in place."""
    target = at_least_1d(input)
    places = _places("scatter_add", target, dim, index)
    values = _values("scatter_add", input, places, src)
    if unrecorded(target, values):  # the cost is then that of the index, and not of the input
        check_writable(target)
        QUIET.copy().run(ops.add_at, target._array, places, values._array)
        target._version.touch()
    else:
        target += apply(ops.spread, values, index=places, shape=target._array.shape)
    return input


def places_along(axis: int, positions: NDArray[Any], shape: tuple[int, ...]) -> ops.Index:
    """The NumPy index that goes to `positions` along one axis, and through `shape` on the rest."""
    index = []
    for other, length in enumerate(shape):
        lengths = [1] * len(shape)
        lengths[other] = length
        index.append(positions if other == axis else np.arange(length).reshape(lengths))
    return tuple(index)


def _positions(name: str, index: Tensor, length: int) -> NDArray[Any]:
    """A private copy of an index tensor. NumPy would count a negative entry from the end."""
    positions = kinds.Tensor._of(index)._array
    if positions.size and positions.dtype.kind != "i":
        raise RuntimeError(f"{name} takes an index of integers, not {positions.dtype}; use .long()")
    positions = positions.astype(np.int64)
    if not ops.all_below(positions, length):
        raise RuntimeError(
            f"{name} got the index {ops.first_outside(positions, length)}, which is out of bounds "
            f"for a dimension of size {length}"
        )
    return positions


def _places(name: str, input: Tensor, dim: int, index: Tensor) -> ops.Index:
    shape = input._array.shape
    axis = axis_of(dim, len(shape))
    positions = _positions(name, index, shape[axis])
    if positions.ndim == 0:
        positions = positions.reshape(1)
    elif positions.size == 0:
        positions = positions.reshape((0,) * len(shape))
    if positions.ndim != len(shape) or any(
        n > shape[other] for other, n in enumerate(positions.shape) if other != axis
    ):
        raise RuntimeError(
            f"{name} got shape {shape} and an index of shape {positions.shape}, but the index must "
            f"have as many dimensions, and be no longer in any but dim={dim}. "
            "Is an .unsqueeze(...) missing?"
        )
    return places_along(axis, positions, positions.shape)


def _values(name: str, input: Tensor, places: ops.Index, src: Any) -> Tensor:
    """The part of `src` that goes to `places`."""
    shape = tuple([part.shape[axis] for axis, part in enumerate(places)])
    values = kinds.Tensor._of(src, input.dtype)
    if values.dtype is not input.dtype:
        raise RuntimeError(
            f"{name} cannot put {values.dtype} values into a {input.dtype} tensor; use .to(...)"
        )
    if values._array.shape == shape:
        return values
    if values.ndim == 0:
        return values.expand(shape)
    if 0 in shape:
        return values.reshape(-1)[:0].reshape(shape)
    if values.ndim != len(shape) or any(map(operator.lt, values.shape, shape)):
        raise RuntimeError(
            f"{name} got an index of shape {shape} and a src of shape {tuple(values.shape)}, but "
            "src must have as many dimensions, and be at least as long in each"
        )
    return values[tuple(map(slice, shape))]
