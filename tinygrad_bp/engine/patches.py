"""The gradient of x[i] is zero but for one part. A loop over x must not pay for the zeros."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np


class Patches:
    """A sum of gradients, kept as the functions that add each to one array.

    That array starts as zeros, unless `total` gives one that nothing else holds.
    """

    __array_ufunc__ = None  # so that array + patches comes to __radd__

    def __init__(self, like: Any, *additions: Callable[[Any], object], total: Any = None) -> None:
        self.shape = like.shape
        self.dtype = like.dtype
        self._additions = list(additions)
        self._total = total

    def __add__(self, other: Any) -> Any:
        if not isinstance(other, Patches):
            return np.asarray(self) + other  # which is as large as the whole anyway
        self._additions += other._additions
        if self._total is None:
            self._total = other._total
        elif other._total is not None:
            self._total += other._total
        return self

    def __radd__(self, whole: Any) -> Patches:
        self._additions.append(lambda total: np.add(total, whole, out=total))
        return self

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        if self._total is None:
            self._total = np.zeros(self.shape, self.dtype)
        for add_to in self._additions:
            add_to(self._total)
        self._additions = []
        return self._total
