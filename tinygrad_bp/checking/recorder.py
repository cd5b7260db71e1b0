"""A stand-in for an ndarray that records what NumPy code does with it.

A Tensor will not do: `x.var(0)`, `x.size` and `x.max(axis=1)` mean something else there.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tinygrad_bp.ops import indexing
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import apply, wrap
from tinygrad_bp.value.numpy_functions import FUNCTIONS, INSPECTORS, REDUCTIONS, UFUNCS


def _variance(a: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    squares = np.sum((a - np.mean(a, axis, keepdims=True)) ** 2, axis, keepdims=keepdims)
    return squares / (a.size // squares.size - ddof)


def _norm(x: Any, *, axis: Any = None, keepdims: bool = False) -> Any:
    return np.sqrt(np.sum(x * x, axis, keepdims=keepdims))


def _logaddexp(a: Any, b: Any) -> Any:
    top = np.maximum(_numbers(a), _numbers(b))
    return top + np.log(np.exp(a - top) + np.exp(b - top))


# Functions that have no op of their own, in terms of those that have.
_COMPOSED: dict[Any, Callable[..., Any]] = {
    np.positive: lambda x: x * 1,
    np.reciprocal: lambda x: 1 / x,
    np.log2: lambda x: np.log(x) / np.log(2),
    np.log10: lambda x: np.log(x) / np.log(10),
    np.log1p: lambda x: np.log(1 + x),
    np.expm1: lambda x: np.exp(x) - 1,
    np.tan: lambda x: np.sin(x) / np.cos(x),
    np.sinh: lambda x: (np.exp(x) - np.exp(-x)) / 2,
    np.cosh: lambda x: (np.exp(x) + np.exp(-x)) / 2,
    np.logaddexp: _logaddexp,
    np.var: _variance,
    np.std: lambda *args, **options: np.sqrt(_variance(*args, **options)),
    np.linalg.norm: _norm,
    np.zeros_like: lambda a: Recorded(wrap(np.zeros(a.shape))),
    np.ones_like: lambda a: Recorded(wrap(np.ones(a.shape))),
}


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *args, **options: function(self, *args, **options)


class Recorded(NDArrayOperatorsMixin):
    """An array with NumPy's meanings, whose `tensor` holds its place in the graph."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        (target,) = options.pop("out", (None,))
        if target is not None:
            result = getattr(ufunc, method)(*inputs, **options)
            if not isinstance(target, Recorded) or target.ndim == 0:
                return result  # `total += x` binds the name to it
            target.tensor = result.tensor
            return target
        if method == "reduce" and ufunc in REDUCTIONS:
            return Recorded(REDUCTIONS[ufunc](*_tensors(inputs), **{"axis": 0, **options}))
        if method == "__call__" and not options:
            if ufunc in _COMPOSED:
                return _COMPOSED[ufunc](*inputs)
            if ufunc in UFUNCS:
                operands = [np.array(x) if isinstance(x, list | tuple) else x for x in inputs]
                return Recorded(apply(UFUNCS[ufunc], *_tensors(operands)))
            result = ufunc(*_numbers(inputs))
            if result.dtype.kind in "biu":  # a comparison has no gradient to lose
                return result
        raise TypeError(f"np.{ufunc.__name__} has no derivative rule here")

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function in _COMPOSED:
            return _COMPOSED[function](*args, **options)
        if function in INSPECTORS:
            return function(*_numbers(args), **options)
        if function not in FUNCTIONS:
            raise TypeError(f"np.{function.__name__} has no derivative rule here")
        return Recorded(FUNCTIONS[function](*_tensors(args), **options))

    def __getitem__(self, index: Any) -> Recorded:
        return Recorded(apply(indexing.select, self.tensor, index=_as_index(index)))

    def __setitem__(self, index: Any, values: Any) -> None:
        self.tensor = apply(indexing.assign, self.tensor, _tensors(values), index=_as_index(index))

    def __len__(self) -> int:
        return len(self.tensor._array)

    def __iter__(self) -> Iterator[Recorded]:
        return (self[position] for position in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.tensor._array)

    def __format__(self, spec: str) -> str:
        return format(self.tensor._array, spec)

    def __float__(self) -> NoReturn:
        raise TypeError("it makes a plain float, as float(x), math.exp(x) and array[i] = x do")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise TypeError("it makes a plain array, as np.array(x) and np.asarray(x) do")

    shape = property(operator.attrgetter("tensor._array.shape"))
    ndim = property(operator.attrgetter("tensor._array.ndim"))
    size = property(operator.attrgetter("tensor._array.size"))
    dtype = property(operator.attrgetter("tensor._array.dtype"))
    T = property(np.transpose)

    def reshape(self, *shape: Any) -> Any:
        """As ndarray.reshape: a shape, or its lengths one by one."""
        return Recorded(self.tensor.reshape(*shape))

    def transpose(self, *axes: Any) -> Any:
        """As ndarray.transpose: no axes, a tuple of them, or one by one."""
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def astype(self, dtype: Any) -> Any:
        """As ndarray.astype. Integers and bools leave the graph."""
        if np.dtype(dtype).kind != "f":
            return self.tensor._array.astype(dtype)
        return Recorded(self.tensor.to(np.dtype(dtype), copy=True))

    argmax = _method(np.argmax)
    argmin = _method(np.argmin)
    clip = _method(np.clip)
    copy = _method(np.copy)
    dot = _method(np.dot)
    flatten = ravel = _method(np.ravel)
    max = _method(np.max)
    mean = _method(np.mean)
    min = _method(np.min)
    squeeze = _method(np.squeeze)
    std = _method(np.std)
    sum = _method(np.sum)
    swapaxes = _method(np.swapaxes)
    var = _method(np.var)


def _tensors(nest: Any) -> Any:
    if type(nest) in (list, tuple):
        return type(nest)(map(_tensors, nest))
    return nest.tensor if isinstance(nest, Recorded) else nest


def _numbers(nest: Any) -> Any:
    if type(nest) in (list, tuple):
        return type(nest)(map(_numbers, nest))
    return nest.tensor._array if isinstance(nest, Recorded) else nest


def _as_index(index: Any) -> indexing.Index:
    parts = index if isinstance(index, tuple) else (index,)
    return tuple(
        np.array(x) if isinstance(x, list | tuple | range | np.ndarray) else x for x in parts
    )
