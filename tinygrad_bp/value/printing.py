"""How a tensor prints."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tinygrad_bp.value import dtypes

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor


def describe(tensor: Tensor) -> str:
    """The tensor's entries to four decimals, with what else sets it apart."""
    parts = [np.array2string(tensor._array, precision=4, separator=", ", prefix="tensor(")]
    if tensor.dtype not in (dtypes.get_default_dtype(), dtypes.int64, dtypes.bool):
        parts.append(f"dtype={tensor.dtype}")
    if tensor.requires_grad:
        parts.append("requires_grad=True")
    return f"tensor({', '.join(parts)})"
