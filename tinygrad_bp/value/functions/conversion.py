"""Copies of a tensor, other dtypes, and the ways out to NumPy and Python."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

import tinygrad_bp.value as kinds
from tinygrad_bp.engine import mode
from tinygrad_bp.ops import shapes as ops
from tinygrad_bp.value import devices, dtypes
from tinygrad_bp.value.apply import apply, wrap
from tinygrad_bp.value.dtypes import numpy_dtype
from tinygrad_bp.value.memory_formats import numpy_order
from tinygrad_bp.value.tensor_types import TENSOR_TYPES, dtype_named

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor


def detach(input: Tensor) -> Tensor:
    """A tensor on the same memory, outside the graph."""
    return wrap(input._array, input._version)


def detach_(input: Tensor) -> Tensor:
    """Take the tensor itself out of the graph."""
    if input.is_leaf:
        return input.requires_grad_(False)
    input._node = input._view = None
    return input


def numel(input: Tensor) -> int:
    """The number of entries."""
    return input._array.size


def is_floating_point(input: Tensor) -> bool:
    """Whether the entries are floats."""
    return input._array.dtype.kind == "f"


def clone(input: Tensor, *, memory_format: Any = None) -> Tensor:
    """A copy that stays in the graph."""
    return apply(ops.copy, input, order=numpy_order(memory_format))


def contiguous(input: Tensor) -> Tensor:
    """The tensor with its entries in row order in memory; itself if they are already."""
    return input if input._array.flags.c_contiguous else apply(ops.copy, input, order="C")


def resize_(input: Tensor, *shape: Any) -> Tensor:
    """Give the tensor itself a new shape, dropping entries from its end or adding zeros."""
    if input.requires_grad:
        raise RuntimeError("a tensor that requires grad cannot be resized; use .reshape(...)")
    if not input.is_contiguous():
        raise RuntimeError("resize_ needs entries in row order; call .contiguous() first")
    resized, entries = input.new_zeros(*shape), input.view(-1)
    if resized.numel() <= len(entries):
        resized = entries[: resized.numel()].view(resized.shape)
    else:
        resized.view(-1)[: len(entries)] = entries
    input.data = resized
    return input


def to(
    input: Tensor,
    *targets: Any,
    dtype: Any = None,
    device: Any = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: Any = None,
) -> Tensor:
    """The tensor in another dtype, or in that of another tensor; itself if nothing changes."""
    if len(targets) > 1:  # non_blocking and copy may come last, without their names
        switches = [target for target in targets if isinstance(target, bool)]
        targets, copy = targets[: len(targets) - len(switches)], copy or switches[1:] == [True]
    for target in targets:
        if isinstance(target, kinds.Tensor):
            dtype = target.dtype
        elif isinstance(target, str | int | devices.device):
            device = target
        elif target is not None:
            dtype = target
    devices.require_cpu(device)
    wanted = numpy_dtype(dtype, input._array.dtype)
    if wanted != input._array.dtype:
        input = apply(ops.cast, input if wanted.kind == "f" else detach(input), dtype=wanted)
    elif copy:
        input = clone(input)
    return contiguous(input) if memory_format and numpy_order(memory_format) == "C" else input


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


class Methods:
    """The functions above that are also methods of a Tensor, and the short forms of `to`."""

    __slots__ = ()

    clone = clone
    contiguous = contiguous
    detach = detach
    detach_ = detach_
    is_floating_point = is_floating_point
    item = item
    numel = nelement = numel
    numpy = numpy
    resize_ = resize_
    to = to
    tolist = tolist

    def cpu(self: Any) -> Tensor:
        """The tensor itself, since it is on the CPU already."""
        return to(self)

    def cuda(self: Any, *args: Any, **kwargs: Any) -> Tensor:
        """An error, since there is no CUDA."""
        return to(self, "cuda")

    def type_as(self: Any, other: Tensor) -> Tensor:
        """The tensor in the dtype of `other`."""
        return to(self, other)

    def type(self: Any, dtype: Any = None, non_blocking: Any = False) -> Any:
        """The tensor as a dtype or a type such as FloatTensor; with none, the name of its type."""
        if dtype is not None:
            return to(self, dtype=dtype_named(dtype))
        return next(name for name, its_dtype in TENSOR_TYPES.items() if its_dtype is self.dtype)

    def half(self: Any, memory_format: Any = None) -> Tensor:
        """The tensor as float16."""
        return to(self, dtypes.float16, memory_format=memory_format)

    def float(self: Any, memory_format: Any = None) -> Tensor:
        """The tensor as float32."""
        return to(self, dtypes.float32, memory_format=memory_format)

    def double(self: Any, memory_format: Any = None) -> Tensor:
        """The tensor as float64."""
        return to(self, dtypes.float64, memory_format=memory_format)

    def byte(self: Any, memory_format: Any = None) -> Tensor:
        """The tensor as uint8."""
        return to(self, dtypes.uint8, memory_format=memory_format)

    def char(self: Any, memory_format: Any = None) -> Tensor:
        """The tensor as int8."""
        return to(self, dtypes.int8, memory_format=memory_format)

    def short(self: Any, memory_format: Any = None) -> Tensor:
        """The tensor as int16."""
        return to(self, dtypes.int16, memory_format=memory_format)

    def int(self: Any, memory_format: Any = None) -> Tensor:
        """The tensor as int32."""
        return to(self, dtypes.int32, memory_format=memory_format)

    def long(self: Any, memory_format: Any = None) -> Tensor:
        """The tensor as int64."""
        return to(self, dtypes.int64, memory_format=memory_format)

    def bool(self: Any, memory_format: Any = None) -> Tensor:
        """The tensor as bool."""
        return to(self, dtypes.bool, memory_format=memory_format)


__all__ = ["clone", "detach", "is_floating_point", "numel"]
