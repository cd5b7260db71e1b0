"""Activation functions beyond relu, sigmoid and tanh."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tinygrad_bp.engine import JointOp, Op
from tinygrad_bp.ops.blocks import in_blocks
from tinygrad_bp.ops.elementwise import curve, expm1, log1p, relu, sigmoid
from tinygrad_bp.ops.gaussian import normal
from tinygrad_bp.ops.rows import overwrite
from tinygrad_bp.ops.selection import gate, where


def _leaky_relu(x: Any, slope: float) -> Any:
    if type(x) is np.ndarray and x.ndim and 0 < slope <= 1:
        scaled = x * slope
        return np.maximum(x, scaled, out=scaled)
    return where(x > 0, x, x * slope)


def _leaky_relu_rule(g: Any, y: Any, x: Any, slope: float) -> Any:
    if type(g) is type(x) is np.ndarray and x.size > 512 and 0 < slope <= 1:
        slopes = (x > 0).astype(x.dtype)
        return np.multiply(g, slopes.clip(slope, 1, out=slopes), out=slopes)
    return where(x > 0, g, g * slope)


@in_blocks
def _elu(x: Any, alpha: float) -> Any:
    if type(x) is not np.ndarray or x.dtype != np.float32:
        return where(x > 0, x, alpha * expm1(x))
    half = np.tanh(x.clip(-np.inf, 0) * 0.5)  # NumPy's tanh is five times as fast as its expm1
    return x.clip(0, np.inf) + half * (2 * alpha) / (1 - half)


@in_blocks
def _elu_back(g: Any, x: Any, alpha: float) -> Any:
    if type(x) is np.ndarray and alpha == 1:  # one formula then serves both sides
        return g * np.exp(x.clip(-np.inf, 0))
    return where(x > 0, g, g * alpha * np.exp(gate(x, x <= 0)))


leaky_relu = curve("leaky_relu", _leaky_relu, _leaky_relu_rule, reads="x")
elu = curve("elu", _elu, lambda g, y, x, alpha: _elu_back(g, x, alpha=alpha), reads="x")
hardtanh = Op(
    "hardtanh",
    lambda x, low, high: np.clip(x, low, high),
    lambda g, y, x, low, high: gate(g, (x > low) & (x < high)),
    reads="x",
    elementwise=True,
)


def _log_one_plus_exp(x: Any) -> Any:
    return relu(x) + log1p(np.exp(-np.abs(x)))  # in which nothing can overflow


def _beyond(threshold: float, x: Any, straight: Any, curved: Any) -> Any:
    """`straight` where x passes the threshold, which it seldom does, and `curved` elsewhere."""
    if type(x) is type(curved) is np.ndarray and x.max(initial=-np.inf) <= threshold:
        return curved
    return where(x > threshold, straight, curved)


@in_blocks
def _softplus(x: Any, beta: float, threshold: float) -> Any:
    scaled = x * beta
    return _beyond(threshold, scaled, x, _log_one_plus_exp(scaled) / beta)


@in_blocks
def _softplus_back(g: Any, x: Any, beta: float, threshold: float) -> Any:
    scaled = x * beta
    return _beyond(threshold, scaled, g, g * sigmoid(scaled))


softplus = curve(
    "softplus", _softplus, lambda g, y, x, **how: _softplus_back(g, x, **how), reads="x"
)
log_sigmoid = curve(
    "log_sigmoid",
    in_blocks(lambda x: -_log_one_plus_exp(-x)),
    lambda g, y, x: g * sigmoid(-x),
    reads="x",
)


class SelfGated(NamedTuple):
    """The records of x · share(x), where the share rises from 0 to 1."""

    plain: Op  # for Scalars, and where no gradient is wanted
    fused: Op  # it finds the slope while the share is at hand, and keeps it


def _self_gated(
    name: str, share_of: Callable[[Any], Any], share_and_rise: Callable[[Any], tuple[Any, Any]]
) -> SelfGated:
    """`share_and_rise` gives the share and its derivative, both in new memory."""

    def value(x: Any) -> Any:
        if _is_half(x):
            return value(x.astype(np.float32)).astype(x.dtype)
        return overwrite(np.multiply, share_of(x), x)

    def value_and_slope(x: Any) -> tuple[Any, Any]:
        if _is_half(x):
            value, slope = value_and_slope(x.astype(np.float32))
            return value.astype(x.dtype), slope.astype(x.dtype)
        share, rise = share_and_rise(x)
        slope = overwrite(np.add, overwrite(np.multiply, rise, x), share)
        return overwrite(np.multiply, share, x), slope

    plain = curve(name, in_blocks(value), lambda g, y, x: g * value_and_slope(x)[1], reads="x")
    fused = JointOp(
        name,
        in_blocks(value_and_slope, results=2),
        lambda g, y, x, needed, kept: [g * kept],
        keeps=True,
        reads="",
        dtypes="float",
        formula=f"g * {name}_prime(x)",
    )
    return SelfGated(plain, fused)


def _is_half(x: Any) -> bool:
    """Whether x is float16, which is too narrow for the steps on the way."""
    return type(x) is np.ndarray and x.dtype == np.float16


def _logistic(x: Any) -> tuple[Any, Any]:
    share = sigmoid(x)
    return share, share * (1 - share)


# GELU's approximation (1 + tanh(u)) / 2 is sigmoid(2u), and exp is cheaper than tanh.
_LINEAR = 2 * math.sqrt(2 / math.pi)
_CUBIC = 0.044715 * _LINEAR


def _twice_u(x: Any) -> Any:
    return x * (_LINEAR + _CUBIC * (x * x))


def _nearly_normal(x: Any) -> tuple[Any, Any]:
    share, rise = _logistic(_twice_u(x))
    return share, rise * (_LINEAR + 3 * _CUBIC * (x * x))


gelu = _self_gated("gelu", lambda x: normal(x)[0], normal)
tanh_gelu = _self_gated("gelu", lambda x: sigmoid(_twice_u(x)), _nearly_normal)
silu = _self_gated("silu", sigmoid, _logistic)
