"""Matching the gradients that the user derived to the names of inputs and intermediates."""

from __future__ import annotations

import textwrap
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tinygrad_bp.checking.inputs import Array, Recovered, numbers_of
from tinygrad_bp.checking.tracing import parts_of
from tinygrad_bp.value import Tensor, Value


@dataclass
class OfInputs:
    """Gradients under names that mean the inputs, even where `f` binds such a name again."""

    gradients: dict[str, Any]


def by_name(grad: Any, inputs: Sequence[str], known: Collection[str]) -> dict[str, Any]:
    """`grad` as a dict. What is not one already holds a gradient for each input, in order."""
    if isinstance(grad, OfInputs):
        return grad.gradients
    if isinstance(grad, Mapping):
        return {str(name).replace('"', "'"): gradient for name, gradient in grad.items()}
    if grad is None:
        raise TypeError("check: grad returned None. Return a tuple or a dict of gradients.")
    if len(inputs) == 1 and not _wraps_one_gradient(grad, inputs[0] in known):
        grad = (grad,)
    count = len(grad) if isinstance(grad, tuple | list) else 1
    if count != len(inputs):
        raise ValueError(
            f"check got {count} gradients for the {len(inputs)} inputs {listed(inputs)}. Give one "
            "for each, with None for any to skip, or a dict by name."
        )
    return dict(zip(inputs, grad, strict=True))


def _wraps_one_gradient(grad: Any, input_is_array: bool) -> bool:
    if not isinstance(grad, tuple | list) or len(grad) != 1:
        return False
    return isinstance(grad, tuple) or (input_is_array and isinstance(grad[0], np.ndarray | Value))


def resolved(name: str, gradient: Any, known: Collection[str]) -> Iterator[tuple[str, Array]]:
    """The gradient under its name or, if that names a list such as `zs`, its parts under theirs."""
    if gradient is None:
        return
    if name in known:
        yield name, _as_array(name, gradient)
        return
    is_array = isinstance(gradient, np.ndarray | Tensor) and gradient.ndim > 0
    parts = parts_of(list(gradient) if is_array else gradient)
    if not (parts and any(other.startswith(f"{name}[") for other in known)):
        raise UnknownName(
            f"check: {name!r} is neither an input nor a variable of f that depends on the inputs. "
            f"The known names are {listed(known)}."
        )
    for suffix, part in parts.items():
        yield from resolved(name + suffix, part, known)


class UnknownName(ValueError):
    """A gradient was given for something that the function does not have."""


def _as_array(name: str, gradient: Any) -> Array:
    if isinstance(gradient, Recovered):
        return gradient
    try:
        array = numbers_of(gradient)
    except ValueError:  # rows of unequal lengths
        array = np.array(None)
    if array.dtype.kind not in "biuf":
        raise TypeError(
            f"check: the gradient of {name} must be a real number or an array of them, but is a "
            f"{type(gradient).__name__} that holds something else."
        )
    return array


def listed(names: Collection[str], width: int = 600) -> str:
    """The names with commas between, cut short at `width`."""
    return textwrap.shorten(", ".join(names), width, placeholder=" ...")
