"""Evenly spaced numbers, rounded as PyTorch rounds them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_bp.value.apply import QUIET
from tinygrad_bp.value.creation import new_tensor, shape_from, takes_out
from tinygrad_bp.value.dtypes import dtype_of_number, numpy_dtype

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor


@takes_out
def arange(
    start: Any = 0,
    end: Any = None,
    step: Any = 1,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """start, start + step, ... up to but without `end`. arange(n) counts from 0."""
    if end is None:
        start, end = 0, start
    start, end, step = (x.item() if hasattr(x, "item") else x for x in (start, end, step))
    if not all(isinstance(x, int | float) for x in (start, end, step)):
        raise TypeError(f"arange takes numbers, not {start!r}, {end!r} and {step!r}")
    kind = numpy_dtype(dtype, dtype_of_number(start + end + step))
    if not math.isfinite(start + end + step):
        raise RuntimeError(f"arange needs finite numbers, not {start}, {end} and {step}")
    if kind == np.int64:
        start, end, step = int(start), int(end), int(step)
    if step == 0 or (end - start) * step < 0:
        raise RuntimeError(f"arange cannot get from {start} to {end} in {kind} steps of {step}")
    count = math.ceil((end - start) / step)
    if kind.kind != "f":
        start, step = int(start), int(step)
    values = np.arange(count, dtype=np.result_type(start, step))
    if (start, step) != (0, 1):
        values *= step
        values += start
    return new_tensor(values.astype(kind, copy=False), device, requires_grad)


@takes_out
def linspace(
    start: Any,
    end: Any,
    steps: int,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """`steps` evenly spaced numbers from `start` to `end`, both included."""
    kind = numpy_dtype(dtype)
    array = _spaced(start, end, steps, kind, kind if kind == np.float32 else np.float64)
    return new_tensor(array.astype(kind, copy=False), device, requires_grad)


@takes_out
def logspace(
    start: Any,
    end: Any,
    steps: int,
    base: float = 10.0,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """`steps` powers of `base`, with evenly spaced exponents from `start` to `end`."""
    kind = numpy_dtype(dtype)
    exponents = _spaced(start, end, steps, kind, np.float64)
    array = QUIET.copy().run(lambda: (base**exponents).astype(kind))
    return new_tensor(array, device, requires_grad)


def _spaced(start: Any, end: Any, steps: int, kind: Any, step_kind: Any) -> Any:
    """Each half is counted from its own end, so that both ends are exact in the dtype `kind`."""
    (steps,) = shape_from((steps,))
    first, last = np.array([float(start), float(end)]).astype(kind).astype(step_kind)
    step = float((last - first) / max(steps - 1, 1))
    half = max(steps // 2, 1)
    values = np.arange(steps, dtype=np.float64)
    values[half:] -= steps - 1
    values *= step
    values[:half] += first
    values[half:] += last
    return values


__all__ = ["arange", "linspace", "logspace"]
