"""Nested data as JSON plus named arrays, and back.

Saved files must open in every later release: add new tags here, and never change an old one.
docs/saving.md lists them.
"""

from __future__ import annotations

import math
from collections import Counter, OrderedDict
from types import MethodType
from typing import Any

import numpy as np

from tinygrad_bp.checkpoint.files import Arrays, can_hold
from tinygrad_bp.nn.parameter import Parameter
from tinygrad_bp.value import Scalar, Tensor, devices, dtypes
from tinygrad_bp.value.apply import wrap
from tinygrad_bp.value.generator import Generator
from tinygrad_bp.value.missing import refuse_pytorch
from tinygrad_bp.value.size import Size

_MAPPINGS: dict[str, Any] = {"dict": dict, "OrderedDict": OrderedDict, "Counter": Counter}
_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset, "Size": Size}

Path = tuple[Any, ...]


class NeedsPickle(Exception):
    """Something is not plain data. The message says what and where."""


class Encoder:
    """Makes JSON in which each object is {tag: contents}, and sets the arrays aside."""

    def __init__(self) -> None:
        self.arrays: Arrays = {}
        self._names: dict[object, str] = {}  # by the place in memory, which tied weights share
        self._scalars: dict[Scalar, int] = {}

    def encode(self, thing: Any, path: Path = ()) -> Any:
        """The JSON for `thing`, which the keys in `path` lead to."""
        kind, tag = type(thing), type(thing).__name__
        if thing is None or kind in (bool, int, str):
            return thing
        if kind is float:
            return thing if math.isfinite(thing) else {"float": str(thing)}
        if kind is list or kind in _COLLECTIONS.values():
            items = [self.encode(item, (*path, place)) for place, item in enumerate(thing)]
            return items if kind is list else {tag: items}
        if kind in _MAPPINGS.values():
            pairs = thing.items()
            return {tag: [[self.encode(k, path), self.encode(v, (*path, k))] for k, v in pairs]}
        if kind in (Tensor, Parameter):
            return {tag: [self._store(thing._array, path), thing.requires_grad]}
        if kind is Scalar:
            number = self._scalars.setdefault(thing, len(self._scalars))
            return {tag: [number, self.encode(float(thing.data)), thing.requires_grad, thing.label]}
        if kind is np.ndarray and can_hold(thing.dtype):
            return {tag: self._store(thing, path)}
        if kind is np.ndarray and thing.dtype.kind == "U":
            return {"strings": [thing.ravel().tolist(), list(thing.shape)]}
        if kind is np.str_:
            return str(thing)
        if isinstance(thing, np.generic) and can_hold(thing.dtype):
            return {"number": [thing.dtype.name, self.encode(thing.item())]}
        if kind is Generator:
            return {tag: self._store(thing.get_state()._array, path)}
        if kind is range:
            return {tag: [thing.start, thing.stop, thing.step]}
        if kind is bytes:
            return {tag: thing.hex()}
        if kind is dtypes.dtype:
            return {tag: thing.dtype.name}
        if kind is devices.device:
            return {tag: str(thing)}
        refuse_pytorch(thing)
        if kind is MethodType and thing.__name__ == "state_dict":  # it would pickle its owner
            raise TypeError("cannot save the method state_dict. Write state_dict(), with brackets.")
        raise NeedsPickle(f"a {tag} at {list(path)}" if path else f"a {tag}")

    def _store(self, array: Any, path: Path) -> str:
        """Set `array` aside, and return its name: the path, or that of the array it is tied to."""
        place = (array.ctypes.data, array.shape, array.strides, array.dtype)
        tied = place in self._names and array.size > 0
        if tied and len(path) != 1:  # other readers of a state dict look for every key
            return self._names[place]
        name = ".".join(map(str, path)) or "tensor"
        while name in self.arrays or name == "__metadata__":
            name = f"{name}#{len(self.arrays)}"
        self.arrays[name] = array
        if not tied:
            self._names[place] = name
        return self._names[place]


class Decoder:
    """Undoes an Encoder. It makes only the types that it names, so it runs no code from a file."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self._memory: dict[str, Tensor] = {}
        self._values: dict[object, Any] = {}  # so that what was one object still is

    def decode(self, node: Any) -> Any:
        """The object that the JSON `node` stands for."""
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        ((tag, contents),) = node.items()
        if tag in _MAPPINGS:
            return _MAPPINGS[tag](dict(self.decode(contents)))
        if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](self.decode(contents))
        match tag, self.decode(contents):
            case "float", str(text):
                return float(text)
            case (("Tensor" | "Parameter"), [str(name), bool(tracked)]):
                return self._tensor(tag, name, tracked)
            case "Scalar", [int(number), float(data), bool(tracked), str(label)]:
                scalar = Scalar(data, label=label).requires_grad_(tracked)
                return self._values.setdefault(number, scalar)
            case "ndarray", str(name):
                return self._on_memory(name).numpy()
            case "strings", [list(strings), list(shape)]:
                return np.array(strings, str).reshape(shape)
            case "number", [str(name), int() | float() as number] if can_hold(np.dtype(name)):
                return np.dtype(name).type(number)
            case "Generator", str(name):
                return Generator().set_state(self._on_memory(name))
            case "range", [start, stop, step]:
                return range(start, stop, step)
            case "bytes", str(digits):
                return bytes.fromhex(digits)
            case "dtype", str(name):
                return dtypes.dtype_of(name)
            case "device", str(name):
                return devices.device(name)
        raise ValueError(f"an entry tagged {tag!r} cannot be read")

    def _on_memory(self, name: str) -> Tensor:
        return self._memory.setdefault(name, wrap(self.arrays[name]))

    def _tensor(self, tag: str, name: str, tracked: bool) -> Any:
        tensor = self._on_memory(name).detach()
        dtypes.dtype_of(tensor._array.dtype)
        made = Parameter(tensor, tracked) if tag == "Parameter" else tensor.requires_grad_(tracked)
        return self._values.setdefault((tag, name, tracked), made)
