"""Functions of one number, applied to each entry."""

import math
from typing import Any

import numpy as np

from tinygrad_bp.engine import Op
from tinygrad_bp.engine.op import Rule
from tinygrad_bp.ops.constants import constant
from tinygrad_bp.ops.selection import gate


def curve(name: str, forward: Rule, rule: Rule, reads: str) -> Op:
    """A function on the real numbers: integers become floats first."""
    return Op(name, forward, rule, reads=reads, elementwise=True, dtypes="float")


def staircase(name: str, forward: Rule) -> Op:
    """A function that is flat between its jumps, so that its gradient is zero."""
    return Op(name, forward, lambda g, y, x, **options: gate(g, False), reads="", elementwise=True)


def _sigmoid(x: Any) -> Any:
    one = constant(1, x.dtype) if type(x) is np.ndarray else 1
    return one / (one + np.exp(-x))  # far to the left exp overflows to ∞, which rightly gives 0


def _relu(x: Any) -> Any:
    if isinstance(x, float):
        return 0.0 if x < 0 else x
    # NumPy compares with an array of zeros three times as fast as with the number 0.
    result = np.empty_like(x)
    result.fill(0)
    return np.maximum(x, result, out=result)


def _is_long_float32(x: Any) -> bool:
    """Whether a formula pays: without AVX-512, NumPy's expm1 and log1p go entry by entry."""
    return type(x) is np.ndarray and x.size > 2048 and x.dtype == np.float32


def _expm1(x: Any) -> Any:
    return np.tanh(x / 2) * (np.exp(x) + 1) if _is_long_float32(x) else np.expm1(x)


def _log1p(x: Any) -> Any:
    if not _is_long_float32(x):
        return np.log1p(x)
    rounded = 1 + x
    lost = (x - (rounded - 1)) / rounded  # what the rounding took from the logarithm
    return np.log(rounded) + gate(lost, np.isfinite(lost))


def _sign(x: Any) -> Any:
    if x.dtype.kind == "f":
        return ((x > 0).astype(np.int8) - (x < 0)).astype(x.dtype)  # NaN has the sign 0
    return x.copy() if x.dtype.kind == "b" else np.sign(x)


def _square(x: Any) -> Any:
    return x.astype(np.int64) if np.result_type(x).kind == "b" else np.square(x)


def _rounding(name: str, function: Rule) -> Op:
    """A staircase that has nothing to do on integers."""
    return staircase(
        name, lambda x, **options: function(x, **options) if x.dtype.kind == "f" else x.copy()
    )


exp = curve("exp", np.exp, lambda g, y, x: g * y, reads="y")
log = curve("log", np.log, lambda g, y, x: g / x, reads="x")
expm1 = curve("expm1", _expm1, lambda g, y, x: g * (y + 1), reads="y")
log1p = curve("log1p", _log1p, lambda g, y, x: g / (x + 1), reads="x")
log2 = curve("log2", np.log2, lambda g, y, x: g / (x * math.log(2)), reads="x")
log10 = curve("log10", np.log10, lambda g, y, x: g / (x * math.log(10)), reads="x")
reciprocal = curve("reciprocal", np.reciprocal, lambda g, y, x: -g * (y * y), reads="y")
rsqrt = curve("rsqrt", lambda x: 1 / np.sqrt(x), lambda g, y, x: -0.5 * g * (y * y * y), reads="y")
sqrt = curve("sqrt", np.sqrt, lambda g, y, x: g / (2 * y), reads="y")
sin = curve("sin", np.sin, lambda g, y, x: g * np.cos(x), reads="x")
cos = curve("cos", np.cos, lambda g, y, x: g * -np.sin(x), reads="x")
tan = curve("tan", np.tan, lambda g, y, x: g * (1 + y * y), reads="y")
asin = curve("asin", np.arcsin, lambda g, y, x: g / np.sqrt(1 - x * x), reads="x")
acos = curve("acos", np.arccos, lambda g, y, x: -g / np.sqrt(1 - x * x), reads="x")
atan = curve("atan", np.arctan, lambda g, y, x: g / (1 + x * x), reads="x")
sinh = curve("sinh", np.sinh, lambda g, y, x: g * np.cosh(x), reads="x")
cosh = curve("cosh", np.cosh, lambda g, y, x: g * np.sinh(x), reads="x")
tanh = curve("tanh", np.tanh, lambda g, y, x: g * (1 - y * y), reads="y")
sigmoid = curve("sigmoid", _sigmoid, lambda g, y, x: g * y * (1 - y), reads="y")

relu = Op("relu", _relu, lambda g, y, x: gate(g, y > 0), reads="y", elementwise=True)
square = Op("square", _square, lambda g, y, x: g * 2 * x, reads="x", elementwise=True)
abs = Op("abs", np.abs, lambda g, y, x: g * np.sign(x), reads="x", elementwise=True)

sign = staircase("sign", _sign)
step = staircase("step", lambda x: np.heaviside(x, 1))
floor = _rounding("floor", np.floor)
ceil = _rounding("ceil", np.ceil)
trunc = _rounding("trunc", np.trunc)
round = _rounding("round", np.round)
