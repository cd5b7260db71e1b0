"""The fully connected layer."""

from tinygrad_bp.ops import products
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import apply


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input @ weight.T + bias."""
    if isinstance(input, list | tuple):
        input = Tensor._of(input).to(weight.dtype)
    return apply(products.linear, input, weight, bias)
