"""Random tensors. From the same seed, they hold the same numbers as PyTorch 2.13's."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

import tinygrad_bp.value as kinds
from tinygrad_bp.value import draws
from tinygrad_bp.value.apply import wrap
from tinygrad_bp.value.creation import new_tensor, shape_from, takes_out
from tinygrad_bp.value.dtypes import numpy_dtype
from tinygrad_bp.value.functions.keywords import common_keywords, integer
from tinygrad_bp.value.generator import Generator, default_generator
from tinygrad_bp.value.mutation import assign

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor


def manual_seed(seed: Any) -> Generator:
    """Restart the default stream from `seed`, so that a program draws the same on every run."""
    return default_generator.manual_seed(int(seed))


def seed() -> int:
    """Restart the default stream from an unpredictable seed, and return that seed."""
    return default_generator.seed()


def initial_seed() -> int:
    """The seed that the default stream started from."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """The default stream's exact place, as a uint8 tensor."""
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Put the default stream back where `get_rng_state` found it."""
    default_generator.set_state(new_state)


@takes_out
def rand(
    *shape: Any,
    size: Any = None,
    generator: Generator | None = None,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """Numbers spread evenly over [0, 1)."""
    array = draws.uniform(_stream(generator), shape_from(shape, size), numpy_dtype(dtype))
    return new_tensor(array, device, requires_grad)


@takes_out
def randn(
    *shape: Any,
    size: Any = None,
    generator: Generator | None = None,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """Numbers from the normal distribution with mean 0 and standard deviation 1."""
    array = draws.normal(_stream(generator), shape_from(shape, size), numpy_dtype(dtype))
    return new_tensor(array, device, requires_grad)


@takes_out
def randint(
    low: Any = 0,
    high: Any = None,
    size: Any = None,
    *,
    generator: Generator | None = None,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """Whole numbers from `low` up to but without `high`. randint(high, size) starts from 0."""
    if size is None:
        high, size = None, high
    if high is None:
        low, high = 0, low
    if not isinstance(size, tuple | list):
        raise TypeError("randint needs a size, as a tuple: write randint(low, high, (3,)).")
    kind = numpy_dtype(dtype, np.int64)
    array = _integers(_stream(generator), shape_from((size,)), kind, low, high)
    return new_tensor(array, device, requires_grad)


@takes_out
def randperm(
    n: int,
    *,
    generator: Generator | None = None,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """0, 1, ..., n − 1 in random order."""
    (n,) = shape_from((n,))
    kind = numpy_dtype(dtype, np.int64)
    _check_range(kind, 0, n)
    array = draws.permutation(_stream(generator), n).astype(kind, copy=False)
    return new_tensor(array, device, requires_grad)


def rand_like(input: Tensor, *, dtype: Any = None, **options: Any) -> Tensor:
    """`rand` in the shape of `input` and, unless told otherwise, its dtype."""
    input = kinds.Tensor._of(input)
    return rand(input.shape, dtype=numpy_dtype(dtype, input.dtype), **options)


def randn_like(input: Tensor, *, dtype: Any = None, **options: Any) -> Tensor:
    """`randn` in the shape of `input` and, unless told otherwise, its dtype."""
    input = kinds.Tensor._of(input)
    return randn(input.shape, dtype=numpy_dtype(dtype, input.dtype), **options)


@common_keywords
def randint_like(
    input: Tensor, low: int = 0, high: int | None = None, *, dtype: Any = None, **options: Any
) -> Tensor:
    """`randint` in the shape of `input` and, unless told otherwise, its dtype."""
    return randint(low, high, input.shape, dtype=numpy_dtype(dtype, input.dtype), **options)


@takes_out
def normal(
    mean: Any,
    std: Any = 1.0,
    size: Any = None,
    *,
    generator: Generator | None = None,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """Normal numbers: `size` of them, or one for each entry of the tensors `mean` and `std`.

    No gradient flows through a sample. For that, write mean + std * randn_like(std).
    """
    stream = _stream(generator)
    if size is not None:
        shape = shape_from((size,))
        array = draws.normal(stream, shape, numpy_dtype(dtype), float(mean), float(std))
        return new_tensor(array, device, requires_grad)

    tensors = [given for given in (mean, std) if isinstance(given, kinds.Tensor)]
    if not tensors:
        raise TypeError("normal needs a tensor or a size: write normal(0.0, 1.0, size=(3,)).")
    means, stds = (x._array if isinstance(x, kinds.Tensor) else np.asarray(x) for x in (mean, std))
    if not np.all(stds >= 0):
        raise RuntimeError(f"normal: std must be 0 or more, but it holds {np.min(stds)}.")
    try:
        shape = np.broadcast_shapes(means.shape, stds.shape)
    except ValueError:
        raise RuntimeError(
            f"normal: mean and std must broadcast, but have shapes {means.shape} and {stds.shape}."
        ) from None
    array = draws.normal(stream, shape, numpy_dtype(dtype, tensors[0].dtype))
    array *= stds
    array += means
    return new_tensor(array, device, requires_grad)


@common_keywords
def bernoulli(
    input: Tensor, p: float | None = None, *, generator: Generator | None = None
) -> Tensor:
    """Ones and zeros: each entry of `input`, or else the number `p`, is the chance of a 1."""
    result = wrap(np.empty(input.shape, input.dtype))
    return bernoulli_(result, input if p is None else p, generator=generator)


@common_keywords
def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """Indices drawn in proportion to the entries of `input`, or of each of its rows."""
    count = integer("num_samples", num_samples)
    return wrap(draws.multinomial(_stream(generator), input._array, count, replacement))


def uniform_(
    input: Tensor, from_: float = 0.0, to: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with numbers spread evenly over [from_, to)."""
    stream, low, high = _stream(generator), float(from_), float(to)
    return _fill(input, lambda shape: draws.uniform(stream, shape, input.dtype, low, high))


