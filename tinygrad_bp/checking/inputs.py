"""The numbers that a check varies, and how they reach the user's function."""

from __future__ import annotations

import inspect
import numbers
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tinygrad_bp.checking.recorder import Recorded
from tinygrad_bp.nn.module import Module
from tinygrad_bp.value import Scalar, Tensor, Value
from tinygrad_bp.value.apply import wrap
from tinygrad_bp.value.missing import refuse_pytorch

Array = NDArray[Any]
Form = Literal["plain", "recorded", "values"]


def numbers_of(thing: Any) -> Array:
    """The numbers in a Value, an array, a number or nested lists of them, as a new array."""
    refuse_pytorch(thing)
    if isinstance(thing, Value):
        return np.array(thing._array if isinstance(thing, Tensor) else thing.data)
    if isinstance(thing, list | tuple):
        return np.array([numbers_of(item) for item in thing])
    return np.array(thing)


def epsilon_of(array: Array) -> float:
    """The relative rounding of the array's dtype."""
    return float(np.finfo(array.dtype if array.dtype.kind == "f" else np.float64).eps)


class Recovered(np.ndarray[Any, Any]):
    """A gradient worked out from a change in the weights. Each entry may be off by its `blur`."""

    blur: Array

    def __array_finalize__(self, source: Any) -> None:
        self.blur = getattr(source, "blur", np.zeros(()))


@dataclass
class Leaf:
    """One input, or one array within an input."""

    name: str
    original: Any

    def __post_init__(self) -> None:
        given = numbers_of(self.original)
        self.epsilon = epsilon_of(given)
        self.array = given.astype(np.float64)

    def build(self, array: Array, form: Form) -> Any:
        """A new object with these numbers, for the function to get in the input's place."""
        is_number = isinstance(self.original, Scalar | numbers.Real)
        if form == "plain":
            return np.float64(array) if is_number else array.copy()
        if form == "values" and is_number:
            return Scalar(float(array))
        tensor = wrap(array.copy()).requires_grad_()
        return tensor if form == "values" else Recorded(tensor)


class Arguments:
    """Inputs that are passed to the function. Each run gets copies."""

    def __init__(self, f: Callable[..., Any], inputs: Sequence[Any], vary_integers: bool) -> None:
        self.names = _parameter_names(f, len(inputs))
        self.leaves: list[Leaf] = []
        self._vary_integers = vary_integers
        values = list(_values_in(inputs))
        self.holds_values = bool(values)
        self._any_tracked = any(value.requires_grad for value in values)
        self._layout = [self._lay_out(*pair) for pair in zip(self.names, inputs, strict=True)]

    def _lay_out(self, name: str, thing: Any) -> Any:
        """`thing` with a Leaf in the place of each part that is varied."""
        refuse_pytorch(thing)
        if isinstance(thing, Module):
            raise TypeError(
                f"check: the input {name} is a Module. Pass it alone, as in "
                "check(lambda: loss_fn(model(x), y), model)."
            )
        if self._varies(thing):
            self.leaves.append(Leaf(name, thing))
            return self.leaves[-1]
        return _rebuilt(thing, lambda key, item: self._lay_out(f"{name}[{key!r}]", item))

    def _varies(self, thing: Any) -> bool:
        if isinstance(thing, Value):
            is_float = not isinstance(thing, Tensor) or thing.is_floating_point()
            return bool(thing.requires_grad if self._any_tracked else is_float)
        is_array = hasattr(thing, "__array__")
        if not is_array and _shape_of_numbers(thing) is None:
            return False
        kind = np.asarray(thing).dtype.kind
        if kind == "c":
            raise TypeError("check works on real numbers; pass the real and imaginary parts apart")
        return kind == "f" or (kind in "iu" and self._vary_integers)

    @contextmanager
    def holding(self, arrays: Sequence[Array], form: Form) -> Iterator[tuple[list[Any], list[Any]]]:
        """The arguments for one run, and the object made for each leaf."""
        made = [leaf.build(array, form) for leaf, array in zip(self.leaves, arrays, strict=True)]
        arguments = _filled(self._layout, iter(made))
        yield arguments, [item.tensor if isinstance(item, Recorded) else item for item in made]

    def found_in(self, arguments: Sequence[Any]) -> dict[str, Any]:
        """What stands in each leaf's place in things laid out like the first few inputs."""

        def search(layout: Any, thing: Any) -> Iterator[tuple[str, Any]]:
            if isinstance(layout, Leaf):
                yield layout.name, thing
            elif isinstance(layout, dict) and isinstance(thing, dict):
                for key in layout.keys() & thing.keys():
                    yield from search(layout[key], thing[key])
            elif _is_sequence(layout) and _is_sequence(thing):
                for pair in zip(layout, thing, strict=False):
                    yield from search(*pair)

        return dict(search(self._layout, arguments))


