"""The fully connected layer."""

from typing import Any

from tinygrad_bp.ops import products
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import apply


def linear(input: Any, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input @ weight.T + bias."""
    if type(input) in (list, tuple):
        input = Tensor._of(input, weight.dtype).to(weight.dtype)
    output: Tensor = apply(products.linear, input, weight, bias)
    return output


__all__ = ["linear"]
