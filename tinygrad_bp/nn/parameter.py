"""The tensors that a module trains."""

from __future__ import annotations

from typing import Self

from tinygrad_bp.value import Tensor
from tinygrad_bp.value.creation import empty
from tinygrad_bp.value.missing import refuse_pytorch

# Grows with each new Parameter. While it stands still, no list can have gained a new layer.
made = 0


class Parameter(Tensor):
    """A tensor that `Module.parameters()` reports. It shares `data`'s memory, but not its graph."""

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        """A leaf on the memory of `data`."""
        global made
        made += 1
        if data is None:
            data = empty(0)
        if not isinstance(data, Tensor):
            refuse_pytorch(data)
            raise TypeError(
                f"Parameter takes a Tensor, but got {type(data).__name__}. "
                "Write Parameter(tensor(data)); a scalar Value needs no wrapping."
            )
        return data._alias(cls).requires_grad_(requires_grad)

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"
