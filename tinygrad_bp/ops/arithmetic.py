"""The operators: arithmetic, comparison and logic."""

import operator
from typing import Any

import numpy as np

from tinygrad_bp.engine import Op

add = Op(
    "add",
    operator.add,
    lambda g, y, a, b: g,
    lambda g, y, a, b: g,
    reads="",
    elementwise=True,
)
sub = Op(
    "sub",
    operator.sub,
    lambda g, y, a, b: g,
    lambda g, y, a, b: -g,
    reads="",
    elementwise=True,
)
mul = Op(
    "mul",
    operator.mul,
    lambda g, y, a, b: g * b,
    lambda g, y, a, b: g * a,
    reads=("b", "a"),
    elementwise=True,
)
div = Op(
    "div",
    operator.truediv,
    lambda g, y, a, b: g / b,
    lambda g, y, a, b: -g * (a / b / b),
    reads=("b", "a b"),
    elementwise=True,
    dtypes="float",
)
neg = Op("neg", operator.neg, lambda g, y, x: -g, reads="", elementwise=True)


def _pow_base_rule(g: Any, y: Any, a: Any, b: Any) -> Any:
    # x⁰ is flat everywhere, but at x = 0 the formula would give 0 · ∞.
    if isinstance(b, int | float):
        return g * b * a ** (b - 1) if b else g * 0
    return g * b * a ** np.where((a == 0) & (b == 0), b, b - 1)


def _pow_exponent_rule(g: Any, y: Any, a: Any, b: Any) -> Any:
    # 0ᵇ is flat for b > 0, so there the logarithm is taken of 1.
    return g * y * np.log(a + ((a == 0) & (b >= 0)))


pow = Op(
    "pow",
    operator.pow,
    _pow_base_rule,
    _pow_exponent_rule,
    reads=("a b", "y a b"),
    elementwise=True,
)

# These have no rules: their results are outside the graph.
eq = Op("eq", operator.eq, elementwise=True)
ne = Op("ne", operator.ne, elementwise=True)
lt = Op("lt", operator.lt, elementwise=True)
le = Op("le", operator.le, elementwise=True)
gt = Op("gt", operator.gt, elementwise=True)
ge = Op("ge", operator.ge, elementwise=True)
bitwise_and = Op("and", operator.and_, elementwise=True)
bitwise_or = Op("or", operator.or_, elementwise=True)
bitwise_xor = Op("xor", operator.xor, elementwise=True)
bitwise_not = Op("not", operator.invert, elementwise=True)
