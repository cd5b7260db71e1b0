"""Comparisons, logic, and tests for NaN and infinity. On Scalars they give Python's bools."""

from typing import Any

import tinygrad_bp.value as kinds
from tinygrad_bp.ops import arithmetic as ops
from tinygrad_bp.value.apply import apply
from tinygrad_bp.value.functions.keywords import common_keywords


@common_keywords
def eq(input: Any, other: Any) -> Any:
    """input == other, entry by entry."""
    return apply(ops.eq, input, other)


@common_keywords
def ne(input: Any, other: Any) -> Any:
    """input != other, entry by entry."""
    return apply(ops.ne, input, other)


@common_keywords
def lt(input: Any, other: Any) -> Any:
    """input < other, entry by entry."""
    return apply(ops.lt, input, other)


@common_keywords
def le(input: Any, other: Any) -> Any:
    """input <= other, entry by entry."""
    return apply(ops.le, input, other)


@common_keywords
def gt(input: Any, other: Any) -> Any:
    """input > other, entry by entry."""
    return apply(ops.gt, input, other)


@common_keywords
def ge(input: Any, other: Any) -> Any:
    """input >= other, entry by entry."""
    return apply(ops.ge, input, other)


@common_keywords
def logical_and(input: Any, other: Any) -> Any:
    """Whether both are nonzero, entry by entry."""
    return apply(ops.logical_and, input, other)


@common_keywords
def logical_or(input: Any, other: Any) -> Any:
    """Whether either is nonzero, entry by entry."""
    return apply(ops.logical_or, input, other)


@common_keywords
def logical_xor(input: Any, other: Any) -> Any:
    """Whether exactly one is nonzero, entry by entry."""
    return apply(ops.logical_xor, input, other)


@common_keywords
def logical_not(input: Any) -> Any:
    """Whether each entry is zero."""
    return apply(ops.logical_not, input)


def isnan(input: Any) -> Any:
    """Whether each entry is NaN."""
    return apply(ops.isnan, input)


def isinf(input: Any) -> Any:
    """Whether each entry is ∞ or −∞."""
    return apply(ops.isinf, input)


def isfinite(input: Any) -> Any:
    """Whether each entry is neither NaN nor infinite."""
    return apply(ops.isfinite, input)


def isclose(
    input: Any, other: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Any:
    """Whether |input − other| ≤ atol + rtol · |other|, entry by entry."""
    if rtol < 0 or atol < 0:
        raise RuntimeError(f"tolerances cannot be negative, but got rtol={rtol} and atol={atol}")
    return apply(ops.isclose, input, other, rtol=rtol, atol=atol, equal_nan=equal_nan)


def allclose(
    input: Any, other: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether `isclose` holds for every entry."""
    return _everywhere(isclose(input, other, rtol, atol, equal_nan))


def equal(input: Any, other: Any) -> bool:
    """Whether the two have the same shape and the same entries."""
    same_shape = getattr(input, "shape", ()) == getattr(other, "shape", ())
    return same_shape and _everywhere(apply(ops.eq, input, other))


def _everywhere(verdicts: Any) -> bool:
    return bool(verdicts._array.all() if isinstance(verdicts, kinds.Tensor) else verdicts)


not_equal, less, less_equal, greater, greater_equal = ne, lt, le, gt, ge


class Methods:
    """The functions above that are also methods of a Tensor."""

    __slots__ = ()

    allclose = allclose
    eq = eq
    equal = equal
    ge = ge
    greater = greater
    greater_equal = greater_equal
    gt = gt
    isclose = isclose
    isfinite = isfinite
    isinf = isinf
    isnan = isnan
    le = le
    less = less
    less_equal = less_equal
    logical_and = logical_and
    logical_not = logical_not
    logical_or = logical_or
    logical_xor = logical_xor
    lt = lt
    ne = ne
    not_equal = not_equal


__all__ = [
    "allclose",
    "eq",
    "equal",
    "ge",
    "greater",
    "greater_equal",
    "gt",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "le",
    "less",
    "less_equal",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "lt",
    "ne",
    "not_equal",
]
