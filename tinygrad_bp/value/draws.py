"""Random arrays from a Generator.

Each draw spends the same bits in the same order as PyTorch 2.13 does, so that a seeded program
gets the same weights, batches and samples from both libraries.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tinygrad_bp.engine import mode
from tinygrad_bp.ops.ordering import extremes
from tinygrad_bp.value.generator import Generator

_BLOCK = 16  # from this many elements on, normals are made a block at a time
_WIDE_RANGE = 2**28  # from this range on, one word modulo the range would be visibly uneven

F = TypeVar("F", bound=Callable[..., Any])


def _drawn_anew(draw: F) -> F:
    """Have a compiled function make the draw in each call, rather than keep the first numbers."""

    @functools.wraps(draw)
    def call(*args: Any, **kwargs: Any) -> Any:
        return mode.tracer.draw(draw, *args, **kwargs) if mode.tracer else draw(*args, **kwargs)

    return cast(F, call)


@_drawn_anew
def uniform(
    generator: Generator,
    shape: Sequence[int],
    dtype: DTypeLike,
    low: float = 0.0,
    high: float = 1.0,
) -> NDArray[Any]:
    """Return floats spread evenly over [low, high)."""
    dtype = _float_dtype("uniform", dtype)
    precision = np.promote_types(dtype, np.float32)
    if low == 0 and high == 1 and dtype == precision:
        return _fractions(generator, _count(shape), dtype).reshape(shape)
    largest = float(np.finfo(dtype).max)
    if not (-largest <= low <= high <= largest and high - low <= largest):
        raise RuntimeError(
            f"uniform: the range needs low <= high, within what {dtype} can hold, but it runs "
            f"from {low} to {high}."
        )
    start, stop = precision.type(low), precision.type(high)
    # Scaled and shifted in float64, so that the result is rounded once.
    exact = _fractions(generator, _count(shape), precision) * np.float64(stop - start)
    exact += start
    values: NDArray[Any] = exact.astype(dtype, copy=False)
    values[values == dtype.type(high)] = low  # rounding can reach the end that the range leaves out
    return values.reshape(shape)


@_drawn_anew
def normal(
    generator: Generator,
    shape: Sequence[int],
    dtype: DTypeLike,
    mean: float = 0.0,
    std: float = 1.0,
    blocks: bool = True,
) -> NDArray[Any]:
    """Return floats from a normal distribution, by the Box-Muller transform.

    `blocks=False` makes them pair by pair, as PyTorch does for a tensor that is not contiguous.
    """
    dtype = _float_dtype("normal", dtype)
    if not std >= 0:
        raise RuntimeError(f"normal: std must be 0 or more, but it is {std}.")
    count = _count(shape)
    if count < _BLOCK or not blocks:
        values = _normals_in_pairs(generator, count)
    else:
        values = _normals_in_blocks(generator, count, np.promote_types(dtype, np.float32))
    if mean != 0 or std != 1:
        values *= std
        values += mean
    return values.astype(dtype, copy=False).reshape(shape)


@_drawn_anew
def integers(generator: Generator, shape: Sequence[int], low: int, high: int) -> NDArray[np.int64]:
    """Return int64 numbers from `low` up to, but not including, `high`."""
    if low >= high:
        raise RuntimeError(f"randint: low must be less than high, but they are {low} and {high}.")
    if low < -(2**63) or high > 2**63:
        raise RuntimeError(f"randint: the range from {low} to {high} does not fit in int64.")
    span, count = high - low, _count(shape)
    bits = generator.words(count) if span < _WIDE_RANGE else generator.double_words(count)
    if span < 2**64:
        bits %= span
        bits += low % 2**64  # wraps around, as two's complement needs
    return bits.view(np.int64).reshape(shape)


@_drawn_anew
def permutation(generator: Generator, n: int) -> NDArray[np.int64]:
    """Return 0, 1, ..., n − 1 in random order, by the Fisher-Yates shuffle."""
    steps = np.arange(_count((n,)), dtype=np.int64)
    # Step i swaps place i with a target at or after it. The last step has no choice.
    targets = steps.copy()
    targets[:-1] += generator.words(len(steps[:-1])).view(np.int64) % (n - steps[:-1])

    # A loop over the swaps is slow. A step gets what the last step with the same target left there,
    by_target = np.sort(targets << 32 | steps)
    targets, turns = by_target >> 32, by_target & (2**32 - 1)
    repeats = np.flatnonzero(targets[1:] == targets[:-1])
    # and that step left what an earlier one brought to its own place, and so on back to the start.
    carried = steps
    carried[targets] = turns
    while ((earlier := carried[carried]) != carried).any():
        carried = earlier
    targets[repeats + 1] = carried[turns[repeats]]
    order = np.empty(n, np.int64)
    order[turns] = targets
    return order


@_drawn_anew
def keep_mask(generator: Generator, shape: Sequence[int], p: float) -> NDArray[np.bool_]:
    """Return booleans that are True with probability `p`. Dropout passes 1 − its rate."""
    if not 0 <= p <= 1:
        raise RuntimeError(f"bernoulli: a probability lies between 0 and 1, but p is {p}.")
    return np.asarray(uniform(generator, shape, np.float64) < p)


@_drawn_anew
def bernoulli(generator: Generator, probabilities: NDArray[Any]) -> NDArray[np.bool_]:
    """Return booleans, each True with its own probability."""
    dtype = np.promote_types(_float_dtype("bernoulli", probabilities.dtype), np.float32)
    if not ((probabilities >= 0) & (probabilities <= 1)).all():
        raise RuntimeError(
            f"bernoulli: probabilities lie between 0 and 1, but these run from "
            f"{probabilities.min()} to {probabilities.max()}. If they are logits, apply sigmoid."
        )
    return np.asarray(uniform(generator, probabilities.shape, dtype) < probabilities)


@_drawn_anew
def multinomial(
    generator: Generator, probabilities: NDArray[Any], count: int, replacement: bool
) -> NDArray[np.int64]:
    """Return `count` indices for each row of `probabilities`, which need not add up to 1."""
    _check_multinomial(probabilities, count, replacement)
    rows = np.atleast_2d(probabilities)
    rows = rows.astype(np.promote_types(rows.dtype, np.float32), copy=False)
    pick = _pick_by_running_sums if replacement and count > 1 else _pick_by_race
    picks = pick(generator, rows, count).astype(np.int64)
    return picks.reshape(*probabilities.shape[:-1], count)


def _fractions(generator: Generator, count: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return floats in [0, 1), each with as many random bits as the dtype holds exactly."""
    digits = np.finfo(dtype).nmant + 1
    bits = generator.double_words(count) if digits > 32 else generator.words(count)
    bits &= 2**digits - 1
    fractions = bits.view(np.int64).astype(dtype)  # signed integers convert faster
    fractions *= 2.0**-digits
    return fractions


