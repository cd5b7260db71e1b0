"""Bring an op's inputs to the dtype that PyTorch would compute in."""

import contextvars
import functools
from typing import Any

import numpy as np

from tinygrad_bp.engine import Op
from tinygrad_bp.value import dtypes

# Set while the gradient checker runs float32 models in float64: even "same" ops then promote.
MIXING_ALLOWED = contextvars.ContextVar("mixing_allowed", default=False)

NUMBER_TYPES = {float, int, bool, type(None)}  # tested by __class__, which a traced number feigns

# All that promotion asks of an input: a number's type, or an array's dtype and dimensions.
Form = type | tuple[np.dtype[Any], int]


def promote(op: Op, inputs: list[Any]) -> None:
    """Convert the inputs in the list. A mask or an index, which has no rule, keeps its dtype."""
    forms: list[Any] = [
        x.__class__ if x.__class__ in NUMBER_TYPES else (x.dtype, x.ndim) for x in inputs
    ]
    for position, rule in enumerate(op.rules):
        if rule is None:
            forms[position] = type(None)
    dtype, positions = _plan(tuple(forms), op.dtypes == "float", dtypes.get_default_dtype())
    for position in positions:
        if isinstance(forms[position], type):
            inputs[position] = np.asarray(inputs[position], dtype)
        elif op.dtypes != "same" or MIXING_ALLOWED.get():
            inputs[position] = inputs[position].astype(dtype)
        else:
            found = " and ".join(str(form[0]) for form in forms if isinstance(form, tuple))
            raise RuntimeError(
                f"{op.name} expects inputs of one dtype, but got {found}. Convert the data with "
                ".float(), or the model with .double()."
            )


@functools.lru_cache(maxsize=1024)
def _plan(forms: tuple[Form, ...], floating: bool, default: dtypes.dtype) -> tuple[Any, list[int]]:
    """The common dtype, and which inputs must be converted to it."""
    samples = {
        position: form() if isinstance(form, type) else np.zeros((1,) * form[1], form[0])
        for position, form in enumerate(forms)
        if form is not type(None)
    }
    dtype = dtypes.common_dtype(samples.values())
    if floating and dtype.kind != "f":
        dtype = default.dtype
    arrays = {position: x for position, x in samples.items() if isinstance(x, np.ndarray)}
    if not arrays:
        return dtype, list(samples)
    # Beside an array, NumPy itself gives a Python number the array's dtype.
    return dtype, [position for position, array in arrays.items() if array.dtype != dtype]
