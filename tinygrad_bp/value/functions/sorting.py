"""Putting entries in order, and counting them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tinygrad_bp.ops import indexing, ordering, statistics
from tinygrad_bp.value.apply import apply, wrap
from tinygrad_bp.value.dtypes import float16
from tinygrad_bp.value.functions.chosen import ValuesAndIndices, pick
from tinygrad_bp.value.functions.gathering import along, at_least_1d
from tinygrad_bp.value.functions.keywords import common_keywords, integer
from tinygrad_bp.value.size import Dims, axis_of

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor


def _entries(input: Tensor, dim: int) -> tuple[NDArray[Any], int]:
    return input._array if input.ndim else input._array.reshape(1), axis_of(dim, input.ndim)


@common_keywords
def sort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = False
) -> ValuesAndIndices:
    """The entries in order along `dim`, and where they were. Ties always keep their order."""
    x, axis = _entries(input, dim)
    return pick("sort", input, ordering.order(x, axis, descending), axis)


@common_keywords
def argsort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False
) -> Tensor:
    """The indices of `sort`."""
    return wrap(ordering.order(*_entries(input, dim), descending).reshape(input._array.shape))


@common_keywords
def topk(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> ValuesAndIndices:
    """The k largest or smallest entries along `dim`, always in order, and where they were."""
    x, axis = at_least_1d(input), axis_of(dim, input.ndim)
    k, length = integer("k", k), x.shape[axis]
    if not 0 <= k <= length:
        raise RuntimeError(
            f"k={k} is out of range for topk along dimension {dim} of shape {tuple(input.shape)}"
        )
    positions = apply(ordering.extremes, x, k=k if input.ndim else 1, axis=axis, largest=largest)
    return pick("topk", input, positions._array, axis)


@common_keywords
def median(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """The middle entry, or the lower of the two; along `dim`, the values and indices."""
    if dim is None:
        return apply(statistics.median, input)
    x, axis = at_least_1d(input), axis_of(dim, input.ndim)
    if x.shape[axis] == 0:
        raise IndexError(f"median needs an entry along dimension {dim} of shape {tuple(x.shape)}")
    return pick("median", input, apply(ordering.middle, x, axis=axis)._array, axis, keepdim)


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
    # With AVX-512, np.sort can leave float16 out of order.
    entries = source._array.astype(np.float32) if source.dtype is float16 else source._array
    wanted: dict[str, Any] = {
        "return_index": input.requires_grad,
        "return_inverse": return_inverse,
        "return_counts": True,  # without which NumPy hashes, and is slow on many distinct entries
    }
    found = np.unique(entries, **wanted, axis=None if dim is None else axis, equal_nan=False)
    if input.requires_grad:
        results = [along(source, axis, found[1])]
    else:
        results = [wrap(found[0].astype(source._array.dtype))]
    if return_inverse:
        results.append(wrap(found[-2].reshape(input.shape if dim is None else -1).copy()))
    if return_counts:
        results.append(wrap(found[-1]))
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


@common_keywords
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each of 0, 1, 2, ... occurs in a vector, or the sum of its weights."""
    bins, minlength = input._array, integer("minlength", minlength)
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