def _normals_in_pairs(generator: Generator, count: int) -> NDArray[Any]:
    with generator.lock:
        spare = [] if generator.spare_normal is None else [generator.spare_normal]
        pairs = (count - len(spare) + 1) // 2
        fractions = _fractions(generator, 2 * pairs, np.dtype(np.float64))
        angle, radius = math.tau * fractions[0::2], np.sqrt(-2 * np.log1p(-fractions[1::2]))
        fractions[0::2], fractions[1::2] = radius * np.cos(angle), radius * np.sin(angle)
        values = np.concatenate([spare, fractions])
        generator.spare_normal = values.item(count) if len(values) > count else None
    return values[:count]


def _normals_in_blocks(generator: Generator, count: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    ragged = count % _BLOCK
    fractions = _fractions(generator, count + _BLOCK if ragged else count, dtype)
    if not ragged:
        return _box_muller(fractions)
    # A ragged end is covered by one more block, laid over the last 16 places.
    whole = count - ragged
    fractions[whole : whole + _BLOCK] = fractions[count:]
    values = _box_muller(fractions[: whole + _BLOCK])
    values[count - _BLOCK : count] = values[whole:]
    return values[:count]


def _box_muller(fractions: NDArray[Any]) -> NDArray[Any]:
    """Turn blocks of 8 radii and 8 angles into blocks of 8 cosines and 8 sines."""
    blocks = fractions.reshape(-1, 2, _BLOCK // 2)
    radius = np.sqrt(-2 * np.log(1 - blocks[:, 0]))
    angle = math.tau * blocks[:, 1]
    return np.concatenate([radius * np.cos(angle), radius * np.sin(angle)], axis=1).ravel()


def _pick_by_race(generator: Generator, rows: NDArray[Any], count: int) -> NDArray[np.intp]:
    """Give each index an exponential waiting time at its own rate; the first to finish win."""
    waits = -np.log1p(-uniform(generator, rows.shape, np.float64))
    with np.errstate(divide="ignore", over="ignore"):
        speeds = rows / waits.astype(rows.dtype)
    return np.asarray(extremes(speeds, k=count, axis=1, largest=True))


def _pick_by_running_sums(generator: Generator, rows: NDArray[Any], count: int) -> NDArray[np.intp]:
    """Lay the probabilities end to end over [0, 1], and see where random points land."""
    with np.errstate(over="ignore"):
        ends = np.cumsum(rows, axis=1)
    if np.isinf(ends[:, -1]).any():
        raise RuntimeError(
            f"multinomial: the probabilities add up to more than {rows.dtype} can hold. "
            "Divide them by the largest."
        )
    ends /= ends[:, -1:]
    points = uniform(generator, (len(rows), count), np.float64)
    return np.array(list(map(np.ndarray.searchsorted, ends, points)))


def _check_multinomial(probabilities: NDArray[Any], count: int, replacement: bool) -> None:
    _float_dtype("multinomial", probabilities.dtype)
    shape = probabilities.shape
    if len(shape) not in (1, 2) or shape[-1] == 0:
        raise RuntimeError(
            f"multinomial: the probabilities must have shape (classes,) or (rows, classes), with "
            f"one class or more, but have shape {shape}. Reshape them first."
        )
    if count < 1:
        raise RuntimeError(f"multinomial: num_samples must be 1 or more, but it is {count}.")
    if count > shape[-1] and not replacement:
        raise RuntimeError(
            f"multinomial: cannot draw {count} different samples from {shape[-1]} classes. "
            "Pass replacement=True to allow repeats."
        )
    if not ((probabilities >= 0) & (probabilities < np.inf)).all():
        raise RuntimeError(
            "multinomial: the probabilities hold a negative number, inf or NaN. "
            "If they are logits, apply softmax."
        )
    if not probabilities.any(axis=-1).all():
        raise RuntimeError("multinomial: a row of probabilities is all zeros: nothing to draw.")


def _count(shape: Sequence[int]) -> int:
    if min(shape, default=0) < 0:
        raise RuntimeError(f"A size cannot be negative, but the shape is {tuple(shape)}.")
    return math.prod(shape)


def _float_dtype(name: str, dtype: DTypeLike) -> np.dtype[Any]:
    dtype = np.dtype(dtype)
    if dtype.kind != "f":
        raise RuntimeError(
            f"{name}: needs a floating-point dtype, not {dtype}. Convert with .float(), "
            "or use randint for whole numbers."
        )
    return dtype
