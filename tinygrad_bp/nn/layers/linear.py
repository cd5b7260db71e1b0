"""Fully connected layers."""

from __future__ import annotations

import math
from typing import Any

from tinygrad_bp.nn import functional as F
from tinygrad_bp.nn import init
from tinygrad_bp.nn.failures import conversion
from tinygrad_bp.nn.module import Module
from tinygrad_bp.nn.parameter import Parameter
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.creation import empty


class Affine(Module):
    """A weight with a row or a filter for each output, and perhaps a bias."""

    bias: Parameter | None

    def _add_weights(
        self, shape: tuple[int, ...], outputs: int, bias: bool, **options: Any
    ) -> None:
        self.weight = Parameter(empty(shape, **options))
        self.register_parameter("bias", Parameter(empty(outputs, **options)) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weight and then the bias uniformly within ±1/√(the size of a row or filter)."""
        # With this slope He's bound is that one, and rounds to PyTorch's last digit.
        init.kaiming_uniform_(self.weight, a=math.sqrt(5))
        if self.bias is not None:
            fan_in = math.prod(self.weight.shape[1:])
            bound = 1 / math.sqrt(fan_in) if fan_in else 0
            init.uniform_(self.bias, -bound, bound)


class Linear(Affine):
    """`input @ weight.T + bias`, with a weight of shape (out_features, in_features)."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if bias not in (True, False, None):
            raise TypeError(
                f"Linear's third argument is bias, True or False, but it got {bias!r}. Give each "
                "layer and activation a module of its own: Sequential(Linear(2, 5), ReLU(), ...)."
            )
        self.in_features = in_features
        self.out_features = out_features
        shape = (out_features, in_features)
        self._add_weights(shape, out_features, bias, device=device, dtype=dtype)

    def forward(self, input: Tensor) -> Tensor:
        """Map (..., in_features) to (..., out_features)."""
        try:
            return F.linear(input, self.weight, self.bias)
        except Exception:
            # Looking for the cause only after a failure keeps the good path free.
            if (problem := self._problem_with(input)) is None:
                raise
        raise RuntimeError(f"{self} got {problem}")

    def extra_repr(self) -> str:
        """The sizes, and whether there is a bias."""
        return f"{self._settings('in_features', 'out_features')}, bias={self.bias is not None}"

    def _problem_with(self, input: object) -> str | None:
        if isinstance(input, int | float):
            return "one number. Give it a row of features: tensor([x])."
        if not hasattr(input, "shape"):
            return None  # the op's own error says what to make of it
        shape, weight_shape = tuple(input.shape), tuple(self.weight.shape)
        if shape[-1:] != weight_shape[-1:]:
            return (
                f"an input of shape {shape}, but its weight of shape {weight_shape} "
                f"needs a last dimension of {weight_shape[-1]}. {self._shape_fix(shape)}"
            )
        if isinstance(input, Tensor) and input.dtype != self.weight.dtype:
            to_ours = conversion(self.weight)
            fix = f"Convert the input with x{to_ours} (a NumPy array with tensor(x){to_ours})"
            if input.is_floating_point():
                fix += f", or the model with model{conversion(input)}"
            return (
                f"an input of dtype {input.dtype} and shape {shape}, but its weight of "
                f"shape {weight_shape} is {self.weight.dtype}. {fix}."
            )
        return None

    def _shape_fix(self, shape: tuple[int, ...]) -> str:
        width = self.weight.shape[-1]
        if width == 1 and len(shape) < 2:
            return "Give each sample a row: x.reshape(-1, 1)."
        if len(shape) > 2 and math.prod(shape[1:]) == width:
            return "Flatten each sample: x.flatten(1), or nn.Flatten() before this layer."
        if len(shape) == 4:
            return (
                "If these are images, flatten each with x.flatten(1), and build the layer as "
                f"Linear({math.prod(shape[1:])}, {self.out_features})."
            )
        resize = f"Build the layer as Linear({shape[-1] if shape else 1}, {self.out_features})"
        if len(shape) == 2 and shape[0] == width:
            return f"{resize} or, if the samples are in columns, pass x.T."
        if len(shape) > 1 and math.prod(shape) == width:
            return f"{resize} or, if this is all one sample, pass x.reshape(1, -1)."
        return f"{resize}, or give each sample {width} features."


__all__ = ["Linear"]
