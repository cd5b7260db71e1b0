"""A stand-in for an ndarray that records what NumPy code does with it.

A Tensor will not do: `x.var(0)`, `x.size` and `x.max(axis=1)` mean something else there.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tinygrad_bp.checking.compositions import COMPOSED, SPECIAL
from tinygrad_bp.ops import indexing
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import apply, wrap
from tinygrad_bp.value.functions.einsum import einsum
from tinygrad_bp.value.numpy_functions import FUNCTIONS, INSPECTORS, REDUCTIONS, UFUNCS

_BLANKS = (np.zeros_like, np.ones_like, np.empty_like)  # which the code may go on to write into
# The methods of an array that do what NumPy's function of the same name does.
_METHODS = {
    *("argmax", "argmin", "argsort", "clip", "copy", "cumsum", "diagonal", "dot", "max", "mean"),
    *("min", "prod", "ravel", "repeat", "round", "squeeze", "std", "sum", "swapaxes", "take"),
    *("trace", "var"),
}
_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **FUNCTIONS,
    np.cumsum: lambda a, axis=None: a.flatten().cumsum(0) if axis is None else a.cumsum(axis),
    np.prod: lambda a, axis=None: a.prod() if axis is None else a.prod(axis),
    np.einsum: lambda equation, *operands, optimize=False: einsum(
        equation, *[x if isinstance(x, Tensor) else wrap(np.array(x, float)) for x in operands]
    ),
}


class Recorded(NDArrayOperatorsMixin):
    """An array with NumPy's meanings, whose `tensor` holds its place in the graph."""

    def __init__(self, tensor: Tensor, part_of: tuple[Recorded, Any] | None = None) -> None:
        self.tensor = tensor
        self._part_of = part_of  # the array and the index that this is a view of

    def _become(self, tensor: Tensor) -> None:
        self.tensor = tensor
        if self._part_of:  # as in z[i][j] = ...
            whole, index = self._part_of
            whole[index] = self

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        (target,) = options.pop("out", (None,))
        if target is not None:
            result = getattr(ufunc, method)(*inputs, **options)
            if not isinstance(target, Recorded) or target.ndim == 0:
                return result  # `total += x` binds the name to it
            target._become(gathered(result).tensor)
            return target
        if method == "reduce" and ufunc in REDUCTIONS:
            return Recorded(REDUCTIONS[ufunc](*_tensors(inputs), **{"axis": 0, **options}))
        if method == "__call__" and not options:
            operands = [_unlisted(x) for x in inputs]
            if composed := COMPOSED.get(ufunc) or SPECIAL.get(ufunc.__name__):
                return composed(*operands)
            if ufunc in UFUNCS:
                return Recorded(apply(UFUNCS[ufunc], *_tensors(operands)))
            result = ufunc(*_numbers(inputs))
            if result.dtype.kind in "biu" or not is_tracked(inputs):  # no gradient to lose
                return result
        raise TypeError(f"np.{ufunc.__name__} has no derivative rule here")

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function in _BLANKS:
            blank = function(*_numbers(args), **options)
            return Recorded(wrap(blank)) if blank.dtype.kind == "f" else blank
        if function in INSPECTORS or not is_tracked([args, list(options.values())]):
            return function(*_numbers(args), **{k: _numbers(v) for k, v in options.items()})
        if function in COMPOSED:
            return COMPOSED[function](*args, **options)
        if function not in _FUNCTIONS:
            name = f"{function.__module__}.{function.__name__}".replace("numpy", "np", 1)
            raise TypeError(f"{name} has no derivative rule here")
        if function in (np.concatenate, np.stack):
            args = ([gathered(part) for part in args[0]], *args[1:])
        return Recorded(_FUNCTIONS[function](*_tensors(args), **options))

    def __getitem__(self, index: Any) -> Recorded:
        part = apply(indexing.select, self.tensor, index=_as_index(index))
        is_view = part.ndim > 0 and np.may_share_memory(part._array, self.tensor._array)
        return Recorded(part, (self, index) if is_view else None)

    def __setitem__(self, index: Any, values: Any) -> None:
        values = _tensors(_unlisted(values))
        self._become(apply(indexing.assign, self.tensor, values, index=_as_index(index)))

    def __len__(self) -> int:
        return len(self.tensor._array)

    def __iter__(self) -> Iterator[Recorded]:
        return (self[position] for position in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.tensor._array)

    def __format__(self, spec: str) -> str:
        return format(self.tensor._array, spec)

    def __float__(self) -> float:
        if is_tracked(self):
            raise TypeError("it makes a plain float, as float(x), x.item() and math.exp(x) do")
        return float(self.tensor._array)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if is_tracked(self):
            raise TypeError("it makes a plain array, as np.array(x) and np.asarray(x) do")
        return np.array(self.tensor._array, dtype)

    item = __float__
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

    def flatten(self) -> Any:
        """As ndarray.flatten."""
        return np.ravel(self)

    def __getattr__(self, name: str) -> Any:
        if name not in _METHODS:
            raise AttributeError(f"an array's .{name} has no derivative rule here", name=name)
        return functools.partial(getattr(np, name), self)


def is_tracked(nest: Any) -> bool:
    """Whether this is, or holds, a recorded array that depends on the inputs."""
    if type(nest) in (list, tuple):
        return any(map(is_tracked, nest))
    return isinstance(nest, Recorded) and nest.tensor.requires_grad


def gathered(nest: Any) -> Any:
    """As np.array: one recorded array of numbers, arrays, recorded arrays or lists of them."""
    if isinstance(nest, Recorded):
        return nest
    return np.stack([gathered(x) for x in nest]) if is_tracked(nest) else _constant(nest)


def _constant(numbers: Any) -> Recorded:
    return Recorded(wrap(np.array(numbers, np.float64)))


def _unlisted(operand: Any) -> Any:
    if not isinstance(operand, list | tuple):
        return operand
    return gathered(operand) if is_tracked(operand) else np.array(operand)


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
