"""NumPy's own functions on Values: recorded if they can be, and never a graph cut in silence."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

import tinygrad_bp.value as kinds
from tinygrad_bp.engine import mode
from tinygrad_bp.value.apply import apply, wrap
from tinygrad_bp.value.numpy_functions import FUNCTIONS, INSPECTORS, REDUCTIONS, UFUNCS, unlisted


def array_ufunc(self: Any, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
    """np.exp(x), ndarray * x, np.add.reduce(x) and their kin."""
    if any(isinstance(x, np.ndarray) and x.dtype == object for x in inputs):
        # An array of Scalars: NumPy calls their operators one by one.
        if any(isinstance(x, kinds.Tensor) for x in inputs):
            raise TypeError(
                f"np.{ufunc.__name__} cannot combine a tensor with an array of objects. "
                "Make a tensor of the Values first, with stack([a, b])."
            )
        boxed = [np.array(x, object) if isinstance(x, kinds.Scalar) else x for x in inputs]
        return getattr(ufunc, method)(*boxed, **kwargs)

    plain_call = method == "__call__" and not kwargs
    if plain_call and ufunc in UFUNCS:
        return apply(UFUNCS[ufunc], *map(unlisted, inputs))
    tracked = _any_tracked([inputs, kwargs])
    if tracked and method == "reduce" and ufunc in REDUCTIONS:
        return _record(f"{ufunc.__name__}.reduce", REDUCTIONS[ufunc], inputs, {"axis": 0, **kwargs})
    if tracked and not plain_call:
        _refuse(f"{ufunc.__name__} with out=, a method or other options (as in ndarray += tensor)")
    if not plain_call:
        return _on_arrays(getattr(ufunc, method), inputs, kwargs)

    result = ufunc(*_unwrapped(inputs, lambda tensor: tensor._array))
    if tracked and np.asarray(result).dtype.kind not in "biu":  # a bool has no gradient to lose
        _refuse(ufunc.__name__)
    return wrap(result) if ufunc.nout == 1 and isinstance(self, kinds.Tensor) else result


def array_function(
    self: Any, function: Callable[..., Any], types: Any, args: Any, kwargs: dict[str, Any]
) -> Any:
    """np.sum(x), np.concatenate([x, y]) and their kin."""
    if function in INSPECTORS:
        args, kwargs = _unwrapped([args, kwargs], lambda tensor: tensor._array)
        return function(*args, **kwargs)
    if not _any_tracked([args, kwargs]):
        return _on_arrays(function, args, kwargs)
    if function not in FUNCTIONS:
        _refuse(function.__name__)
    return _record(function.__name__, FUNCTIONS[function], args, kwargs)


def _record(name: str, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    try:
        return function(*args, **kwargs)
    except TypeError:
        try:
            inspect.signature(function).bind(*args, **kwargs)
        except TypeError as mismatch:
            _refuse(f"{name} with these arguments ({mismatch})")
        raise


def _on_arrays(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    args, kwargs = _unwrapped([args, kwargs], lambda tensor: tensor.numpy())
    return function(*args, **kwargs)


def _values_in(nest: Any) -> Iterator[Any]:
    if isinstance(nest, kinds.Value):
        yield nest
    elif isinstance(nest, list | tuple | dict):
        for item in nest.values() if isinstance(nest, dict) else nest:
            yield from _values_in(item)


def _any_tracked(nest: Any) -> bool:
    return mode.recording and any(value.requires_grad for value in _values_in(nest))


def _unwrapped(nest: Any, array_of: Callable[[Any], Any]) -> Any:
    if isinstance(nest, kinds.Value):
        return nest.data if isinstance(nest, kinds.Scalar) else array_of(nest)
    if isinstance(nest, dict):
        return {key: _unwrapped(item, array_of) for key, item in nest.items()}
    if type(nest) in (list, tuple):
        return type(nest)(_unwrapped(item, array_of) for item in nest)
    return nest


def _refuse(name: str) -> NoReturn:
    raise TypeError(
        f"np.{name} cannot be recorded, and would cut this value from the graph. Write it with "
        "tensor operations, or call it on .detach() if you need no gradient."
    ) from None