class Parameters:
    """The parameters of a Module. Each run finds other numbers in them, for its duration."""

    holds_values = True

    def __init__(self, module: Module) -> None:
        self.leaves = [Leaf(*pair) for pair in module.named_parameters() if pair[1].requires_grad]
        self.names = [leaf.name for leaf in self.leaves]

    @contextmanager
    def holding(self, arrays: Sequence[Array], form: Form) -> Iterator[tuple[list[Any], list[Any]]]:
        """No arguments, and the parameters, which get their own numbers and .grad back after."""
        parameters = [leaf.original for leaf in self.leaves]
        doubles = [leaf.build(array, form) for leaf, array in zip(self.leaves, arrays, strict=True)]
        for pair in zip(parameters, doubles, strict=True):
            _swap(*pair)
        try:
            yield [], parameters
        finally:
            for pair in zip(parameters, doubles, strict=True):
                _swap(*pair)

    def found_in(self, arguments: Sequence[Any]) -> dict[str, Any]:
        """The things, under the names of the first few parameters."""
        return dict(zip(self.names, arguments, strict=False))


def _filled(layout: Any, made: Iterator[Any]) -> Any:
    """A copy of `layout`, with the next of `made` in the place of each Leaf."""
    if isinstance(layout, Leaf):
        return next(made)
    if isinstance(layout, Tensor):
        return layout.detach().clone()
    if isinstance(layout, np.ndarray) and layout.dtype != object:
        return layout.copy()
    return _rebuilt(layout, lambda _, item: _filled(item, made))


def _is_sequence(thing: Any) -> bool:
    is_objects = isinstance(thing, np.ndarray) and thing.dtype == object
    return is_objects or isinstance(thing, list | tuple)


def _swap(a: Any, b: Any) -> None:
    if isinstance(a, Scalar):
        a.data, a.grad, b.data, b.grad = b.data, b.grad, a.data, a.grad
    else:
        a._array, b._array = b._array, a._array
        a._version, b._version = b._version, a._version
        a._node, b._node = b._node, a._node


def _rebuilt(thing: Any, change: Callable[[Any, Any], Any]) -> Any:
    """A collection with change(key, item) for each item; anything else as it is."""
    if isinstance(thing, dict):
        return {key: change(key, item) for key, item in thing.items()}
    if isinstance(thing, list | tuple):
        items = [change(*pair) for pair in enumerate(thing)]
        return getattr(thing, "_make", type(thing))(items)  # a named tuple has _make
    if isinstance(thing, np.ndarray) and thing.dtype == object:
        return np.array(_rebuilt(list(thing), change), object)
    return thing


def _values_in(thing: Any) -> Iterator[Value]:
    if isinstance(thing, Value):
        yield thing
    elif isinstance(thing, dict) or _is_sequence(thing):
        for item in thing.values() if isinstance(thing, dict) else thing:
            yield from _values_in(item)


def _shape_of_numbers(thing: Any) -> tuple[int, ...] | None:
    """The shape of a number or of evenly nested lists of numbers; otherwise None."""
    if isinstance(thing, numbers.Number):
        return ()
    if not isinstance(thing, list | tuple) or hasattr(thing, "_make"):
        return None
    shapes = set(map(_shape_of_numbers, thing))
    inner = shapes.pop() if len(shapes) == 1 else None
    return None if inner is None else (len(thing), *inner)


def _parameter_names(f: Callable[..., Any], count: int) -> list[str]:
    try:
        signature = inspect.signature(f)
    except ValueError:  # some built-in functions have none
        return [f"inputs[{position}]" for position in range(count)]
    try:
        bound = signature.bind(*range(count))
    except TypeError as error:
        raise TypeError(
            f"check: f{signature} cannot take {count} inputs ({error}). Pass a tuple with one item "
            "for each parameter, as in check(f, (W, b)) or check(f, (x,))."
        ) from None
    names = []
    for name, taken in bound.arguments.items():
        names += [f"{name}[{i}]" for i in range(len(taken))] if type(taken) is tuple else [name]
    return names
