"""Fully connected layers."""

from __future__ import annotations

import math
from typing import Any

from tinygrad_bp.nn import functional as F
from tinygrad_bp.nn import init
from tinygrad_bp.nn.module import Module
from tinygrad_bp.nn.parameter import Parameter
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.creation import empty


class Linear(Module):
    """`input @ weight.T + bias`, with a weight of shape (out_features, in_features)."""

    bias: Parameter | None

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.in_features = in_features
        self.out_features = out_features
        self.weight = Parameter(empty(out_features, in_features, device=device, dtype=dtype))
        if bias:
            self.bias = Parameter(empty(out_features, device=device, dtype=dtype))
        else:
            self.register_parameter("bias", None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weight and then the bias uniformly within ±1/√in_features."""
        # With this slope He's bound is that one, and rounds to PyTorch's last digit.
        init.kaiming_uniform_(self.weight, a=math.sqrt(5))
        if self.bias is not None:
            fan_in = self.weight.shape[1]
            bound = 1 / math.sqrt(fan_in) if fan_in else 0
            init.uniform_(self.bias, -bound, bound)

    def forward(self, input: Tensor) -> Tensor:
        """Map (..., in_features) to (..., out_features)."""
        try:
            return F.linear(input, self.weight, self.bias)
        except Exception:
            # Looking for the cause only after a failure keeps the good path free.
            if (error := self._input_error(input)) is None:
                raise
        raise error

    def extra_repr(self) -> str:
        """The sizes, and whether there is a bias."""
        return f"{self._settings('in_features', 'out_features')}, bias={self.bias is not None}"

    def _input_error(self, input: object) -> Exception | None:
        if not isinstance(input, Tensor):
            return None  # the op's own error says what to make of it
        shape, weight_shape = tuple(input.shape), tuple(self.weight.shape)
        if shape[-1:] != weight_shape[-1:]:
            return RuntimeError(
                f"{self} got an input of shape {shape}, but its weight of shape {weight_shape} "
                f"needs a last dimension of {weight_shape[-1]}. {self._shape_fix(shape)}"
            )
        if input.dtype != self.weight.dtype:
            fix = f"Convert the input with x.to({self.weight.dtype})"
            if input.is_floating_point():
                fix += f", or the model with model.to({input.dtype})"
            return RuntimeError(
                f"{self} got an input of dtype {input.dtype} and shape {shape}, but its weight of "
                f"shape {weight_shape} is {self.weight.dtype}. {fix}."
            )
        return None

    def _shape_fix(self, shape: tuple[int, ...]) -> str:
        width = self.weight.shape[-1]
        if width == 1 and len(shape) < 2:
            return "Give each sample a row: x.reshape(-1, 1)."
        if len(shape) > 2 and math.prod(shape[1:]) == width:
            return "Flatten each sample: x.flatten(1)."
        resize = f"Build the layer as Linear({shape[-1] if shape else 1}, {self.out_features})"
        if len(shape) == 2 and shape[0] == width:
            return f"{resize} or, if the samples are in columns, pass x.T."
        return f"{resize}, or give each sample {width} features."


__all__ = ["Linear"]