def normal_(
    input: Tensor, mean: float = 0.0, std: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with numbers from a normal distribution."""
    stream, mean, std = _stream(generator), float(mean), float(std)
    blocks = input.is_contiguous()
    return _fill(input, lambda shape: draws.normal(stream, shape, input.dtype, mean, std, blocks))


def bernoulli_(input: Tensor, p: Any = 0.5, *, generator: Generator | None = None) -> Tensor:
    """Fill with ones and zeros. `p`, a number or a tensor, is the chance of a 1."""
    stream = _stream(generator)
    if not isinstance(p, kinds.Tensor):
        return _fill(input, lambda shape: draws.keep_mask(stream, shape, float(p)))
    spread = p if p.shape == input.shape else p.detach().broadcast_to(input.shape)
    chances = spread._array.transpose(_memory_order(input))
    return _fill(input, lambda _: draws.bernoulli(stream, chances))


def random_(
    input: Tensor, *bounds: Any, to: Any = ..., generator: Generator | None = None
) -> Tensor:
    """Fill with whole numbers: random_(to) from 0, or random_(from, to), leaving out `to`.

    With no `to`, or None for it, they run as high as the dtype counts.
    """
    stream, kind = _stream(generator), input._array.dtype
    bounds = bounds if to is ... else (*bounds, to)
    if len(bounds) > 2:
        raise TypeError(f"random_ takes (to) or (from, to), not {bounds}")
    if not bounds and kind == np.int32:  # here alone, PyTorch covers a wide range with one word
        return _fill(input, lambda shape: (stream.words(input.numel()) % 2**31).reshape(shape))
    low = bounds[0] if len(bounds) == 2 else 0
    high = bounds[-1] if bounds and bounds[-1] is not None else _whole_numbers(kind).stop
    return _fill(input, lambda shape: _integers(stream, shape, kind, low, high))


def _stream(generator: Generator | None) -> Generator:
    if generator is None:
        return default_generator
    if not isinstance(generator, Generator):
        raise TypeError(
            f"generator= takes one of ours, not {generator!r}. "
            "Make one with tinygrad_bp.Generator().manual_seed(0)."
        )
    return generator


def _fill(target: Tensor, draw: Callable[[list[int]], NDArray[Any]]) -> Tensor:
    """Overwrite `target` with draw(shape), in the order in which its entries lie in memory."""
    axes = _memory_order(target)
    values = draw([target._array.shape[axis] for axis in axes])
    values = values.transpose([axes.index(axis) for axis in range(len(axes))])
    return assign(target, (...,), wrap(values.astype(target.dtype, copy=False)))


def _memory_order(tensor: Tensor) -> list[int]:
    strides = tensor._array.strides
    return sorted(range(len(strides)), key=strides.__getitem__, reverse=True)


def _integers(
    stream: Generator, shape: Any, kind: np.dtype[Any], low: int, high: int
) -> NDArray[Any]:
    try:
        low, high = operator.index(low), operator.index(high)
    except TypeError:
        raise TypeError(
            f"random whole numbers need integer bounds, not {low!r} and {high!r}; use int(...)."
        ) from None
    _check_range(kind, low, high)
    return draws.integers(stream, shape, low, high).astype(kind, copy=False)


def _check_range(kind: np.dtype[Any], low: int, high: int) -> None:
    held = _whole_numbers(kind)
    if low < held.start or high > held.stop:
        raise RuntimeError(
            f"{kind} holds the whole numbers from {held.start} to {held.stop - 1}, but this draw "
            f"runs from {low} to {high - 1}. Use a wider dtype or a narrower range."
        )


@functools.cache
def _whole_numbers(kind: np.dtype[Any]) -> range:
    """The whole numbers that a dtype holds with no gaps."""
    if kind.kind == "f":
        largest = 2 ** (np.finfo(kind).nmant + 1)
        return range(-largest, largest + 1)
    return range(2) if kind.kind == "b" else range(np.iinfo(kind).min, np.iinfo(kind).max + 1)
