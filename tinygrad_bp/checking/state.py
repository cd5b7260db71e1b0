"""What running the user's code may change, saved so that every run starts alike."""

from __future__ import annotations

import copy
import random
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_bp.nn.module import Module
from tinygrad_bp.optim.optimizer import Optimizer
from tinygrad_bp.value.generator import Generator, default_generator


class State:
    """Random streams, optimizers and modules, each as it was when first seen."""

    def __init__(self) -> None:
        self._kept: dict[int, object] = {}  # holding each object keeps its id from being reused
        self._streams: list[tuple[Callable[[], Any], Callable[[Any], Any], Any]] = []
        self._attributes: list[tuple[Module, dict[str, Any]]] = []
        self._memories: list[tuple[Optimizer, Any]] = []
        self._buffers: list[tuple[Any, Any, Any]] = []
        self._keep_stream(np.random.get_state, np.random.set_state)
        self._keep_stream(random.getstate, random.setstate)
        self.keep(default_generator)

    def keep(self, thing: object) -> None:
        """Save `thing` if it is a random generator, an optimizer or a module, and is new."""
        if id(thing) in self._kept:
            return
        if isinstance(thing, Generator | np.random.RandomState):
            self._keep_stream(thing.get_state, thing.set_state)
        elif isinstance(thing, random.Random):
            self._keep_stream(thing.getstate, thing.setstate)
        elif isinstance(thing, np.random.Generator):
            bits = thing.bit_generator
            self._keep_stream(lambda: bits.state, lambda saved: setattr(bits, "state", saved))
        elif isinstance(thing, Optimizer) and hasattr(thing, "param_groups"):
            self._memories.append((thing, _copied(thing.state)))
        elif isinstance(thing, Module):
            self._attributes.append((thing, dict(vars(thing))))
            for buffer in thing.buffers(recurse=False):
                self._buffers.append((buffer, buffer._array, buffer._array.copy()))
        else:
            return
        self._kept[id(thing)] = thing

    def _keep_stream(self, get: Callable[[], Any], put: Callable[[Any], Any]) -> None:
        self._streams.append((get, put, get()))

    def moved_streams(self) -> list[int]:
        """Which streams have been drawn from. Rewinding the rest would cost more than a run."""
        return [i for i, (get, _, saved) in enumerate(self._streams) if not _same(get(), saved)]

    def restore(self, streams: list[int] | None = None) -> None:
        """Put the modules back, and the given streams, or else all streams and the optimizers."""
        for position in range(len(self._streams)) if streams is None else streams:
            _, put, saved = self._streams[position]
            put(saved)
        for optimizer, memory in self._memories if streams is None else ():
            optimizer.state = _copied(memory)
        for module, attributes in self._attributes:
            vars(module).clear()
            vars(module).update(attributes)
        for buffer, array, numbers in self._buffers:
            buffer._array = array
            if array.flags.writeable:
                array[...] = numbers


def _copied(memory: Any) -> Any:
    """An optimizer's state, under the same parameters as its keys."""
    return copy.deepcopy(memory, {id(parameter): parameter for parameter in memory})


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, dict):
        return all(_same(a[key], b[key]) for key in a)
    if isinstance(a, tuple):
        return all(map(_same, a, b))
    return bool(np.all(np.asarray(a) == np.asarray(b)))
