"""Value: what Scalars and Tensors have in common."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np

import tinygrad_bp.value as kinds
from tinygrad_bp.engine import Node
from tinygrad_bp.ops import arithmetic as ops
from tinygrad_bp.value import numpy_dispatch
from tinygrad_bp.value.apply import apply
from tinygrad_bp.value.creation import tensor
from tinygrad_bp.value.functions import arithmetic, elementwise
from tinygrad_bp.value.missing import mixed_with_pytorch


class Value(arithmetic.Methods, elementwise.Methods):
    """A number or an array that remembers how it was computed.

    Value(2.0) is a Scalar, whose .data and .grad are Python floats, as in micrograd.
    Value([[1.0, 2.0]]) and Value(ndarray) are Tensors, as in PyTorch: float64, unless the array
    is float32. Both need a gradient, and `label` names them in drawings.
    """

    __slots__ = ()

    if TYPE_CHECKING:
        data: Any
        grad: Any
        label: str
        requires_grad: bool
        _node: Node | None
        backward: Callable[..., None]
        clear_grad: Callable[..., None]
        item: Callable[..., Any]

        @property
        def is_leaf(self) -> bool: ...

        @property
        def shape(self) -> tuple[int, ...]: ...

    def __new__(cls, data: Any, *, label: str = "") -> Any:
        if isinstance(data, Value) and data.requires_grad and not data.is_leaf:
            raise TypeError(
                "Value(x) of a computed x would cut the graph. Use x itself, or x.detach()."
            )
        if isinstance(data, kinds.Scalar):
            data = data.data
        if isinstance(data, float | int | numbers.Real):
            return kinds.Scalar(data, label=label)
        single = getattr(data, "dtype", None) is not None and np.dtype(data.dtype) == np.float32
        value = tensor(data, dtype=np.float32 if single else np.float64, requires_grad=True)
        value.label = label
        return value

    def __add__(self, other: Any) -> Self:
        return apply(ops.add, self, other)

    def __radd__(self, other: Any) -> Any:
        return apply(ops.add, other, self)

    def __sub__(self, other: Any) -> Self:
        return apply(ops.sub, self, other)

    def __rsub__(self, other: Any) -> Any:
        return apply(ops.sub, other, self)

    def __mul__(self, other: Any) -> Self:
        return apply(ops.mul, self, other)

    def __rmul__(self, other: Any) -> Any:
        return apply(ops.mul, other, self)

    def __truediv__(self, other: Any) -> Self:
        return apply(ops.div, self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return apply(ops.div, other, self)

    def __pow__(self, other: Any) -> Self:
        return apply(ops.pow, self, other)

    def __rpow__(self, other: Any) -> Any:
        return apply(ops.pow, other, self)

    def __neg__(self) -> Self:
        return apply(ops.neg, self)

    def __pos__(self) -> Self:
        return self

    def __lt__(self, other: Any) -> Any:
        return apply(ops.lt, self, other)

    def __le__(self, other: Any) -> Any:
        return apply(ops.le, self, other)

    def __gt__(self, other: Any) -> Any:
        return apply(ops.gt, self, other)

    def __ge__(self, other: Any) -> Any:
        return apply(ops.ge, self, other)

    def __eq__(self, other: object) -> Any:
        return apply(ops.eq, self, other) if _is_numeric(other) else NotImplemented

    def __ne__(self, other: object) -> Any:
        return apply(ops.ne, self, other) if _is_numeric(other) else NotImplemented

    @classmethod
    def __torch_function__(cls, function: Any, *args: Any, **kwargs: Any) -> NoReturn:
        raise mixed_with_pytorch(f"PyTorch's {function.__name__}")

    __hash__ = object.__hash__  # by identity, so that Values can be kept in sets
    __abs__ = elementwise.abs
    __apply_op__ = staticmethod(apply)
    __array_ufunc__ = numpy_dispatch.array_ufunc
    __array_function__ = numpy_dispatch.array_function


def _is_numeric(thing: object) -> bool:
    return isinstance(thing, Value | int | float) or hasattr(thing, "__array__")
