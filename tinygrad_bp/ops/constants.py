"""Small arrays that are made once and used at every step."""

import functools
from typing import Any

import numpy as np


@functools.lru_cache(maxsize=256)
def constant(number: float, dtype: Any, shape: int | tuple[int, ...] = ()) -> Any:
    """A read-only array of one number.

    With no shape, it saves NumPy the conversion of a Python number, which doubles the cost of a
    small operation. A vector of ones sums a short axis, by a product, faster than np.sum does.
    """
    array = np.full(shape, number, dtype)
    array.flags.writeable = False
    return array
