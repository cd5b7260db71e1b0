"""Streams of random numbers, saved so that a tool can run the user's code and leave no trace."""

import pickle
import random
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tinygrad_bp.value.generator import Generator, default_generator

GENERATORS = (Generator, np.random.RandomState, np.random.Generator, random.Random)


class Streams:
    """Our default stream, NumPy's and Python's, and any that are added, each where it stood."""

    def __init__(self) -> None:
        self._saved: list[tuple[Callable[[], Any], Callable[[Any], Any], Any]] = []
        for source in (default_generator, np.random, random):
            self.add(source)

    def add(self, source: Any) -> None:
        """Save one of the GENERATORS, or a module that has the same functions."""
        get, put = _accessors(source)
        self._saved.append((get, put, get()))

    def moved(self) -> list[int]:
        """The positions of those that have been drawn from."""
        return [i for i, (get, _, saved) in enumerate(self._saved) if not _same(get(), saved)]

    def rewind(self, positions: Iterable[int] | None = None) -> None:
        """Put these streams back, or else all."""
        for position in range(len(self._saved)) if positions is None else positions:
            _, put, saved = self._saved[position]
            put(saved)


def _accessors(source: Any) -> tuple[Callable[[], Any], Callable[[Any], Any]]:
    if isinstance(source, np.random.Generator):
        bits = source.bit_generator
        return lambda: bits.state, lambda saved: setattr(bits, "state", saved)
    if source is random or isinstance(source, random.Random):
        return source.getstate, source.setstate
    return source.get_state, source.set_state


def _same(a: Any, b: Any) -> bool:
    """States are nests of tuples, dicts and arrays, which == cannot compare."""
    return pickle.dumps(a) == pickle.dumps(b)
