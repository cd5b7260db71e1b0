"""Activation functions as modules. Each works on Tensors and on Scalars."""

from __future__ import annotations

from typing import Any

from tinygrad_bp.nn import functional as F
from tinygrad_bp.nn.module import Module


class Sigmoid(Module):
    """The logistic function 1 / (1 + e⁻ᶻ)."""

    def forward(self, input: Any) -> Any:
        """Squash each element into (0, 1)."""
        return F.sigmoid(input)


class Tanh(Module):
    """The hyperbolic tangent."""

    def forward(self, input: Any) -> Any:
        """Squash each element into (−1, 1)."""
        return F.tanh(input)


class ReLU(Module):
    """The rectifier max(z, 0). With `inplace=True` it overwrites its input."""

    def __init__(self, inplace: bool = False) -> None:
        self.inplace = inplace

    def forward(self, input: Any) -> Any:
        """Set each negative element to 0."""
        return F.relu(input, self.inplace)

    def extra_repr(self) -> str:
        """`inplace`, if it is set."""
        return self._settings(inplace=False)


class Step(Module):
    """The hard limit. Its gradient is zero, so no layer before it can learn."""

    def forward(self, input: Any) -> Any:
        """Turn each element into 0 or 1."""
        return F.step(input)


__all__ = ["ReLU", "Sigmoid", "Step", "Tanh"]
