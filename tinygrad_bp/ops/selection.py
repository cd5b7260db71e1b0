"""Ops that choose between values, entry by entry. The gradient follows the choice."""

from typing import Any

import numpy as np

from tinygrad_bp.engine import Op

_SAME_WIDTH_INTEGER = {2: np.int16, 4: np.int32, 8: np.int64}


def _gate(x: Any, keep: Any) -> Any:
    if isinstance(x, float) and isinstance(keep, bool | np.bool):
        return x if keep else np.float64(0)
    if isinstance(x, np.ndarray) and x.size > 512 and x.dtype.kind == "f":
        # Multiplying the bits is several times faster than np.where, and clears NaN and ∞ too.
        return (x.view(_SAME_WIDTH_INTEGER[x.itemsize]) * keep).view(x.dtype)
    return np.where(keep, x, 0)


# x where `keep` holds and 0 elsewhere. Unlike x * keep, it also shuts out NaN and ∞.
gate: Op = Op(
    "gate",
    _gate,
    lambda g, y, x, keep: gate(g, keep),
    None,
    reads=("keep", ""),
    elementwise=True,
)
where = Op(
    "where",
    np.where,
    None,
    lambda g, y, condition, a, b: gate(g, condition),
    lambda g, y, condition, a, b: gate(g, np.logical_not(condition)),
    reads="condition",
    elementwise=True,
)


def _unless_beaten(g: Any, beaten: Any, tied: Any) -> Any:
    return gate(np.where(tied, g / 2, g), np.logical_not(beaten))


maximum = Op(
    "maximum",
    np.maximum,
    lambda g, y, a, b: _unless_beaten(g, a < b, a == b),
    lambda g, y, a, b: _unless_beaten(g, b < a, a == b),
    reads="a b",
    elementwise=True,
)
minimum = Op(
    "minimum",
    np.minimum,
    lambda g, y, a, b: _unless_beaten(g, a > b, a == b),
    lambda g, y, a, b: _unless_beaten(g, b > a, a == b),
    reads="a b",
    elementwise=True,
)
