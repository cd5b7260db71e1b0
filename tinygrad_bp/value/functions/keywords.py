"""Arguments that many functions treat alike: PyTorch's extra keywords, and wrong types."""

import functools
import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from tinygrad_bp.engine import mode

F = TypeVar("F", bound=Callable[..., Any])

_NUMPY_SPELLINGS = {"axis": "dim", "keepdims": "keepdim"}


def common_keywords(function: F) -> F:
    """Let a function take `axis=` and `keepdims=`, and write its result into `out=`."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            if not kwargs:
                return function(*args)
            out = kwargs.pop("out", None)
            result = function(*args, **{_NUMPY_SPELLINGS.get(k, k): v for k, v in kwargs.items()})
        except AttributeError as error:
            _refuse_plain_data(function.__name__, [*args, *kwargs.values()], error.obj)
            raise
        return result if out is None else _write(result, out)

    return cast(F, call)


def integer(name: str, number: Any) -> int:
    """An argument that must be a whole number."""
    try:
        return operator.index(number)
    except TypeError:
        raise TypeError(
            f"{name} must be an integer, not {number!r}. To divide one, write // rather than /."
        ) from None


def _refuse_plain_data(name: str, arguments: list[Any], culprit: Any) -> None:
    """Explain an AttributeError that came of using a list, a number or an array as a tensor."""
    for given in arguments:
        is_plain = isinstance(given, list | tuple | int | float) and given is culprit
        if is_plain or isinstance(given, np.ndarray):
            raise TypeError(
                f"{name} expects a tensor, not {type(given).__name__}. Make one with tensor(...)."
            ) from None


def _write(result: Any, out: Any) -> Any:
    if isinstance(out, tuple | list):
        return tuple(_write(*pair) for pair in zip(result, out, strict=True))
    if mode.recording and result.requires_grad:
        raise RuntimeError("out= records no gradient. Use the returned tensor, or no_grad().")
    if result.is_floating_point() and not out.is_floating_point():
        raise RuntimeError(f"out= is of {out.dtype}, which cannot hold a {result.dtype} result")
    if out.shape != result.shape:
        out.data = result.to(out.dtype, copy=True)
    return out.copy_(result)
