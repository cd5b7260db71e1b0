"""An activation made from a user's function and its hand-written derivative."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_bp.engine import Op
from tinygrad_bp.nn.module import Module
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import apply

Elementwise = Callable[[Any], Any]


class Activation(Module):
    """An elementwise activation whose backward pass uses your derivative, right or wrong.

        softplus = Activation(lambda z: np.log1p(np.exp(z)), lambda z: 1 / (1 + np.exp(-z)))

    Both are functions of the pre-activation z (not of the output), and get it as a NumPy array of
    their own. For `create_graph=True` the derivative gets a Tensor instead, and is differentiated.
    """

    def __init__(self, function: Elementwise, derivative: Elementwise) -> None:
        if not (callable(function) and callable(derivative)):
            raise TypeError(
                f"Activation takes two functions of z, but got {type(function).__name__} and "
                f"{type(derivative).__name__}. Write Activation(np.sin, np.cos), for example."
            )
        self.function = function
        self.derivative = derivative

    def forward(self, input: Any) -> Any:
        """Apply the function to each element of a Tensor, or to a Scalar."""
        # A record per call keeps the module picklable, and each graph true to the pair it ran with.
        return apply(_record(self.function, self.derivative), input)

    def extra_repr(self) -> str:
        """The names of the two functions."""
        return f"function={_name(self.function)}, derivative={_name(self.derivative)}"


def _record(function: Elementwise, derivative: Elementwise) -> Op:
    name = _name(function)
    return Op(
        name if name.isidentifier() else "activation",
        lambda z: _evaluate(function, z, "function"),
        lambda g, y, z: g * _slope(derivative, z),
        reads="z",
        elementwise=True,
        dtypes="float",
    )


def _slope(derivative: Elementwise, z: Any) -> Any:
    if not isinstance(z, Tensor):
        return _evaluate(derivative, z, "derivative")
    try:
        slope = derivative(z.clone())
    except (AttributeError, TypeError, RuntimeError) as error:
        raise RuntimeError(
            f"Activation: create_graph=True differentiates the derivative {_name(derivative)}, "
            "which failed on a Tensor. Write it with operators and NumPy functions only, as in "
            "np.where(z > 0, 1.0, 0.0), without array methods such as astype or copy."
        ) from error
    if isinstance(slope, Tensor):
        _check_shape(tuple(slope.shape), tuple(z.shape), derivative, "derivative")
        return slope.to(z.dtype)
    return float(slope) if np.ndim(slope) == 0 else np.asarray(slope, z.detach().numpy().dtype)


def _evaluate(function: Elementwise, z: Any, role: str) -> Any:
    """`function(z)` as a new value of z's type, shape and dtype, whatever the function does."""
    # A number becomes an array of one, because array code such as `out[z < 0] = 0` needs an axis.
    own = np.atleast_1d(z).copy(order="K")
    shape, dtype = own.shape, own.dtype
    returned = function(own)
    result = returned if isinstance(returned, np.ndarray) else np.asarray(returned)
    if result.dtype.kind not in "biuf":
        got = "None; is `return` missing?" if returned is None else f"dtype {result.dtype}."
        raise TypeError(
            f"Activation: the {role} {_name(function)} must return real numbers, but returned {got}"
        )
    _check_shape(result.shape, shape, function, role)
    fresh = np.broadcast_to(result, shape).astype(dtype, order="C").reshape(np.shape(z))
    return float(fresh) if type(z) is float else fresh


def _check_shape(
    got: tuple[int, ...], wanted: tuple[int, ...], function: Elementwise, role: str
) -> None:
    if got not in (wanted, ()):
        raise ValueError(
            f"Activation: the {role} {_name(function)} turned shape {wanted} into {got}. It must "
            "work on each element alone; for anything else, subclass autograd.Function."
        )


def _name(function: Elementwise) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


__all__ = ["Activation"]
