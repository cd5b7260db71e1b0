"""Activation functions."""

import warnings
from typing import Any

from tinygrad_bp.engine import Op, mode
from tinygrad_bp.ops import activations
from tinygrad_bp.ops import elementwise as ops
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import V, apply
from tinygrad_bp.value.mutation import update


def sigmoid(input: V) -> V:
    """1 / (1 + exp(-input))."""
    return apply(ops.sigmoid, input)


def tanh(input: V) -> V:
    """The hyperbolic tangent."""
    return apply(ops.tanh, input)


def relu(input: V, inplace: bool = False) -> V:
    """max(input, 0)."""
    return _activate(ops.relu, input, inplace)


def leaky_relu(input: V, negative_slope: float = 0.01, inplace: bool = False) -> V:
    """input where it is positive, and negative_slope · input elsewhere."""
    return _activate(activations.leaky_relu, input, inplace, slope=float(negative_slope))


def elu(input: V, alpha: float = 1.0, inplace: bool = False) -> V:
    """input where it is positive, and alpha · (exp(input) − 1) elsewhere."""
    return _activate(activations.elu, input, inplace, alpha=float(alpha))


def hardtanh(input: V, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> V:
    """input, brought within the limits. On a limit the gradient is zero."""
    if min_val > max_val:
        raise ValueError(f"hardtanh needs min_val ≤ max_val, but got {min_val} and {max_val}")
    number = float if not isinstance(input, Tensor) or input.is_floating_point() else int
    return _activate(
        activations.hardtanh, input, inplace, low=number(min_val), high=number(max_val)
    )


def relu6(input: V, inplace: bool = False) -> V:
    """input, brought within 0 and 6."""
    return hardtanh(input, 0, 6, inplace)


def gelu(input: V, approximate: str = "none") -> V:
    """input · Φ(input), where Φ is the normal distribution function, or with "tanh" is near it."""
    if approximate not in ("none", "tanh"):
        raise RuntimeError(f'gelu takes approximate="none" or "tanh", not {approximate!r}')
    records = activations.gelu if approximate == "none" else activations.tanh_gelu
    return apply(_record_for(input, records), input)


def silu(input: V, inplace: bool = False) -> V:
    """input · sigmoid(input), also called swish."""
    return _activate(_record_for(input, activations.silu), input, inplace)


def softplus(input: V, beta: float = 1.0, threshold: float = 20.0) -> V:
    """log(1 + exp(beta · input)) / beta; input itself once beta · input passes the threshold."""
    return apply(activations.softplus, input, beta=float(beta), threshold=float(threshold))


def logsigmoid(input: V) -> V:
    """The logarithm of `sigmoid`, found without overflow."""
    return apply(activations.log_sigmoid, input)


def softsign(input: V) -> V:
    """input / (1 + |input|)."""
    return input / (abs(input) + 1)


def step(input: V) -> V:
    """The hard limit: 1 from 0 upwards and 0 below. Its gradient is zero everywhere."""
    return apply(ops.step, input)


def softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None
) -> Tensor:
    """exp(input), scaled to sum to 1 along `dim`."""
    input = Tensor._of(input)
    return input.softmax(_implicit_dim(input, _stacklevel) if dim is None else dim, dtype)


def log_softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None
) -> Tensor:
    """The logarithm of `softmax`, found without overflow."""
    input = Tensor._of(input)
    return input.log_softmax(_implicit_dim(input, _stacklevel) if dim is None else dim, dtype)


def _implicit_dim(input: Tensor, stacklevel: int) -> int:
    """The dimension that programs from before `dim=` count on."""
    dim = 0 if input.ndim in (0, 1, 3) else 1
    message = f"softmax was given no dim, and takes dim={dim}. Write the one that you mean."
    warnings.warn(message, stacklevel=stacklevel)
    return dim


def _record_for(input: Any, records: activations.SelfGated) -> Op:
    wants_slope = isinstance(input, Tensor) and mode.recording and input.requires_grad
    return records.fused if wants_slope else records.plain


def _activate(op: Op, input: V, inplace: bool, **options: float) -> V:
    if inplace and isinstance(input, Tensor):
        update(input, op, **options)
        return input
    return apply(op, input, **options)


__all__ = [
    "elu",
    "gelu",
    "hardtanh",
    "leaky_relu",
    "log_softmax",
    "logsigmoid",
    "relu",
    "relu6",
    "sigmoid",
    "silu",
    "softmax",
    "softplus",
    "softsign",
    "step",
    "tanh",
]
