"""Activation functions beyond relu, sigmoid and tanh."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tinygrad_bp.engine import JointOp, Op
from tinygrad_bp.ops.elementwise import curve, expm1, log1p, relu, sigmoid
from tinygrad_bp.ops.gaussian import BLOCK, normal
from tinygrad_bp.ops.selection import gate, where


def _leaky_relu(x: Any, slope: float) -> Any:
    return np.maximum(x, x * slope) if 0 < slope <= 1 else where(x > 0, x, x * slope)


leaky_relu = curve(
    "leaky_relu",
    _leaky_relu,
    lambda g, y, x, slope: where(x > 0, g, g * slope),
    reads="x",
)
elu = curve(
    "elu",
    lambda x, alpha: where(x > 0, x, alpha * expm1(x)),
    lambda g, y, x, alpha: where(x > 0, g, g * alpha * np.exp(gate(x, x <= 0))),
    reads="x",
)
hardtanh = Op(
    "hardtanh",
    lambda x, low, high: np.clip(x, low, high),
    lambda g, y, x, low, high: gate(g, (x > low) & (x < high)),
    reads="x",
    elementwise=True,
)


def _log_one_plus_exp(x: Any) -> Any:
    return relu(x) + log1p(np.exp(-np.abs(x)))  # in which nothing can overflow


def _softplus(x: Any, beta: float, threshold: float) -> Any:
    scaled = x * beta
    return where(scaled > threshold, x, _log_one_plus_exp(scaled) / beta)


softplus = curve(
    "softplus",
    _softplus,
    lambda g, y, x, beta, threshold: where(x * beta > threshold, g, g * sigmoid(x * beta)),
    reads="x",
)
log_sigmoid = curve(
    "log_sigmoid", lambda x: -_log_one_plus_exp(-x), lambda g, y, x: g * sigmoid(-x), reads="x"
)


class SelfGated(NamedTuple):
    """The records of x · share(x), where the share rises from 0 to 1."""

    plain: Op  # for Scalars
    fused: Op  # for Tensors: it finds the slope while the share is at hand, and keeps it


def _self_gated(name: str, share_and_rise: Callable[[Any], tuple[Any, Any]]) -> SelfGated:
    """`share_and_rise` gives the share and its derivative."""

    def value_and_slope(x: Any) -> tuple[Any, Any]:
        share, rise = share_and_rise(x)
        return x * share, share + x * rise

    def in_blocks(x: Any) -> tuple[Any, Any]:
        if type(x) is np.ndarray and x.dtype == np.float16:  # too narrow for the steps between
            value, slope = in_blocks(x.astype(np.float32))
            return value.astype(x.dtype), slope.astype(x.dtype)
        if type(x) is not np.ndarray or x.size <= BLOCK:
            return value_and_slope(x)
        flat = x.reshape(-1)
        value, slope = np.empty_like(flat), np.empty_like(flat)
        for start in range(0, flat.size, BLOCK):
            block = slice(start, start + BLOCK)
            share, rise = share_and_rise(flat[block])
            np.multiply(flat[block], share, out=value[block])
            rise *= flat[block]
            np.add(share, rise, out=slope[block])
        return value.reshape(x.shape), slope.reshape(x.shape)

    plain = curve(
        name, lambda x: value_and_slope(x)[0], lambda g, y, x: g * value_and_slope(x)[1], reads="x"
    )
    fused = JointOp(
        name,
        in_blocks,
        lambda g, y, x, needed, kept: [g * kept],
        keeps=True,
        reads="",
        dtypes="float",
        formula=f"g * {name}_prime(x)",
    )
    return SelfGated(plain, fused)


def _logistic(x: Any) -> tuple[Any, Any]:
    share = sigmoid(x)
    return share, share * (1 - share)


def _nearly_normal(x: Any) -> tuple[Any, Any]:
    # (1 + tanh(u)) / 2 is sigmoid(2u), and exp is cheaper than tanh.
    linear = 2 * math.sqrt(2 / math.pi)
    cubic = 0.044715 * linear
    squared = x * x
    share, rise = _logistic(x * (linear + cubic * squared))
    return share, rise * (linear + 3 * cubic * squared)


gelu = _self_gated("gelu", normal)
tanh_gelu = _self_gated("gelu", _nearly_normal)
silu = _self_gated("silu", _logistic)
