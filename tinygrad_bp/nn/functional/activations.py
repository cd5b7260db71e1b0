"""Activation functions."""

from typing import Any

from tinygrad_bp.ops import elementwise as ops
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import V, apply


def sigmoid(input: V) -> V:
    """1 / (1 + exp(-input))."""
    return apply(ops.sigmoid, input)


def tanh(input: V) -> V:
    """The hyperbolic tangent."""
    return apply(ops.tanh, input)


def relu(input: V, inplace: bool = False) -> V:
    """max(input, 0)."""
    if inplace and isinstance(input, Tensor):
        input.relu_()
        return input
    return apply(ops.relu, input)


def step(input: V) -> V:
    """The hard limit: 1 from 0 upwards and 0 below. Its gradient is zero everywhere."""
    return apply(ops.step, input)


def softmax(input: Tensor, dim: int, dtype: Any = None) -> Tensor:
    """exp(input), scaled to sum to 1 along `dim`."""
    return Tensor._of(input).softmax(dim, dtype)


def log_softmax(input: Tensor, dim: int, dtype: Any = None) -> Tensor:
    """The logarithm of `softmax`, found without overflow."""
    return Tensor._of(input).log_softmax(dim, dtype)


__all__ = ["log_softmax", "relu", "sigmoid", "softmax", "step", "tanh"]
