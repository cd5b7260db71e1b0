"""Layers that change a tensor's shape, or nothing at all."""

from collections.abc import Sequence
from typing import Any

from tinygrad_bp.nn.failures import refuse_data
from tinygrad_bp.nn.module import Module
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import as_operand


class Identity(Module):
    """Stands in for a layer that is left out. It accepts any arguments, and uses none."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def forward(self, input: Any) -> Any:
        """The input itself."""
        return input


class Flatten(Module):
    """Merges a range of dimensions: by default, all but the batch."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        refuse_data(self, start_dim)
        self.start_dim = start_dim
        self.end_dim = end_dim

    def forward(self, input: Tensor) -> Tensor:
        """The input with dimensions `start_dim` to `end_dim`, both included, made into one."""
        input = Tensor._of(as_operand(input))
        if self.start_dim == 1 and input.ndim == 1:
            raise IndexError(
                f"Flatten keeps dimension 0 as the batch, but got shape {tuple(input.shape)}. "
                "One sample needs x.unsqueeze(0); a batch of single numbers needs x.unsqueeze(1)."
            )
        return input.flatten(self.start_dim, self.end_dim)

    def extra_repr(self) -> str:
        """The range of dimensions."""
        return self._settings("start_dim", "end_dim")


class Unflatten(Module):
    """Splits one dimension into several. One of their lengths may be -1."""

    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        if not isinstance(unflattened_size, tuple | list) or not unflattened_size:
            raise TypeError(
                f"Unflatten takes a tuple of lengths, as in Unflatten(1, (8, 7, 7)), but got "
                f"{unflattened_size!r}."
            )
        self.dim = dim
        self.unflattened_size = unflattened_size

    def forward(self, input: Tensor) -> Tensor:
        """The input with `unflattened_size` in the place of dimension `dim`."""
        return Tensor._of(as_operand(input)).unflatten(self.dim, self.unflattened_size)

    def extra_repr(self) -> str:
        """The dimension and its new lengths."""
        return self._settings("dim", "unflattened_size")


__all__ = ["Flatten", "Identity", "Unflatten"]
