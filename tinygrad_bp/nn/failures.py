"""What to say when a module is misused: which layer failed, why, and what to write instead."""

from __future__ import annotations

from collections.abc import Mapping
from traceback import walk_tb
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_bp.nn.attributes import Attributes
from tinygrad_bp.nn.tree import Tree
from tinygrad_bp.value import Tensor

if TYPE_CHECKING:
    from tinygrad_bp.nn.module import Module

_PLACE = "In layer "
_CONVERSIONS = {"float16": ".half()", "float32": ".float()", "float64": ".double()"}


def refuse_data(module: Module, *settings: object, call: str = "()(x)") -> None:
    """Catch `nn.ReLU(x)` and its like, which hand a layer its input in the place of a setting."""
    if any(map(_has_axes, settings)):
        name = type(module).__name__
        raise TypeError(
            f"{name} got a Tensor as a setting. Build it first, then call it: {name}{call}."
        )


def conversion(like: Tensor) -> str:
    """The call that gives a tensor or a model the dtype of `like`, such as `.float()`."""
    return _CONVERSIONS.get(like._array.dtype.name, f".to({like.dtype})")


def explain(error: Exception, module: Module, args: tuple[Any, ...]) -> None:
    """Note on `error` which layer failed. If its input was no data at all, raise that instead."""
    if isinstance(error, RecursionError):
        return  # there is no stack left to work with
    layer, inputs = _innermost_call(error) or (module, args)
    if layer is module:
        if args and _takes_a_tensor(module) and (found := _wrong_input(args[0])):
            raise TypeError(f"{type(module).__name__} takes a tensor, but got {found}") from None
        if hint := _slip_in_class(error, module):
            error.add_note(hint)
    _note_place(error, module, layer, inputs)


def _innermost_call(error: Exception) -> tuple[Module, tuple[Any, ...]] | None:
    """The first module that the error left, and its arguments, if that was before this one."""
    this, *deeper = (frame for frame, _ in walk_tb(error.__traceback__))
    calls = [frame.f_locals for frame in deeper if frame.f_code is this.f_code]
    return (calls[-1]["self"], calls[-1]["args"]) if calls else None


def _note_place(error: Exception, model: Module, layer: Module, args: tuple[Any, ...]) -> None:
    """Name `layer` as `model` knows it. Each module further out replaces the note by its own."""
    path = next((path for path, module, _ in Tree(model).walk() if module is layer), None)
    if path is None:  # made on the spot, so it keeps the name that it has
        return
    kind = type(layer).__name__
    name = f"{type(model).__name__}.{path} ({kind})" if path else kind
    inputs = f", called with {', '.join(map(_summary, args))}" if args else ""
    others = [note for note in getattr(error, "__notes__", ()) if not note.startswith(_PLACE)]
    vars(error)["__notes__"] = [*others, f"{_PLACE}{name}{inputs}."]


def _summary(value: object) -> str:
    if isinstance(value, Tensor):
        return f"{value._array.dtype} {tuple(value.shape)}"
    if isinstance(value, np.ndarray):
        return f"a NumPy array {value.shape}"
    return "None" if value is None else type(value).__name__


def _takes_a_tensor(module: Module) -> bool:
    """Whether it is one of our own layers or losses, and its input reached it as it was given."""
    home = getattr(module.forward, "__module__", None) or ""
    is_ours = home.startswith("tinygrad_bp.nn.layers.") and not home.endswith(".containers")
    return is_ours and not module._hooks


def _wrong_input(value: object) -> str | None:
    """What a layer was given, and the fix. None for a tensor, and for what can become one."""
    kind = type(value).__name__
    if value is None:
        return "None. Does the function that made it, such as forward, end with `return`?"
    if isinstance(value, Attributes):
        return (
            f"the module {kind} itself, not its output. Build a layer first and then call it, as "
            "in nn.ReLU()(x): each step has its own brackets."
        )
    if isinstance(value, Mapping):
        return f"a {kind} with the keys {list(value)[:5]}. Pass one of its entries."
    if hasattr(value, "dataset") and hasattr(value, "batch_size"):
        return f"a whole {kind}. Loop over its batches: `for x, y in loader:`."
    if not isinstance(value, tuple | list) or not value or not _has_axes(value[0]):
        return None
    parts = ", ".join(map(_summary, value[:3])) + (", ..." if len(value) > 3 else "")
    recurrent = (
        "A recurrent or attention layer returns a pair: write `output, _ = rnn(x)`, in a forward "
        "of your own rather than in a Sequential. "
    )
    return (
        f"a {kind} of {parts}. {recurrent if isinstance(value, tuple) else ''}"
        "Unpack a batch with `x, y = batch`, or join samples with stack(...)."
    )


def _has_axes(value: object) -> bool:
    return isinstance(value, Tensor) and value.ndim > 0


def _slip_in_class(error: Exception, module: Module) -> str | None:
    """The slip of the pen, in a user's own class, that one of Python's errors points to."""
    if isinstance(error, AttributeError) and error.obj is module:
        return (
            f"Set self.{error.name} in {type(module).__name__}.__init__, and check the spelling of "
            "both: __init__ has two underscores on each side."
        )
    if not isinstance(error, TypeError):
        return None
    if "'tuple' object is not callable" in str(error):
        for name, value in vars(module).items():
            if type(value) is tuple and len(value) == 1 and isinstance(value[0], Attributes):
                return f"self.{name} is a tuple. Remove the comma after `self.{name} = ...`."
    code = getattr(module.forward, "__code__", None)
    if "forward() takes" in str(error) and code and code.co_varnames[:1] != ("self",):
        return "The first parameter of forward must be self, as in `def forward(self, x):`."
    return None
