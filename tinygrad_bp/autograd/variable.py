"""Variable, from the days when PyTorch's tensors had to be wrapped to get a gradient."""

from typing import Any

from tinygrad_bp.value import Tensor


class _AnyTensor(type):
    def __call__(cls, data: Tensor, requires_grad: bool = False, volatile: bool = False) -> Tensor:
        if not isinstance(data, Tensor):
            raise TypeError(f"Variable takes a tensor, not {type(data).__name__}; use tensor(...)")
        return data.detach().requires_grad_(requires_grad)

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, Tensor)


class Variable(metaclass=_AnyTensor):
    """Variable(x) is a new leaf Tensor on the memory of x, and every Tensor counts as one."""
