"""The keywords that PyTorch's functions take beside those in their signatures."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from tinygrad_bp.engine import mode

F = TypeVar("F", bound=Callable[..., Any])

_NUMPY_SPELLINGS = {"axis": "dim", "keepdims": "keepdim"}


def common_keywords(function: F) -> F:
    """Let a function take `axis=` and `keepdims=`, and write its result into `out=`."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if not kwargs:
            return function(*args)
        out = kwargs.pop("out", None)
        result = function(*args, **{_NUMPY_SPELLINGS.get(k, k): v for k, v in kwargs.items()})
        return result if out is None else _write(result, out)

    return cast(F, call)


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
