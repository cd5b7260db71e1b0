"""How a tensor prints: as PyTorch prints it, so that a tutorial's output can be followed."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tinygrad_bp.value import dtypes

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor

_OPENING = "tensor("


@dataclasses.dataclass(frozen=True)
class _Options:
    precision: int = 4
    threshold: float = 1000
    edgeitems: int = 3
    linewidth: int = 80
    sci_mode: bool | None = None


_PROFILES = {
    "default": _Options(),
    "short": _Options(precision=2, edgeitems=2),
    "full": _Options(threshold=math.inf),
}
_options = _Options()


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Set the decimals, and beyond how many entries only `edgeitems` at each end are shown."""
    global _options
    if profile is not None and profile not in _PROFILES:
        raise ValueError(f"profile must be one of {', '.join(_PROFILES)}, not {profile!r}")
    given: dict[str, Any] = {
        "precision": precision,
        "threshold": threshold,
        "edgeitems": edgeitems,
        "linewidth": linewidth,
    }
    changes = {name: value for name, value in given.items() if value is not None}
    start = _options if profile is None else _PROFILES[profile]
    _options = dataclasses.replace(start, sci_mode=sci_mode, **changes)


def describe(tensor: Tensor) -> str:
    """The tensor's entries, with what else sets it apart."""
    array = tensor._array
    notes = []
    unremarkable = [dtypes.get_default_dtype()]
    if array.size:
        unremarkable += [dtypes.int64, dtypes.bool]
    elif array.ndim != 1:
        notes.append(f"size={array.shape}")
    if tensor.dtype not in unremarkable:
        notes.append(f"dtype={tensor.dtype}")
    if tensor.grad_fn:
        notes.append(f"grad_fn=<{tensor.grad_fn.name()}>")
    elif tensor.requires_grad:
        notes.append("requires_grad=True")

    text = _OPENING + (_entries(array) if array.size else "[]")
    used = len(text.rpartition("\n")[2]) + 2
    for note in notes:
        if used + len(note) + 2 > _options.linewidth:
            text += ",\n" + " " * len(_OPENING) + note
            used = len(_OPENING) + len(note)
        else:
            text += ", " + note
            used += len(note) + 2
    return text + ")"


def _entries(array: NDArray[Any]) -> str:
    edge = _options.edgeitems
    cut = [array.size > _options.threshold and length > 2 * edge for length in array.shape]
    for axis in np.flatnonzero(cut):
        array = np.take(array, [*range(edge), *range(-edge, 0)], axis)
    write, width = _number_format(array)

    def block(part: Any, axis: int) -> str:
        if axis == array.ndim:
            return write(part).rjust(width)
        indent = len(_OPENING) + axis
        items = [block(item, axis + 1) for item in part]
        below = array.ndim - axis - 1
        if cut[axis]:
            items.insert(edge, "..." if below or not edge else " ...")
        if not below:
            count = max(1, (_options.linewidth - indent) // (width + 2))
            items = [", ".join(items[at : at + count]) for at in range(0, len(items), count)]
        return "[" + ("," + "\n" * max(below, 1) + " " * (indent + 1)).join(items) + "]"

    return block(array.tolist(), 0)


def _number_format(array: NDArray[Any]) -> tuple[Callable[[Any], str], int]:
    """One way to write all these numbers, and the width of their column."""
    if array.dtype.kind != "f":
        return str, max((len(str(number)) for number in array.ravel().tolist()), default=1)

    # Zeros, infinities and NaN have no say in either.
    numbers = array[np.isfinite(array) & (array != 0)].tolist()
    sizes = [abs(number) for number in numbers] or [1.0]
    scientific = _options.sci_mode
    if scientific is None:
        scientific = max(sizes) / min(sizes) > 1000 or max(sizes) > 1e8 or min(sizes) < 1e-4
    if scientific:
        spec = f".{_options.precision}e"
    elif all(number.is_integer() for number in numbers):
        spec = "#.0f"  # as in "3."
    else:
        spec = f".{_options.precision}f"
    width = max((len(format(number, spec)) for number in numbers), default=1)
    return lambda number: format(number, spec), width
