"""How an array lies in memory: all that machine code assumes of it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Layout(NamedTuple):
    """A shape, strides in bytes, and a dtype."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]

    @classmethod
    def of(cls, array: Array) -> Layout:
        """The layout that an array has."""
        return cls(array.shape, array.strides, array.dtype)

    @classmethod
    def dense(cls, like: Any) -> Layout:
        """The layout of a new array that is like an array or a number."""
        return cls.of(np.empty_like(like))

    def extent(self) -> tuple[int, int]:
        """Where the entries start and stop, in bytes from the first one."""
        if 0 in self.shape:
            return 0, 0
        ends = [(length - 1) * step for length, step in zip(self.shape, self.strides, strict=True)]
        start, stop = sum(min(end, 0) for end in ends), sum(max(end, 0) for end in ends)
        return start, stop + self.dtype.itemsize

    def maker(self) -> Callable[[], Array]:
        """A function that makes new arrays in this layout, which is a dense one."""
        usual = np.empty(self.shape, self.dtype).strides == self.strides
        if usual:
            return functools.partial(np.empty, self.shape, self.dtype)
        make: Callable[..., Array] = np.ndarray
        return functools.partial(make, self.shape, self.dtype, None, 0, self.strides)

    def copy(self, array: Any) -> Array:
        """The numbers of `array` in new memory with this layout, gaps and all."""
        start, stop = self.extent()
        memory = np.empty(stop - start, np.uint8)
        copy: Array = np.ndarray(self.shape, self.dtype, memory, -start, self.strides)
        copy[...] = array
        return copy
