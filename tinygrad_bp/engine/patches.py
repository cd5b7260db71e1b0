"""The gradient of x[i] is zero but for one part. A loop over x must not pay for the zeros."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_bp.engine.op import Pending


class Patches(Pending):
    """A sum of gradients, kept as the functions that add each to one array.

    That array starts as zeros, unless `total` gives one that nothing else holds. A function must
    cope with any strides, since it may be given a view.
    """

    __array_ufunc__ = None  # so that array + patches comes to __radd__

    def __init__(self, like: Any, *additions: Callable[[Any], object], total: Any = None) -> None:
        self.shape = like.shape
        self.dtype = like.dtype
        self.size = math.prod(like.shape)
        self._additions = list(additions)
        self._views: list[tuple[Callable[[Any], Any], Patches]] = []
        self._total = total

    def within(self, source: Any, view_of: Callable[[Any], Any]) -> Patches:
        """The gradient of `source`, where this is the gradient of view_of(source).

        view_of may return None for an array that it cannot view, if it is only a reshape.
        """
        whole = Patches(source)
        whole._views.append((view_of, self))
        return whole

    def reshape(self, shape: tuple[int, ...]) -> Patches:
        """The same gradient in another shape."""
        like = np.broadcast_to(np.zeros((), self.dtype), shape)
        return self.within(like, lambda x: x.reshape(self.shape) if x.flags.c_contiguous else None)

    def __add__(self, other: Any) -> Any:
        if not isinstance(other, Patches):
            return np.asarray(self) + other  # which is as large as the whole anyway
        self._additions += other._additions
        self._views += other._views
        if self._total is None:
            self._total = other._total
        elif other._total is not None:
            self._total += other._total
        return self

    def __radd__(self, whole: Any) -> Patches:
        self._additions.append(lambda total: np.add(total, whole, out=total))
        return self

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        whole = np.zeros(self.shape, self.dtype) if self._total is None else self._total
        self._total = None
        waiting = [(self, whole)]  # not recursion, as views of views may go to any depth
        while waiting:
            patches, total = waiting.pop()
            if patches._total is not None:
                total += patches._total
            for add_to in patches._additions:
                add_to(total)
            for view_of, inner in patches._views:
                if (part := view_of(total)) is None:
                    total += np.asarray(inner).reshape(total.shape)
                else:
                    waiting.append((inner, part))
        self._total, self._additions, self._views = whole, [], []
        return whole
