"""A stand-in for an array. A rule that is run on symbols writes its own formula."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tinygrad_bp.drawing import terms
from tinygrad_bp.drawing.terms import MINUS_ONE, ONE, ZERO, Term
from tinygrad_bp.engine import Op
from tinygrad_bp.ops import arithmetic, elementwise, selection


class Symbol(NDArrayOperatorsMixin):
    """Operators, NumPy functions and ops on a Symbol give the Symbol of their result."""

    def __init__(self, term: Term) -> None:
        self.term = term

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            return NotImplemented
        return Symbol(applied(ufunc, ufunc.__name__, *map(as_term, inputs)))

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        if function is not np.where:
            return NotImplemented
        return Symbol(_cases(*map(as_term, inputs)))

    def __apply_op__(self, op: Op, *inputs: Any) -> Symbol:
        return Symbol(applied(op, op.name, *map(as_term, inputs)))

    def __array__(self, *args: Any, **options: Any) -> Any:
        raise TypeError("a symbol has no entries")

    def __bool__(self) -> bool:
        raise TypeError("a symbol cannot choose a branch")  # or the formula would tell half


def as_term(thing: Any) -> Term:
    """The formula of a Symbol or a number."""
    return thing.term if isinstance(thing, Symbol) else terms.number(thing)


def applied(function: Any, name: str, *inputs: Term) -> Term:
    """The formula of a NumPy function or an op, written with an operator if it has one."""
    if function in _WRITTEN:
        return _WRITTEN[function](*inputs)
    return terms.call(_SHORTER.get(function, name), *inputs, function=function)


def _compared(function: np.ufunc, sign: str, left: Term, right: Term) -> Term:
    condition = Term("condition", (left, right), sign, function=function)
    if sign in "=≠":
        # Rules test for equality to guard a tie or a 0. Where there is none, the guard is left out.
        holds = terms.evaluate(condition)
        if holds is not None and np.all(holds == (sign == "≠")):
            return terms.number(sign == "≠")
    return condition


def _joined(function: np.ufunc, word: str, left: Term, right: Term) -> Term:
    neutral = ONE if word == "and" else ZERO
    for one, other in (left, right), (right, left):
        if one.kind == "number":
            return other if one == neutral else one
    return Term("condition", (left, right), word, function=function)


def _negated(condition: Term) -> Term:
    if condition.kind == "number":
        return terms.number(not condition.value)
    if condition.kind == "condition" and condition.text in _OPPOSITES:
        return _compared(*_OPPOSITES[condition.text], *condition.parts)
    return Term("condition", (condition,), "not", function=np.logical_not)


def _cases(condition: Term, chosen: Term, otherwise: Term) -> Term:
    if condition.kind == "number":
        return chosen if condition.value else otherwise
    return Term("cases", (condition, chosen, otherwise), function=np.where)


def _negative(term: Term) -> Term:
    return terms.times(MINUS_ONE, term)


def _squared(term: Term) -> Term:
    return terms.power(term, terms.number(2))


_OPPOSITES: dict[str, tuple[np.ufunc, str]] = {
    "<": (np.greater_equal, "≥"),
    ">": (np.less_equal, "≤"),
}
_SHORTER = {
    **dict.fromkeys([np.maximum, selection.clamp_min], "max"),
    **dict.fromkeys([np.minimum, selection.clamp_max], "min"),
    np.absolute: "abs",
}
_WRITTEN: dict[Any, Callable[..., Term]] = {
    **dict.fromkeys([np.add, arithmetic.add], terms.plus),
    **dict.fromkeys([np.subtract, arithmetic.sub], terms.minus),
    **dict.fromkeys([np.multiply, arithmetic.mul], terms.times),
    **dict.fromkeys([np.divide, arithmetic.div], terms.over),
    **dict.fromkeys([np.power, arithmetic.pow], terms.power),
    **dict.fromkeys([np.negative, arithmetic.neg], _negative),
    **dict.fromkeys([np.square, elementwise.square], _squared),
    selection.gate: terms.times,
    selection.where: _cases,
    np.less: partial(_compared, np.less, "<"),
    np.less_equal: partial(_compared, np.less_equal, "≤"),
    np.greater: partial(_compared, np.greater, ">"),
    np.greater_equal: partial(_compared, np.greater_equal, "≥"),
    np.equal: partial(_compared, np.equal, "="),
    np.not_equal: partial(_compared, np.not_equal, "≠"),
    np.bitwise_and: partial(_joined, np.logical_and, "and"),
    np.bitwise_or: partial(_joined, np.logical_or, "or"),
    np.logical_not: _negated,
}
