"""The operators: arithmetic, comparison and logic."""

import operator
from typing import Any

import numpy as np

from tinygrad_bp.engine import Op
from tinygrad_bp.engine.op import Rule
from tinygrad_bp.ops.selection import gate, where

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


def _pow(a: Any, b: Any) -> Any:
    # NumPy has short cuts for squares and roots, but is slow over these other common powers.
    if type(a) is np.ndarray and a.dtype.kind == "f" and isinstance(b, int | float):
        if b == 3:
            return a * a * a
        if b == 4:
            return np.square(a * a)
        if b == -2:
            return 1 / (a * a)
        if b == -0.5:
            return 1 / np.sqrt(a)
    if type(b) is np.ndarray and np.result_type(a, b).kind == "i" and (b < 0).any():
        # A negative power of an integer is cut to 0, unless the base is ±1.
        return gate(a ** np.where(b < 0, b % 2, b), (b >= 0) | (abs(a) == 1))
    if type(b) is np.ndarray and b.ndim and np.result_type(a, b) == np.float32:
        # With AVX-512, NumPy's float32 power can be a whole unit off in the last place.
        return np.power(a, b, dtype=np.float64).astype(np.float32)
    return a**b


def _pow_base_rule(g: Any, y: Any, a: Any, b: Any) -> Any:
    # x⁰ is flat everywhere, but at x = 0 the formula would give 0 · ∞.
    if isinstance(b, int | float):
        return g * (b * pow(a, b - 1)) if b else g * 0
    return g * (b * pow(a, np.where((a == 0) & (b == 0), b, b - 1)))


def _pow_exponent_rule(g: Any, y: Any, a: Any, b: Any) -> Any:
    # 0ᵇ is flat for b > 0, so there the logarithm is taken of 1.
    return g * (y * np.log(a + ((a == 0) & (b >= 0))))


pow: Op = Op(
    "pow",
    _pow,
    _pow_base_rule,
    _pow_exponent_rule,
    reads=("a b", "y a b"),
    elementwise=True,
)


def _over_squared_radius(top: Any, a: Any, b: Any) -> Any:
    squared = a * a + b * b
    return gate(top / (squared + (squared == 0)), squared != 0)  # 0 at the origin


atan2 = Op(
    "atan2",
    np.arctan2,
    lambda g, y, a, b: _over_squared_radius(g * b, a, b),
    lambda g, y, a, b: _over_squared_radius(-g * a, a, b),
    reads="a b",
    elementwise=True,
    dtypes="float",
)


def _lerp(start: Any, end: Any, weight: Any) -> Any:
    # Measuring from the nearer end makes the weights 0 and 1 exact.
    if np.ndim(weight) == 0:
        nearer, step = (start, weight) if abs(weight) < 0.5 else (end, weight - 1)
        return (end - start) * step + nearer
    near_start = abs(weight) < 0.5
    return (end - start) * (weight - np.logical_not(near_start)) + where(near_start, start, end)


lerp = Op(
    "lerp",
    _lerp,
    lambda g, y, start, end, weight: g * (1 - weight),
    lambda g, y, start, end, weight: g * weight,
    lambda g, y, start, end, weight: g * (end - start),
    reads=("weight", "weight", "start end"),
    elementwise=True,
    dtypes="float",
)


def _bitwise(name: str, function: Rule) -> Op:
    def forward(*operands: Any) -> Any:
        try:
            return function(*operands)
        except TypeError:
            raise TypeError(
                f"bitwise {name} takes bools or integers, not floats. Put each comparison in "
                "brackets, as in (x > 0) & (x < 1), or convert with .bool()."
            ) from None

    return Op(name, forward, elementwise=True)


# These have no rules: their results are outside the graph.
eq = Op("eq", operator.eq, elementwise=True)
ne = Op("ne", operator.ne, elementwise=True)
lt = Op("lt", operator.lt, elementwise=True)
le = Op("le", operator.le, elementwise=True)
gt = Op("gt", operator.gt, elementwise=True)
ge = Op("ge", operator.ge, elementwise=True)
bitwise_and = _bitwise("and", operator.and_)
bitwise_or = _bitwise("or", operator.or_)
bitwise_xor = _bitwise("xor", operator.xor)
bitwise_not = _bitwise("not", operator.invert)
logical_and = Op("logical_and", np.logical_and, elementwise=True, dtypes="own")
logical_or = Op("logical_or", np.logical_or, elementwise=True, dtypes="own")
logical_xor = Op("logical_xor", np.logical_xor, elementwise=True, dtypes="own")
logical_not = Op("logical_not", np.logical_not, elementwise=True, dtypes="own")
isnan = Op("isnan", np.isnan, elementwise=True, dtypes="own")
isinf = Op("isinf", np.isinf, elementwise=True, dtypes="own")
isfinite = Op("isfinite", np.isfinite, elementwise=True, dtypes="own")
isclose = Op("isclose", np.isclose, elementwise=True)
