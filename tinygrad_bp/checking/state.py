"""What running the user's code may change, saved so that every run starts alike."""

from __future__ import annotations

import copy
from typing import Any

from tinygrad_bp.drawing.streams import GENERATORS, Streams
from tinygrad_bp.nn.module import Module
from tinygrad_bp.optim.optimizer import Optimizer


class State:
    """Random streams, optimizers and modules, each as it was when first seen."""

    def __init__(self) -> None:
        self._kept: dict[int, object] = {}  # holding each object keeps its id from being reused
        self.streams = Streams()
        self._attributes: list[tuple[Module, dict[str, Any]]] = []
        self._memories: list[tuple[Optimizer, Any]] = []
        self._buffers: list[tuple[Any, Any, Any]] = []

    def keep(self, thing: object) -> None:
        """Save `thing` if it is a random generator, an optimizer or a module, and is new."""
        if id(thing) in self._kept:
            return
        if isinstance(thing, GENERATORS):
            self.streams.add(thing)
        elif isinstance(thing, Optimizer) and hasattr(thing, "param_groups"):
            self._memories.append((thing, _copied(thing.state)))
        elif isinstance(thing, Module):
            self._attributes.append((thing, dict(vars(thing))))
            for buffer in thing.buffers(recurse=False):
                self._buffers.append((buffer, buffer._array, buffer._array.copy()))
        else:
            return
        self._kept[id(thing)] = thing

    def restore(self, streams: list[int] | None = None) -> None:
        """Put the modules back, and the given streams, or else all streams and the optimizers."""
        self.streams.rewind(streams)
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
