"""Copies of a tensor, other dtypes, and the ways out to NumPy and Python."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

import tinygrad_bp.value as kinds
from tinygrad_bp.engine import mode
from tinygrad_bp.ops import shapes as ops
from tinygrad_bp.value import devices
from tinygrad_bp.value.apply import apply, wrap
from tinygrad_bp.value.dtypes import numpy_dtype

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor


def detach(input: Tensor) -> Tensor:
    """A tensor on the same memory, outside the graph."""
    return wrap(input._array, input._version)


def clone(input: Tensor) -> Tensor:
    """A copy that stays in the graph."""
    return apply(ops.copy, input, order="K")


def contiguous(input: Tensor) -> Tensor:
    """The tensor with its entries in row order in memory; itself if they are already."""
    return input if input._array.flags.c_contiguous else apply(ops.copy, input, order="C")


def to(
    input: Tensor,
    *targets: Any,
    dtype: Any = None,
    device: Any = None,
    non_blocking: bool = False,
    copy: bool = False,
) -> Tensor:
    """The tensor in another dtype, or in that of another tensor; itself if nothing changes."""
    for target in targets:
        if isinstance(target, kinds.Tensor):
            dtype = target.dtype
        elif isinstance(target, str | int | devices.device):
            device = target
        elif target is not None:
            dtype = target
    devices.require_cpu(device)
    wanted = numpy_dtype(dtype, input._array.dtype)
    if wanted == input._array.dtype:
        return clone(input) if copy else input
    return apply(ops.cast, input if wanted.kind == "f" else detach(input), dtype=wanted)


def item(input: Tensor) -> Any:
    """The only entry, as a Python number."""
    if input._array.size != 1:
        raise RuntimeError(
            f"a tensor of shape {input._array.shape} is not a single number. Reduce it with "
            ".mean(), .sum(), .any() or .all(), or use .tolist()."
        )
    return input._array.item()


def tolist(input: Tensor) -> Any:
    """The entries, as nested Python lists."""
    return input._array.tolist()


def numpy(input: Tensor, *, force: bool = False) -> NDArray[Any]:
    """A NumPy array on the same memory."""
    if not force:
        _refuse_to_cut(input)
    input._version.expose(input._array)
    return input._array.view()


def as_array(input: Tensor, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
    """What np.asarray(tensor) and np.array(tensor) call."""
    _refuse_to_cut(input)
    return np.array(input._array if copy else numpy(input), dtype, copy=copy)


def _refuse_to_cut(input: Tensor) -> None:
    if mode.recording and input.requires_grad:
        raise RuntimeError(
            "this tensor requires grad, and making plain data of it would cut the graph. Write "
            ".detach().numpy() or .item() for its numbers, or stack([a, b]) in the place of "
            "tensor([a, b]) to keep the graph."
        )
