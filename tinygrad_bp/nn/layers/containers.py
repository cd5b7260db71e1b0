"""Modules that hold other modules."""

from __future__ import annotations

import operator
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self, SupportsIndex

from tinygrad_bp.nn.module import Module


class Sequential(Module):
    """Layers that run one after another. Pass them one by one, or as a dict that names them."""

    def __init__(self, *args: Module | Mapping[str, Module]) -> None:
        if len(args) == 1 and isinstance(args[0], Mapping):
            for name, layer in args[0].items():
                self.add_module(name, _checked(layer))
        else:
            self.extend(map(_checked, args))

    def forward(self, input: Any) -> Any:
        """Pass the input through each layer in turn."""
        for name, layer in self.__dict__.copy().items():  # a hook may set attributes meanwhile
            if isinstance(layer, Module):
                try:
                    input = layer(input)
                except Exception as error:
                    error.add_note(f"In layer ({name}) of {type(self).__name__}.")
                    raise
        return input

    def __len__(self) -> int:
        return len(self._layers())

    def __iter__(self) -> Iterator[Module]:
        return iter(self._layers().values())

    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        if isinstance(index, slice):
            return type(self)(OrderedDict(list(self._layers().items())[index]))
        return getattr(self, self._name_at(index))

    def __setitem__(self, index: SupportsIndex, module: Module) -> None:
        setattr(self, self._name_at(index), _checked(module))

    def __delitem__(self, index: SupportsIndex | slice) -> None:
        layers = self._layers()
        for name in list(layers)[index] if isinstance(index, slice) else [self._name_at(index)]:
            del layers[name]
        self._renumber(layers.values())

    def __add__(self, other: Sequential) -> Sequential:
        if not isinstance(other, Sequential):
            return NotImplemented
        return Sequential(*self, *other)

    def __iadd__(self, other: Sequential) -> Self:
        return self.extend(other)

    def __mul__(self, times: int) -> Sequential:
        if times <= 0:
            raise ValueError(f"A Sequential can be repeated once or more, not {times} times.")
        return Sequential(*list(self) * times)

    __rmul__ = __mul__

    def append(self, module: Module) -> Self:
        """Add a layer at the end."""
        return self.extend([module])

    def extend(self, sequential: Iterable[Module]) -> Self:
        """Add layers at the end."""
        number = len(self)
        for layer in [_checked(layer) for layer in sequential]:
            while str(number) in vars(self):  # a slice keeps its numbers, so this one may be taken
                number += 1
            self.add_module(str(number), layer)
        return self

    def insert(self, index: int, module: Module) -> Self:
        """Add a layer before position `index`, and number all layers afresh."""
        layers = list(self)
        if not -len(layers) <= index <= len(layers):
            raise IndexError(f"index {index} is out of range for {len(layers)} layers")
        layers.insert(index, _checked(module))
        self._renumber(layers)
        return self

    def pop(self, key: SupportsIndex | slice) -> Any:
        """Remove a layer or a slice and return it, and number the rest afresh."""
        removed = self[key]
        del self[key]
        return removed

    def _layers(self) -> dict[str, Module]:
        return {name: layer for name, layer in vars(self).items() if isinstance(layer, Module)}

    def _name_at(self, index: SupportsIndex) -> str:
        if isinstance(index, str):
            raise TypeError(f"Sequential is indexed by position. Write getattr(model, {index!r}).")
        names, position = list(self._layers()), operator.index(index)
        if not -len(names) <= position < len(names):
            raise IndexError(f"index {position} is out of range for {len(names)} layers")
        return names[position]

    def _renumber(self, layers: Iterable[Module]) -> None:
        for name in self._layers():
            delattr(self, name)
        self.extend(layers)


def _checked(layer: object) -> Module:
    if isinstance(layer, Module):
        return layer
    if isinstance(layer, type) and issubclass(layer, Module):
        got, fix = f"the class {layer.__name__}", f"Write {layer.__name__}(), with brackets."
    elif isinstance(layer, Iterable):
        got, fix = type(layer).__name__, "Unpack it: Sequential(*layers)."
    else:
        got, fix = type(layer).__name__, "Use a layer such as nn.ReLU(), or subclass nn.Module."
    raise TypeError(f"Sequential takes modules, but got {got}. {fix}")


__all__ = ["Sequential"]
