"""Formulas as trees, simplified just enough to look like what one would write by hand."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Term:
    """A formula. Terms that are built alike from the same values are equal.

    kind      at the tips: "number", "name", "partial" (a derivative), "numbers" (those of a name)
              or "words"; above them: "sum", "product", "power", "call", "condition", "cases",
              "matmul" or "transposed"
    key       tells apart the tips that look alike
    value     the numbers of a tip, or None if they are unknown
    function  finds the numbers of any other term from those of its parts
    """

    kind: str
    parts: tuple[Term, ...] = ()
    text: str = ""
    key: Hashable = None
    value: Any = field(default=None, compare=False)
    function: Callable[..., Any] | None = field(default=None, compare=False)


def number(value: Any) -> Term:
    """A number that belongs to the formula, as the 2 of 2x does."""
    return Term("number", key=float(value), value=float(value))


ZERO, ONE, MINUS_ONE = number(0), number(1), number(-1)
OMITTED = Term("words", text="…")


def plus(*terms: Term) -> Term:
    """A flat sum without zeros."""
    parts = [part for term in terms for part in _unpacked(term, "sum") if part != ZERO]
    if len(parts) < 2:
        return parts[0] if parts else ZERO
    return Term("sum", tuple(parts), function=lambda *values: sum(values))


def minus(left: Term, right: Term) -> Term:
    """A difference, which is a sum with a negative part."""
    return plus(left, times(MINUS_ONE, right))


def times(*terms: Term) -> Term:
    """A flat product, with its numbers gathered in front and repeated factors as powers."""
    coefficient, divisor = 1.0, 1.0
    exponents: dict[tuple[Term, bool], float] = {}
    for factor in (part for term in terms for part in _unpacked(term, "product")):
        base, exponent = as_power(factor)
        if factor.kind == "number":
            coefficient *= factor.value
        elif base.kind == "number" and exponent == -1:
            divisor *= base.value
        else:
            place = base, exponent > 0  # x / x stays, since it is not 1 at 0
            exponents[place] = exponents.get(place, 0) + exponent
    if divisor and (coefficient / divisor).is_integer():
        coefficient, divisor = coefficient / divisor, 1.0
    if coefficient == 0:
        return ZERO

    parts = [] if coefficient == 1 else [number(coefficient)]
    parts += [power(base, number(exponent)) for (base, _), exponent in exponents.items()]
    parts += [] if divisor == 1 else [power(number(divisor), MINUS_ONE)]
    if len(parts) < 2:
        return parts[0] if parts else ONE
    return Term("product", tuple(parts), function=lambda *values: math.prod(values))


def over(top: Term, bottom: Term) -> Term:
    """A quotient, which is a product with negative powers."""
    powers = map(as_power, _unpacked(bottom, "product"))
    return times(top, *(power(base, number(-exponent)) for base, exponent in powers))


def power(base: Term, exponent: Term) -> Term:
    """base ** exponent."""
    if exponent in (ZERO, ONE):
        return ONE if exponent == ZERO else base
    return Term("power", (base, exponent), function=np.power)


def as_power(term: Term) -> tuple[Term, float]:
    """The base and the exponent, which is 1 unless the term is a power with a number there."""
    if term.kind == "power" and term.parts[1].kind == "number":
        return term.parts[0], term.parts[1].value
    return term, 1


def matmul(*terms: Term) -> Term:
    """A flat matrix product, without the 1 that a backward pass starts from."""
    parts = [part for term in terms for part in _unpacked(term, "matmul") if part != ONE]
    if len(parts) < 2:
        return parts[0] if parts else ONE
    return Term("matmul", tuple(parts), function=lambda *values: reduce(np.dot, values))


def call(name: str, *arguments: Term, function: Callable[..., Any] | None = None) -> Term:
    """A function by name. Without `function`, it is for show only."""
    return Term("call", arguments, name, function=function)


@np.errstate(all="ignore")
def evaluate(term: Term) -> Any:
    """The numbers of a formula, or None if it takes any that are unknown."""
    if term.function is None:
        return None if term.value is None else np.asarray(term.value, np.float64)
    values = [evaluate(part) for part in term.parts]
    if any(value is None for value in values):
        return None
    return np.asarray(term.function(*values), np.float64)


def with_numbers(term: Term) -> Term | None:
    """The formula with each name's numbers in its place, or None if any are unknown."""
    if term.kind in ("name", "partial", "words"):
        return None if term.value is None else Term("numbers", text=term.kind, value=term.value)
    parts = [known for part in term.parts if (known := with_numbers(part))]
    return replace(term, parts=tuple(parts)) if len(parts) == len(term.parts) else None


def _unpacked(term: Term, kind: str) -> tuple[Term, ...]:
    return term.parts if term.kind == kind else (term,)
