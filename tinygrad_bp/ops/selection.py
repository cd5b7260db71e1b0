"""Ops that choose between values, entry by entry. The gradient follows the choice."""

from typing import Any

import numpy as np

from tinygrad_bp.engine import Op

_SAME_WIDTH_INTEGER = {2: np.int16, 4: np.int32, 8: np.int64}


def is_long_float(x: Any) -> bool:
    """Whether x is a plain array of floats, with enough entries for a trick to pay."""
    return type(x) is np.ndarray and x.size > 512 and x.dtype.kind == "f"


def _kept_bits(x: Any, keep: Any) -> Any:
    # Multiplying the bits is several times faster than np.where, and clears NaN and ∞ too.
    integer = _SAME_WIDTH_INTEGER[x.itemsize]
    if isinstance(keep, np.ndarray) and keep.size < x.size:
        keep = keep.astype(integer)  # once, and not for each time that it is broadcast
    return x.view(integer) * keep


def _gate(x: Any, keep: Any) -> Any:
    if isinstance(x, float) and isinstance(keep, bool | np.bool):
        return x if keep else np.float64(0)
    if is_long_float(x):
        return _kept_bits(x, keep).view(x.dtype)
    return np.where(keep, x, 0)


def _where(condition: Any, a: Any, b: Any) -> Any:
    if not (is_long_float(a) or is_long_float(b)):
        return np.where(condition, a, b)
    dtype = np.result_type(a, b)
    bits_a, bits_b = (
        np.asarray(x, dtype).view(_SAME_WIDTH_INTEGER[dtype.itemsize]) for x in (a, b)
    )
    # Where the condition holds, flip those bits of b in which a differs.
    chosen = _kept_bits(bits_a ^ bits_b, np.asarray(condition, bool))
    chosen ^= bits_b
    return chosen.view(dtype)


def _at_least(x: Any, low: Any) -> Any:
    # With a number as the limit, np.clip takes a third of the time of np.maximum.
    return x.clip(low, np.inf) if is_long_float(x) and np.ndim(low) == 0 else np.maximum(x, low)


def _at_most(x: Any, high: Any) -> Any:
    return x.clip(-np.inf, high) if is_long_float(x) and np.ndim(high) == 0 else np.minimum(x, high)


def _nan_to_num(x: Any, **replacements: Any) -> Any:
    if type(x) is np.ndarray and np.isfinite(x).all():
        return x.copy(order="K")  # np.nan_to_num makes six passes, whatever it finds
    return np.nan_to_num(x, **replacements)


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
    _where,
    None,
    lambda g, y, condition, a, b: gate(g, condition),
    lambda g, y, condition, a, b: gate(g, np.logical_not(condition)),
    reads="condition",
    elementwise=True,
)
masked_fill = Op(
    "masked_fill",
    lambda x, mask, value: _where(mask, np.asarray(value, x.dtype), x),
    lambda g, y, x, mask, value: gate(g, np.logical_not(mask)),
    None,
    lambda g, y, x, mask, value: gate(g, mask),
    reads="mask",
    elementwise=True,
    dtypes="own",
)
nan_to_num = Op(
    "nan_to_num",
    _nan_to_num,
    lambda g, y, x, **replacements: gate(g, np.isfinite(x)),
    reads="x",
    elementwise=True,
)


def _unless_beaten(g: Any, beaten: Any, tied: Any) -> Any:
    return gate(where(tied, g / 2, g), np.logical_not(beaten))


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

# Unlike maximum and minimum, these give x the whole gradient when it is on a limit.
clamp_min = Op(
    "clamp_min",
    _at_least,
    lambda g, y, x, low: gate(g, x >= low),
    lambda g, y, x, low: gate(g, x < low),
    reads="x low",
    elementwise=True,
)
clamp_max = Op(
    "clamp_max",
    _at_most,
    lambda g, y, x, high: gate(g, x <= high),
    lambda g, y, x, high: gate(g, x > high),
    reads="x high",
    elementwise=True,
)
clamp = Op(
    "clamp",
    np.clip,
    lambda g, y, x, low, high: gate(g, (x >= low) & (x <= high)),
    lambda g, y, x, low, high: gate(g, (x < low) & (low < high)),
    lambda g, y, x, low, high: gate(g, (x > high) | (high < low)),
    reads="x low high",
    elementwise=True,
)
