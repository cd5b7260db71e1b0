"""Joining tensors, splitting them and repeating them."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import tinygrad_bp.value as kinds
from tinygrad_bp.ops import shapes as ops
from tinygrad_bp.value.apply import apply
from tinygrad_bp.value.functions.gathering import along, at_least_1d, broadcast_tensors, dimension
from tinygrad_bp.value.functions.keywords import common_keywords, integer
from tinygrad_bp.value.grad_fn import named
from tinygrad_bp.value.size import axis_of, integers_from

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor


@common_keywords
def cat(tensors: Sequence[Any], dim: int = 0) -> Tensor:
    """Join tensors end to end along a dimension that they have."""
    parts = _parts("cat", tensors)
    shapes = [part._array.shape for part in parts]
    if () in shapes:
        raise RuntimeError("cat cannot join tensors with no dimensions; use stack([a, b])")
    if (0,) in shapes:
        # An empty vector joins with anything, so that a loop can start from tensor([]).
        empty = list(next((shape for shape in shapes if shape != (0,)), (0,)))
        axis = axis_of(dim, len(empty)) if len(set(shapes)) > 1 else 0
        empty[axis] = 0
        parts = [part.reshape(empty) if part.shape == (0,) else part for part in parts]
    else:
        axis = axis_of(dim, len(shapes[0]))
    return apply(ops.concatenate, *parts, axis=axis)


@common_keywords
def stack(tensors: Sequence[Any], dim: int = 0) -> Tensor:
    """Join Values of one shape along a new dimension."""
    parts = _parts("stack", tensors)
    return apply(ops.stack, *parts, axis=axis_of(dim, parts[0].ndim + 1))


def _parts(name: str, tensors: Sequence[Any]) -> list[Tensor]:
    if isinstance(tensors, kinds.Value):
        raise TypeError(f"{name} takes its tensors in one list, as in {name}([a, b])")
    given = list(tensors)
    if given and all(type(part) is kinds.Tensor for part in given):
        return given
    # A plain number takes the precision of the Values beside it.
    beside = (part.dtype for part in given if isinstance(part, kinds.Tensor | kinds.Scalar))
    precision = next((dtype for dtype in beside if dtype.is_floating_point), None)
    parts = [kinds.Tensor._of(part, precision) for part in given]
    if not parts:
        raise ValueError(f"{name} needs at least one tensor")
    return parts


concat = concatenate = cat


@common_keywords
def hstack(tensors: Sequence[Any]) -> Tensor:
    """Join matrices side by side, or vectors end to end."""
    parts = [at_least_1d(part) for part in _parts("hstack", tensors)]
    return cat(parts, 0 if parts[0].ndim == 1 else 1)


@common_keywords
def vstack(tensors: Sequence[Any]) -> Tensor:
    """Join matrices one below another. A vector counts as a row."""
    parts = _parts("vstack", tensors)
    return cat([part if part.ndim > 1 else part.reshape(1, part.numel()) for part in parts])


@common_keywords
def column_stack(tensors: Sequence[Any]) -> Tensor:
    """Join matrices side by side. A vector counts as a column."""
    parts = _parts("column_stack", tensors)
    return cat([part if part.ndim > 1 else part.reshape(part.numel(), 1) for part in parts], 1)


@common_keywords
def split(
    tensor: Tensor, split_size_or_sections: Any = None, dim: int = 0, *, split_size: Any = None
) -> tuple[Tensor, ...]:
    """Views along `dim`: of one length, the last perhaps shorter, or of the lengths in a list."""
    axis, whole = dimension("split", tensor, dim)
    asked = split_size_or_sections if split_size is None else split_size
    lengths = integers_from([asked])
    if isinstance(asked, list | tuple):
        if sum(lengths) == whole and min(lengths, default=0) >= 0:
            edges = list(itertools.accumulate(lengths, initial=0))
            return _cut(tensor, axis, edges, "SplitWithSizesBackward0")
    elif lengths[0] > 0 or lengths[0] == whole:
        starts = range(0, whole, lengths[0]) if whole else [0]
        return _cut(tensor, axis, [*starts, whole], "SplitBackward0")
    raise RuntimeError(
        f"split got {asked} for dimension {dim} of shape {tuple(tensor.shape)}, but expects one "
        f"positive length, or a list of lengths that add up to {whole}"
    )


@common_keywords
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """At most `chunks` views along `dim`, all of one length but perhaps the last."""
    _, whole = dimension("chunk", input, dim)
    if integer("chunks", chunks) <= 0:
        raise RuntimeError(f"chunk needs a positive number of chunks, not {chunks}")
    return split(input, -(-whole // chunks) or [0] * chunks, dim)


def _cut(input: Tensor, axis: int, edges: list[int], name: str) -> tuple[Tensor, ...]:
    pairs = itertools.pairwise(edges)
    return tuple([named(along(input, axis, slice(start, end)), name) for start, end in pairs])


@common_keywords
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """A view of each position along `dim`, without that dimension."""
    axis, whole = dimension("unbind", input, dim)
    return tuple([named(along(input, axis, i), "UnbindBackward0") for i in range(whole)])


def repeat(input: Tensor, *counts: Any, repeats: Any = None) -> Tensor:
    """Copies of the whole tensor, so many along each dimension, as np.tile makes them."""
    times = integers_from(counts, repeats)
    if len(times) < input.ndim or min(times, default=0) < 0:
        raise RuntimeError(
            f"repeat got {times}, but expects a count of 0 or more for each dimension of shape "
            f"{tuple(input.shape)}. To repeat each entry in turn, use repeat_interleave."
        )
    return apply(ops.repeat, input, times=times)


@common_keywords
def tile(input: Tensor, *counts: Any, dims: Any = None) -> Tensor:
    """`repeat`, where leading dimensions that get no count stay as they are."""
    times = integers_from(counts, dims)
    return repeat(input, (1,) * (input.ndim - len(times)) + times)


@common_keywords
def repeat_interleave(
    input: Tensor, repeats: Any = None, dim: int | None = None, *, output_size: int | None = None
) -> Tensor:
    """Each entry, or each slice along `dim`, so many times in turn, as np.repeat gives them."""
    if repeats is None:  # the only argument holds the counts, and the positions are repeated
        input, repeats = kinds.Tensor._of(np.arange(len(input)), None).to(input.dtype), input
    source = input.reshape(-1) if dim is None else input
    axis, whole = dimension("repeat_interleave", source, dim or 0)
    counts = kinds.Tensor._of(repeats)._array
    if counts.dtype.kind != "i" or counts.shape not in ((), (1,), (whole,)) or (counts < 0).any():
        raise RuntimeError(
            f"repeat_interleave expects one whole count of 0 or more, or {whole} of them, "
            f"not {repeats}"
        )
    length = int(counts.sum()) * (whole if counts.size == 1 else 1)
    if output_size not in (None, length):
        raise RuntimeError(f"output_size is {output_size}, but the repeats make {length}")
    if counts.size != 1:
        return named(
            along(source, axis, np.repeat(np.arange(whole), counts)), "IndexSelectBackward0"
        )
    before, after = source._array.shape[:axis], source._array.shape[axis + 1 :]
    copies = repeat(source.unsqueeze(axis + 1), *[1] * (axis + 1), counts.item(), *[1] * len(after))
    return copies.reshape(*before, length, *after)


def meshgrid(*tensors: Any, indexing: str | None = None) -> tuple[Tensor, ...]:
    """Grids of coordinates from vectors. indexing="xy" swaps the first two dimensions."""
    listed = len(tensors) == 1 and isinstance(tensors[0], list | tuple)
    vectors = _parts("meshgrid", tensors[0] if listed else tensors)
    if indexing not in (None, "ij", "xy"):
        raise RuntimeError(f"meshgrid takes indexing='ij' or 'xy', not {indexing!r}")
    if any(vector.ndim > 1 for vector in vectors):
        raise RuntimeError(f"meshgrid takes vectors, not {[tuple(x.shape) for x in vectors]}")
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    lines = [
        vector.reshape([vector.numel() if other == axis else 1 for other in range(len(axes))])
        for axis, vector in zip(axes, vectors, strict=True)
    ]
    return broadcast_tensors(*lines)


class Methods:
    """The functions above that are also methods of a Tensor."""

    __slots__ = ()

    chunk = chunk
    repeat = repeat
    repeat_interleave = repeat_interleave
    split = split
    tile = tile
    unbind = unbind


__all__ = [
    "broadcast_tensors",
    "cat",
    "chunk",
    "column_stack",
    "concat",
    "concatenate",
    "hstack",
    "meshgrid",
    "repeat_interleave",
    "split",
    "stack",
    "tile",
    "unbind",
    "vstack",
]
