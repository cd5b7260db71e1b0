"""Putting entries in order, and counting them."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tinygrad_bp.engine import mode
from tinygrad_bp.ops import indexing, statistics
from tinygrad_bp.value.apply import apply, wrap
from tinygrad_bp.value.functions.chosen import ValuesAndIndices, pick
from tinygrad_bp.value.functions.gathering import along, at_least_1d
from tinygrad_bp.value.functions.keywords import common_keywords
from tinygrad_bp.value.size import Dims, axis_of

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor


def _order(x: NDArray[Any], axis: int, descending: bool) -> NDArray[Any]:
    """The positions that sort x. Ties keep their order, and NaN counts as the largest."""
    if descending:
        from_the_end = _order(np.flip(x, axis), axis, False)
        positions: NDArray[Any] = x.shape[axis] - 1 - np.flip(from_the_end, axis)
        return positions
    if x.size <= 1024 or x.dtype.kind != "f" or mode.tracer:
        return np.argsort(x, axis, stable=True)
    # The sort that may swap ties is several times faster, and few rows of floats have any.
    rows = x.swapaxes(axis, -1)
    order, ordered = np.argsort(rows), np.sort(rows)
    tied = ~np.all(ordered[..., :-1] < ordered[..., 1:], axis=-1)
    order[tied] = np.argsort(rows[tied], stable=True)
    return np.ascontiguousarray(order.swapaxes(axis, -1))


def _entries(input: Tensor, dim: int) -> tuple[NDArray[Any], int]:
    return np.atleast_1d(input._array), axis_of(dim, input.ndim)


@common_keywords
def sort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = False
) -> ValuesAndIndices:
    """The entries in order along `dim`, and where they were. Ties always keep their order."""
    x, axis = _entries(input, dim)
    return pick("sort", input, _order(x, axis, descending), axis)


@common_keywords
def argsort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False
) -> Tensor:
    """The indices of `sort`."""
    return wrap(_order(*_entries(input, dim), descending).reshape(input.shape))


@common_keywords
def topk(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> ValuesAndIndices:
    """The k largest or smallest entries along `dim`, always in order, and where they were."""
    x, axis = _entries(input, dim)
    k, length = operator.index(k), x.shape[axis]
    if not 0 <= k <= length:
        raise RuntimeError(
            f"k={k} is out of range for topk along dimension {dim} of shape {tuple(input.shape)}"
        )
    if input.ndim == 0 or (k == 1 and largest):
        return pick("topk", input, np.argmax(x, axis, keepdims=True), axis)
    if k == 0 or length < 4 * k or mode.tracer:
        return pick("topk", input, np.take(_order(x, axis, largest), range(k), axis), axis)
    # Find the few that matter, and sort only those.
    ranks = range(length - k, length) if largest else range(k)
    parted = np.argpartition(x, ranks[0] if largest else ranks[-1], axis)
    few = np.sort(np.take(parted, ranks, axis), axis)
    order = _order(np.take_along_axis(x, few, axis), axis, largest)
    return pick("topk", input, np.take_along_axis(few, order, axis), axis)


@common_keywords
def median(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """The middle entry, or the lower of the two; along `dim`, the values and indices."""
    if dim is None:
        return apply(statistics.median, input)
    x, axis = _entries(input, dim)
    if x.shape[axis] == 0:
        raise IndexError(f"median needs an entry along dimension {dim} of shape {x.shape}")
    middle = np.take(_order(x, axis, False), [(x.shape[axis] - 1) // 2], axis)
    nans = x != x
    positions = np.where(nans.any(axis, keepdims=True), nans.argmax(axis, keepdims=True), middle)
    return pick("median", input, positions, axis, keepdim)


@common_keywords
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct entries, or slices along `dim`, always in order.

    If asked, also the place among them of each of the input's, and how often each occurs.
    """
    source = input.reshape(-1) if dim is None else at_least_1d(input)
    axis = axis_of(dim or 0, source.ndim)
    _, first, inverse, counts = np.unique(
        source._array, True, True, True, None if dim is None else axis, equal_nan=False
    )
    results = [along(source, axis, first)]
    if return_inverse:
        results.append(wrap(inverse.reshape(input.shape if dim is None else -1)))
    if return_counts:
        results.append(wrap(counts))
    return tuple(results) if len(results) > 1 else results[0]


@common_keywords
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Any:
    """Where the entries other than 0 are: a row for each, or a vector for each dimension."""
    if as_tuple:
        return tuple(wrap(each.copy()) for each in np.nonzero(np.atleast_1d(input._array)))
    return wrap(np.argwhere(input._array).copy())


def argwhere(input: Tensor) -> Any:
    """`nonzero`, under NumPy's name."""
    return nonzero(input)


@common_keywords
def count_nonzero(input: Tensor, dim: Dims = None) -> Tensor:
    """How many entries are not 0, over `dim` or over everything."""
    return input.bool().sum(dim)


def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each of 0, 1, 2, ... occurs in a vector, or the sum of its weights."""
    bins = input._array
    if bins.ndim != 1 or bins.dtype.kind not in "iu" or bins.min(initial=0) < 0 or minlength < 0:
        raise RuntimeError(
            f"bincount got {input.dtype} of shape {bins.shape} and minlength={minlength}, but "
            "expects a vector of integers, and nothing negative"
        )
    counts = np.bincount(bins, minlength=minlength)
    if weights is None or bins.size == 0:
        return wrap(counts)
    if weights.shape != bins.shape:
        raise RuntimeError(f"bincount needs {len(bins)} weights, not shape {tuple(weights.shape)}")
    terms = weights if weights._array.dtype == np.float32 else weights.double()
    return apply(indexing.spread, terms, index=(bins.astype(np.intp),), shape=counts.shape)


class Methods:
    """The functions above that are also methods of a Tensor."""

    __slots__ = ()

    argsort = argsort
    argwhere = argwhere
    bincount = bincount
    count_nonzero = count_nonzero
    median = median
    nonzero = nonzero
    sort = sort
    topk = topk
    unique = unique


__all__ = [
    "argsort",
    "argwhere",
    "bincount",
    "count_nonzero",
    "median",
    "nonzero",
    "sort",
    "topk",
    "unique",
]
