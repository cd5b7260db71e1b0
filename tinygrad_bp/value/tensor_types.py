"""FloatTensor and its kin, which older PyTorch programs use to make, convert and test tensors."""

from __future__ import annotations

from typing import Any

import tinygrad_bp.value as kinds
from tinygrad_bp.value import creation, dtypes

__all__ = [
    "BoolTensor",
    "ByteTensor",
    "DoubleTensor",
    "FloatTensor",
    "IntTensor",
    "LongTensor",
    "set_default_tensor_type",
]

TENSOR_TYPES: dict[str, dtypes.dtype] = {
    "torch.FloatTensor": dtypes.float32,
    "torch.DoubleTensor": dtypes.float64,
    "torch.HalfTensor": dtypes.float16,
    "torch.LongTensor": dtypes.int64,
    "torch.IntTensor": dtypes.int32,
    "torch.ShortTensor": dtypes.int16,
    "torch.CharTensor": dtypes.int8,
    "torch.ByteTensor": dtypes.uint8,
    "torch.BoolTensor": dtypes.bool,
}


class TensorType(type):
    """Calling such a class makes a plain Tensor of its dtype, and isinstance asks for the dtype."""

    @property
    def dtype(cls) -> dtypes.dtype:
        """The dtype that it stands for."""
        return TENSOR_TYPES[f"torch.{cls.__name__}"]

    def __call__(cls, *args: Any, device: Any = None) -> Any:
        return creation.from_shape_or_data(args, cls.dtype, device)

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, kinds.Tensor) and instance.dtype is cls.dtype

    def __repr__(cls) -> str:
        return f"<class 'torch.{cls.__name__}'>"


class FloatTensor(metaclass=TensorType):
    """A float32 tensor from a shape, FloatTensor(2, 3), or from data, FloatTensor([2, 3])."""


class DoubleTensor(metaclass=TensorType):
    """A float64 tensor from a shape or from data."""


class LongTensor(metaclass=TensorType):
    """An int64 tensor from a shape or from data."""


class IntTensor(metaclass=TensorType):
    """An int32 tensor from a shape or from data."""


class ByteTensor(metaclass=TensorType):
    """A uint8 tensor from a shape or from data."""


class BoolTensor(metaclass=TensorType):
    """A bool tensor from a shape or from data."""


def dtype_named(kind: Any) -> Any:
    """The dtype meant by FloatTensor, by "torch.FloatTensor" or by a dtype itself."""
    if not isinstance(kind, str):
        return kind.dtype if isinstance(kind, TensorType) else kind
    if kind not in TENSOR_TYPES:
        raise ValueError(f"{kind!r} is not one of the CPU's tensor types: {list(TENSOR_TYPES)}")
    return TENSOR_TYPES[kind]


def set_default_tensor_type(t: Any) -> None:
    """The older form of `set_default_dtype`."""
    dtypes.set_default_dtype(dtype_named(t))
