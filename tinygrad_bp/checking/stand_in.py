"""Stand-ins for the calls that NumPy does not pass to a recorded array.

`np.array([a, b])`, `z = np.zeros(3); z[i] = ...` and `X.dot(W)` would leave the graph. So for the
length of a recorded run, the user's code finds stand-ins in the place of numpy and of its data.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from tinygrad_bp.checking.recorder import Recorded, gathered, is_tracked
from tinygrad_bp.checking.tracing import attributes, is_users_module
from tinygrad_bp.value.apply import wrap

_CONVERTERS = ("array", "asarray", "asanyarray")
_BLANKS = ("zeros", "ones", "empty", "full", "zeros_like", "ones_like", "empty_like")
_TAKING_LISTS = ("sum", "mean", "max", "min", "exp", "log", "tanh", "square", "dot")


class _Data(np.ndarray):
    """A view of an array that differs only in letting its `dot` be recorded."""

    def dot(self, other: Any, /) -> Any:  # type: ignore[override]
        return np.dot(self, other)


def _converting(convert: Callable[..., Any]) -> Callable[..., Any]:
    def converted(thing: Any, dtype: Any = None, **options: Any) -> Any:
        if not is_tracked(thing):
            return convert(thing, dtype, **options).view(_Data)
        array = gathered(thing)
        array = array.reshape((1,) * (options.get("ndmin", 0) - array.ndim) + array.shape)
        return array if dtype is None else array.astype(dtype)

    return converted


def _writable(make: Callable[..., Any]) -> Callable[..., Any]:
    def made(*args: Any, **options: Any) -> Any:
        array = make(*args, **options)
        is_float = isinstance(array, np.ndarray) and array.dtype == np.float64
        return Recorded(wrap(array)) if is_float else array

    return made


def _taking_lists(function: Callable[..., Any]) -> Callable[..., Any]:
    def called(*args: Any, **options: Any) -> Any:
        return function(*[gathered(x) if is_tracked(x) else x for x in args], **options)

    return called


_REPLACED = {
    **{name: _converting(getattr(np, name)) for name in _CONVERTERS},
    **{name: _writable(getattr(np, name)) for name in _BLANKS},
    **{name: _taking_lists(getattr(np, name)) for name in _TAKING_LISTS},
}


class _NumPy:
    def __init__(self) -> None:
        self._thread = threading.get_ident()

    def __getattr__(self, name: str) -> Any:
        if name in _REPLACED and threading.get_ident() == self._thread:
            return _REPLACED[name]
        return getattr(np, name)


@contextmanager
def standing_in(f: Callable[..., Any]) -> Iterator[None]:
    """Put stand-ins wherever `f` can reach numpy or an array, and afterwards take them out."""
    with ExitStack() as undo:
        for holder, key, thing in list(_reachable(f)):
            if thing is np or type(thing) is np.ndarray:
                stand_in = _NumPy() if thing is np else thing.view(_Data)
                _put(holder, key, stand_in)
                undo.callback(_put, holder, key, thing)
        yield


def _put(holder: Any, key: Any, thing: Any) -> None:
    if isinstance(holder, CellType):
        holder.cell_contents = thing
    else:
        with suppress(IndexError):  # the code has emptied this list
            holder[key] = thing


def _reachable(f: Any) -> Iterator[tuple[Any, Any, Any]]:
    """Each variable, attribute or item that the user's code can read: (holder, key, its value)."""
    seen: dict[int, Any] = {}
    waiting = [f]
    while waiting:
        thing = waiting.pop()
        if id(thing) not in seen:
            seen[id(thing)] = thing
            slots = list(_slots(thing))
            yield from slots
            waiting += [value for _, _, value in slots] + _fixed_parts(thing)


def _slots(thing: Any) -> Iterator[tuple[Any, Any, Any]]:
    if isinstance(thing, FunctionType) and is_users_module(thing.__module__):
        space = thing.__globals__
        yield from ((space, name, space[name]) for name in _names(thing.__code__) & space.keys())
        for cell in thing.__closure__ or ():
            with suppress(ValueError):  # it is not bound yet
                yield cell, None, cell.cell_contents
    elif isinstance(thing, dict | list):
        items = thing.items() if isinstance(thing, dict) else enumerate(thing)
        yield from ((thing, key, item) for key, item in items)


def _fixed_parts(thing: Any) -> list[Any]:
    if isinstance(thing, MethodType):
        return [thing.__self__, thing.__func__]
    if isinstance(thing, functools.partial):
        return [thing.func, thing.args, thing.keywords]
    if getattr(type(thing), "_is_compiled", False):
        return [thing.__wrapped__]
    if isinstance(thing, tuple):
        return list(thing)
    if isinstance(thing, type) and is_users_module(thing.__module__):
        return [*vars(thing).values(), *thing.__bases__]
    if is_users_module(type(thing).__module__):
        return [type(thing), vars(thing)] if attributes(thing) else [type(thing)]
    return [thing.__func__] if isinstance(thing, staticmethod) else []


def _names(code: CodeType) -> set[str]:
    inner = [_names(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return set(code.co_names).union(*inner)
