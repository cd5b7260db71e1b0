"""NumPy functions that have no op of their own, written in terms of those that have."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def _variance(a: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    squares = np.sum((a - np.mean(a, axis, keepdims=True)) ** 2, axis, keepdims=keepdims)
    return squares / (a.size // squares.size - ddof)


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    of_vectors = x.ndim == 1 or isinstance(axis, int)
    if ord in (None, "fro") or (of_vectors and ord == 2):
        return np.sqrt(np.sum(x * x, axis, keepdims=keepdims))
    if of_vectors and ord == 1:
        return np.sum(np.abs(x), axis, keepdims=keepdims)
    raise TypeError(f"np.linalg.norm with ord={ord} has no derivative rule here")


def _logaddexp(a: Any, b: Any) -> Any:
    top = np.where(a > b, a, b)  # which cancels, so its share of the gradient is zero
    return top + np.log(np.exp(a - top) + np.exp(b - top))


def _average(a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return np.mean(a, axis)
    if np.shape(weights) != np.shape(a):
        weights = np.expand_dims(weights, [i for i in range(a.ndim) if i != axis % a.ndim])
    return np.sum(a * weights, axis) / np.sum(weights, axis)


def _at_least(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda a: np.reshape(a, function(np.empty(np.shape(a))).shape)


_vector, _matrix = _at_least(np.atleast_1d), _at_least(np.atleast_2d)


def _hstack(parts: Any) -> Any:
    parts = [_vector(part) for part in parts]
    return np.concatenate(parts, min(1, parts[0].ndim - 1))


def _column_stack(parts: Any) -> Any:
    return np.concatenate([_matrix(x).T if np.ndim(x) < 2 else x for x in parts], 1)


def _append(arr: Any, values: Any, axis: Any = None) -> Any:
    parts = [arr, values] if axis is not None else [np.ravel(arr), np.ravel(values)]
    return np.concatenate(parts, axis or 0)


def _moving(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that only moves entries about: it is run on their positions, which are read."""

    def moved(a: Any, *args: Any, **options: Any) -> Any:
        positions = function(np.arange(a.size).reshape(a.shape), *args, **options)
        if isinstance(positions, list):
            return [np.ravel(a)[part] for part in positions]
        return np.ravel(a)[positions]

    return moved


def _insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    old = np.arange(np.size(arr)).reshape(np.shape(arr))
    new = old.size + np.arange(np.size(values)).reshape(np.shape(values))
    return _append(arr, values)[np.insert(old, obj, new, axis)]


def _pad(array: Any, pad_width: Any, mode: str = "constant", constant_values: Any = 0) -> Any:
    if mode != "constant":
        return _moving(np.pad)(array, pad_width, mode)
    positions = np.pad(np.arange(array.size).reshape(array.shape), pad_width, constant_values=-1)
    return _append(array, float(constant_values))[positions]


def _diag(v: Any, k: int = 0) -> Any:
    if v.ndim == 2:
        return _moving(np.diag)(v, k)
    return _append(0.0, v)[np.diag(np.arange(1, v.size + 1), k)]


def _sort(a: Any, axis: int | None = -1, kind: Any = None) -> Any:
    if axis is None:
        return _sort(np.ravel(a))
    return np.take_along_axis(a, np.argsort(a, axis, kind), axis)


def _median(a: Any, axis: int | None = None) -> Any:
    ordered, axis = _sort(a, axis), axis or 0
    count = ordered.shape[axis]
    return np.mean(np.take(ordered, [(count - 1) // 2, count // 2], axis), axis)


def _diff(a: Any, *, axis: int = -1) -> Any:
    return np.delete(a, 0, axis) - np.delete(a, -1, axis)


def _convolve(a: Any, v: Any, mode: str = "full") -> Any:
    a, v = (v, a) if len(v) > len(a) else (a, v)
    zeros = {"full": 2 * (len(v) - 1), "same": len(v) - 1, "valid": 0}[mode]
    padded = np.pad(a, (zeros - zeros // 2, zeros // 2))
    return sliding_window_view(padded, len(v)) @ np.flip(v)


def _correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    if len(v) > len(a):
        return np.flip(_correlate(v, a, mode))
    return _convolve(a, np.flip(v), mode)


_MOVERS = (
    *(np.tile, np.repeat, np.roll, np.flip, np.delete, np.take, np.take_along_axis),
    *(np.moveaxis, np.diagonal, np.split, np.array_split, np.hsplit, np.vsplit),
    sliding_window_view,
)

COMPOSED: dict[Any, Callable[..., Any]] = {
    np.positive: lambda x: x * 1,
    np.fabs: np.abs,
    np.float_power: np.power,
    np.logaddexp: _logaddexp,
    np.var: _variance,
    np.std: lambda *args, **options: np.sqrt(_variance(*args, **options)),
    np.average: _average,
    np.linalg.norm: _norm,
    np.inner: lambda a, b: np.dot(a, np.transpose(b)),
    np.trace: lambda a: np.sum(np.diagonal(a), -1),
    np.atleast_1d: _vector,
    np.atleast_2d: _matrix,
    np.hstack: _hstack,
    np.vstack: lambda parts: np.concatenate([_matrix(part) for part in parts]),
    np.column_stack: _column_stack,
    np.append: _append,
    np.insert: _insert,
    np.pad: _pad,
    np.diag: _diag,
    np.tril: lambda m, k=0: np.where(np.tril(np.ones(m.shape, bool), k), m, 0.0),
    np.triu: lambda m, k=0: np.where(np.triu(np.ones(m.shape, bool), k), m, 0.0),
    np.sort: _sort,
    np.median: _median,
    np.diff: _diff,
    np.convolve: _convolve,
    np.correlate: _correlate,
    **{function: _moving(function) for function in _MOVERS},
}

# SciPy's ufuncs, by name, so that SciPy need not be imported.
SPECIAL: dict[str, Callable[..., Any]] = {
    "expit": lambda x: 1 / (1 + np.exp(-x)),
    "log_expit": lambda x: -np.logaddexp(0, -x),
    "logit": lambda p: np.log(p / (1 - p)),
}
