"""The gradient of x[i] is zero but for one part. A loop over x must not pay for the zeros."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tinygrad_bp.engine import Pending

ArrayFunction = Callable[[Any], Any]


class Patches(Pending):
    """A sum of gradients that are all added to one array, when that array is asked for.

    The array starts as zeros, unless `total` gives one that nothing else holds.
    """

    __array_ufunc__ = None  # so that array + patches comes to __radd__

    def __init__(self, shape: tuple[int, ...], dtype: Any, total: Any = None) -> None:
        self.shape = shape
        self.dtype = dtype
        self.size = math.prod(shape)
        self.total = total
        self._additions: list[ArrayFunction] = []
        self._views: list[tuple[ArrayFunction, Patches]] = []
        self._held = 0  # how many numbers wait in these two lists

    @staticmethod
    def of(x: Any, values: Any, add_to: ArrayFunction) -> Patches:
        """The gradient of x that add_to(zeros) makes of `values`. The zeros may have any layout."""
        patches = Patches(x.shape, x.dtype)
        patches._additions, patches._held = [add_to], values.size
        return patches

    def within(self, shape: tuple[int, ...], view_of: ArrayFunction) -> Patches:
        """The gradient of an x of that shape, where this is the gradient of view_of(x)."""
        assert self.total is None
        whole = Patches(shape, self.dtype)
        whole._views, whole._held = [(view_of, self)], self._held
        return whole

    def reshape(self, shape: tuple[int, ...]) -> Patches:
        """As for an array."""
        if self.total is not None:
            return Patches(shape, self.dtype, np.asarray(self).reshape(shape))
        return self.within(shape, lambda x: x.reshape(self.shape))

    def transpose(self, axes: Sequence[int]) -> Patches:
        """As for an array."""
        shape = tuple(self.shape[axis] for axis in axes)
        if self.total is not None:
            return Patches(shape, self.dtype, np.asarray(self).transpose(axes))
        return self.within(shape, lambda x: x.transpose(np.argsort(axes)))

    def __add__(self, other: Any) -> Any:
        if not isinstance(other, Patches):
            return np.asarray(self) + other  # which is as large as the whole anyway
        self._additions += other._additions
        self._views += other._views
        self._held += other._held
        if self.total is None:
            self.total = other.total
        elif other.total is not None:
            self.total += other.total
        if self._held > 2 * self.size:  # overlapping parts, as of x[:t], must not pile up
            np.asarray(self)
        return self

    def __radd__(self, whole: Any) -> Any:
        return self + Patches(self.shape, self.dtype, np.array(whole))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        if self.total is None:
            self.total = np.zeros(self.shape, self.dtype)
        waiting = [(self, self.total)]  # not recursion, as views of views may go to any depth
        while waiting:
            patches, total = waiting.pop()
            for add_to in patches._additions:
                add_to(total)
            for view_of, inner in patches._views:
                part = view_of(total)
                if np.may_share_memory(part, total):
                    waiting.append((inner, part))
                else:  # a reshape that had to copy
                    total += np.asarray(inner).reshape(total.shape)
        self._additions, self._views, self._held = [], [], 0
        return self.total
