"""PyTorch's faces on the engine."""

from tinygrad_bp.autograd.function import Function
from tinygrad_bp.value.gradients import backward, grad

__all__ = ["Function", "backward", "grad"]
