"""Element types, under PyTorch's names, and PyTorch's rules for mixing them."""

from __future__ import annotations

import builtins
from collections.abc import Iterable
from typing import Any

import numpy as np

from tinygrad_bp.value.missing import refuse_pytorch

__all__ = [
    "dtype",
    "float16",
    "float32",
    "float64",
    "uint8",
    "int8",
    "int16",
    "int32",
    "int64",
    "bool",
    "get_default_dtype",
    "set_default_dtype",
]

_BY_NUMPY_DTYPE: dict[np.dtype[Any], dtype] = {}


class dtype:
    """The type of a tensor's entries. NumPy takes it wherever it takes a dtype of its own."""

    def __init__(self, name: str) -> None:
        self.dtype = np.dtype(name)
        self.is_floating_point = self.dtype.kind == "f"
        self.itemsize = self.dtype.itemsize
        _BY_NUMPY_DTYPE[self.dtype] = self

    def type(self, number: Any) -> Any:
        """np.mean of a list of Scalars passes its result through this, and must keep its graph."""
        return number if hasattr(number, "__apply_op__") else self.dtype.type(number)

    def __repr__(self) -> str:
        return f"torch.{self.dtype}"  # as a tutorial's printed output has it

    def __reduce__(self) -> str:
        return self.dtype.name  # a copy is the constant of that name below


float16 = dtype("float16")
float32 = dtype("float32")
float64 = dtype("float64")
uint8 = dtype("uint8")
int8 = dtype("int8")
int16 = dtype("int16")
int32 = dtype("int32")
int64 = dtype("int64")
bool = dtype("bool")

_default = float32


def get_default_dtype() -> dtype:
    """The dtype that Python floats and new layers get."""
    return _default


def set_default_dtype(d: dtype) -> None:
    """Choose the dtype that Python floats and new layers get."""
    global _default
    if not dtype_of(d).is_floating_point:
        raise TypeError(f"the default dtype must be a floating-point one, not {d}")
    _default = dtype_of(d)


def dtype_of(kind: Any) -> dtype:
    """Our dtype for one of NumPy's, for Python's float, int or bool, or for one of ours."""
    found = _BY_NUMPY_DTYPE.get(kind)
    if found is None:
        refuse_pytorch(kind)
        found = _BY_NUMPY_DTYPE.get(np.dtype(kind))
    if found is None:
        raise TypeError(
            f"a tensor cannot hold {np.dtype(kind)} entries. Convert the data to numbers first, "
            "as with .astype(np.float32)."
        )
    return found


def numpy_dtype(kind: Any, fallback: Any = None) -> np.dtype[Any]:
    """NumPy's dtype for a `dtype=` argument. None means `fallback`, or else the default."""
    if kind is None:
        kind = _default if fallback is None else fallback
    return dtype_of(kind).dtype


def dtype_of_number(number: float) -> np.dtype[Any]:
    """What a Python number becomes when nothing else decides."""
    if isinstance(number, builtins.bool):
        return bool.dtype
    return int64.dtype if isinstance(number, int) else _default.dtype


def common_dtype(operands: Iterable[Any]) -> np.dtype[Any]:
    """The dtype that arrays and Python numbers are computed in.

    The highest kind wins: float over integer over bool. Within it, the width is that of the
    arrays with dimensions; failing those, of the 0-d arrays; failing those, of the numbers.
    """
    ranked = []
    for operand in operands:
        if isinstance(operand, int | float):
            kind, say = dtype_of_number(operand), 0
        else:
            kind, say = operand.dtype, 2 if operand.ndim else 1
        ranked.append(((_KIND_RANKS[kind.kind], say), kind))
    best = max(rank for rank, _ in ranked)
    return np.result_type(*[kind for rank, kind in ranked if rank == best])


_KIND_RANKS = {"b": 0, "u": 1, "i": 1, "f": 2}
