"""Functions of one number, applied to each entry."""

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
    return Op(name, forward, lambda g, y, x: gate(g, False), reads="", elementwise=True)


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


exp = curve("exp", np.exp, lambda g, y, x: g * y, reads="y")
log = curve("log", np.log, lambda g, y, x: g / x, reads="x")
sqrt = curve("sqrt", np.sqrt, lambda g, y, x: g / (2 * y), reads="y")
sin = curve("sin", np.sin, lambda g, y, x: g * np.cos(x), reads="x")
cos = curve("cos", np.cos, lambda g, y, x: g * -np.sin(x), reads="x")
tanh = curve("tanh", np.tanh, lambda g, y, x: g * (1 - y * y), reads="y")
sigmoid = curve("sigmoid", _sigmoid, lambda g, y, x: g * y * (1 - y), reads="y")

relu = Op("relu", _relu, lambda g, y, x: gate(g, y > 0), reads="y", elementwise=True)
square = Op("square", np.square, lambda g, y, x: g * 2 * x, reads="x", elementwise=True)
abs = Op("abs", np.abs, lambda g, y, x: g * np.sign(x), reads="x", elementwise=True)

sign = staircase("sign", np.sign)
step = staircase("step", lambda x: np.heaviside(x, 1))
