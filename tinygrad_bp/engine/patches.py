"""The gradient of x[i] is zero but for one part. A loop over x must not pay for the zeros."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np


class Patches:
    """A sum of gradients, kept as the functions that add each to an array of zeros."""

    __array_ufunc__ = None  # so that array + patches comes to __radd__

    def __init__(self, like: Any, add_to: Callable[[Any], object]) -> None:
        self.shape = like.shape
        self.dtype = like.dtype
        self._additions = [add_to]

    def __add__(self, other: Any) -> Any:
        if isinstance(other, Patches):
            self._additions += other._additions
            return self
        return np.asarray(self) + other  # which is as large as the whole anyway

    def __radd__(self, whole: Any) -> Patches:
        self._additions.append(lambda total: np.add(total, whole, out=total))
        return self

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        total = np.zeros(self.shape, self.dtype)
        for add_to in self._additions:
            add_to(total)
        return total
