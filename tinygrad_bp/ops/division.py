"""Division into a whole number of times and what is left over."""

from typing import Any

import numpy as np

from tinygrad_bp.engine import Op
from tinygrad_bp.engine.op import Rule
from tinygrad_bp.ops.selection import gate, is_long_float


def _division(name: str, divide: Rule, *rules: Rule, reads: str | tuple[str, ...]) -> Op:
    """A division that leaves integers as integers, which have no ∞ to give for a divisor of 0."""

    def forward(a: Any, b: Any) -> Any:
        result = divide(a, b)
        if result.dtype.kind != "f" and result.size and not np.all(b):
            raise ValueError("integer division by zero (ZeroDivisionError)")
        return result

    return Op(name, forward, *rules, reads=reads, elementwise=True)


def _wide_quotient(a: Any, b: Any) -> Any:
    """a / b in float64, if that rounds to the right whole number; else None.

    It does for float32 and a moderate quotient, and is far quicker than NumPy's own divisions.
    """
    if not (is_long_float(a) and a.dtype == np.float32 and np.size(b)):
        return None
    if type(b) not in (np.ndarray, float, int) or np.result_type(a, b) != np.float32:
        return None
    b = np.asarray(b, np.float32)
    quotient = np.divide(a, b, dtype=np.float64)
    moderate = quotient.min() > -(2**21) and quotient.max() < 2**21
    return quotient if moderate and np.isfinite(b).all() else None


def _floor_divide(a: Any, b: Any) -> Any:
    quotient = _wide_quotient(a, b)
    return np.floor_divide(a, b) if quotient is None else np.floor(quotient).astype(np.float32)


def _left_over(divide: np.ufunc, rounding: np.ufunc, a: Any, b: Any) -> Any:
    """divide(a, b), which is a − b · rounding(a / b). A zero has the sign of a, as in PyTorch."""
    quotient = _wide_quotient(a, b)
    if quotient is None:
        result = divide(a, b)
    else:
        taken = rounding(quotient, out=quotient)
        taken *= np.asarray(b, np.float32)
        result = np.subtract(a, taken, out=taken).astype(np.float32)
    if type(result) is np.ndarray and result.dtype.kind == "f":
        np.copysign(result, a, out=result, where=result == 0)
    return result


def _trunc_divide(a: Any, b: Any) -> Any:
    return np.trunc(a / b) if np.result_type(a, b).kind == "f" else (a - np.fmod(a, b)) // b


def _flat(g: Any, y: Any, a: Any, b: Any) -> Any:
    return gate(g, False)


floor_divide = _division("floor_divide", _floor_divide, _flat, _flat, reads="")
trunc_divide = _division("trunc_divide", _trunc_divide, _flat, _flat, reads="")
remainder = _division(
    "remainder",
    lambda a, b: _left_over(np.remainder, np.floor, a, b),
    lambda g, y, a, b: g,
    lambda g, y, a, b: -g * floor_divide(a, b),
    reads=("", "a b"),
)
fmod = _division(
    "fmod",
    lambda a, b: _left_over(np.fmod, np.trunc, a, b),
    lambda g, y, a, b: g,
    lambda g, y, a, b: -g * trunc_divide(a, b),
    reads=("", "a b"),
)
