"""Making tensors, from data or from a shape."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

import tinygrad_bp.value as kinds
from tinygrad_bp.engine import mode
from tinygrad_bp.value.apply import QUIET, borrow, wrap
from tinygrad_bp.value.devices import require_cpu
from tinygrad_bp.value.dtypes import (
    dtype_of_number,
    get_default_dtype,
    numpy_dtype,
)
from tinygrad_bp.value.functions.keywords import common_keywords
from tinygrad_bp.value.memory_formats import numpy_order
from tinygrad_bp.value.missing import refuse_pytorch
from tinygrad_bp.value.size import Size, integers_from

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor

F = TypeVar("F", bound=Callable[..., Any])

_PYTHON_NUMBERS = {float, int, bool}


def takes_out(function: F) -> F:
    """Let a function that makes a tensor fill `out=` instead, in the dtype of that tensor."""
    writing = common_keywords(function)

    @functools.wraps(function)
    def call(*args: Any, out: Tensor | None = None, **options: Any) -> Any:
        if out is None:
            return function(*args, **options)
        return writing(*args, out=out, **{"dtype": out.dtype, **options})

    return cast(F, call)


def new_tensor(array: Any, device: Any, requires_grad: bool) -> Tensor:
    """A leaf around a new array: how every function that makes a tensor ends."""
    require_cpu(device)
    result = wrap(array)
    return result.requires_grad_() if requires_grad else result


def shape_from(arguments: tuple[Any, ...], size: Any = None) -> tuple[int, ...]:
    """The shape of a new tensor, from f(2, 3), f((2, 3)) or f(size=(2, 3))."""
    shape = integers_from(arguments, size)
    if shape and min(shape) < 0:
        raise RuntimeError(f"a tensor cannot have a negative length, as in {shape}")
    return shape


def tensor(
    data: Any, *, dtype: Any = None, device: Any = None, requires_grad: bool = False
) -> Tensor:
    """A copy of `data`: a number, nested lists, an array or a tensor.

    Python floats become the default dtype, float32. NumPy's numbers keep their own.
    """
    if isinstance(data, kinds.Tensor):
        data = data._array
    if mode.tracer and mode.tracer.owns(data):
        own = getattr(data, "dtype", None) or dtype_of_number(data)
        array = wrap(data)._array.astype(numpy_dtype(dtype, own), order="C")
        return new_tensor(array, device, requires_grad)
    leaves = _leaf_types(data)
    others = leaves - _PYTHON_NUMBERS
    if others and any(issubclass(kind, kinds.Scalar) for kind in others):
        raise TypeError(
            "tensor([a, b]) would cut these Values from the graph. Write stack([a, b]) to keep "
            "it, or use a.item() for the plain number."
        )
    if others and any(issubclass(kind, kinds.Tensor) for kind in others):
        data = _with_single_numbers(data)
    try:
        array = np.array(data, order="C")
    except ValueError as error:
        raise ValueError(
            "a tensor needs rows of equal length. Pad the shorter ones, or keep a list of tensors."
        ) from error
    if array.dtype == object and hasattr(data, "__array__"):
        array = np.array(array.tolist())  # a data frame whose columns differ in dtype
    if array.dtype.kind not in "biuf":
        raise TypeError(
            f"a tensor holds real numbers, and this data has other things ({array.dtype}), such "
            "as text or None. Convert or drop them first."
        )
    if dtype is None and array.dtype == np.float64 and not _holds_float64(data, leaves):
        dtype = get_default_dtype()
    wanted = numpy_dtype(dtype, array.dtype)
    if wanted != array.dtype and wanted.kind in "iu" and leaves <= {float, int}:
        array = np.array(data, wanted)  # refuses a number that does not fit, where a cast wraps it
    return new_tensor(QUIET.copy().run(array.astype, wanted, copy=False), device, requires_grad)


def _with_single_numbers(data: Any) -> Any:
    """In a list, a tensor of one entry counts as a number, whatever its shape."""
    if isinstance(data, list | tuple):
        return [_with_single_numbers(item) for item in data]
    if not isinstance(data, kinds.Tensor):
        return data
    array = np.array(data)
    return array.reshape(()) if array.size == 1 else array


def _leaves(data: Any) -> Any:
    """The innermost items of nested lists."""
    level = [data]
    while level and all(isinstance(item, list | tuple) for item in (level[0], level[-1])):
        try:
            level = list(itertools.chain.from_iterable(level))
        except TypeError:
            break  # ragged, which NumPy will report
    return level


def _leaf_types(data: Any) -> set[type]:
    if type(data) in _PYTHON_NUMBERS:
        return {type(data)}
    leaves = _leaves(data)
    if leaves:
        refuse_pytorch(leaves[0])
    return set(map(type, leaves))


def _holds_float64(data: Any, leaf_types: set[type]) -> bool:
    """Whether float64 is the data's own choice, and not just NumPy's reading of Python floats."""
    if leaf_types <= _PYTHON_NUMBERS:
        return False
    typed = (leaf for leaf in _leaves(data) if hasattr(leaf, "__array__"))
    return any(np.array(leaf).dtype == np.float64 for leaf in typed)


def from_numpy(ndarray: Any) -> Tensor:
    """A tensor on the array's own memory: a change to one shows in the other."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(
            f"from_numpy expects a NumPy array, not {type(ndarray).__name__}; use tensor(...)"
        )
    return borrow(ndarray.view(np.ndarray))


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    """`data` as a tensor, without a copy where it is a tensor or an array of the right dtype."""
    require_cpu(device)
    if isinstance(data, np.ndarray):
        data = from_numpy(data)
    if isinstance(data, kinds.Tensor):
        return data if dtype is None else data.to(dtype)
    return tensor(data, dtype=dtype)


def is_tensor(obj: Any) -> bool:
    """Whether `obj` is a Tensor."""
    return isinstance(obj, kinds.Tensor)


@takes_out
def full(
    size: Any,
    fill_value: Any,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor with `fill_value` in every entry."""
    if mode.recording and isinstance(fill_value, kinds.Value) and fill_value.requires_grad:
        raise TypeError(
            "full() would cut its fill value from the graph. Write ones(...) * value to keep it, "
            "or use value.item() for the plain number."
        )
    number = fill_value.item() if hasattr(fill_value, "item") else fill_value
    if not isinstance(number, int | float):
        raise TypeError(f"full takes one number to fill with, not {fill_value!r}")
    kind = numpy_dtype(dtype, dtype_of_number(number))
    if kind.kind in "iu" and not np.iinfo(kind).min <= number <= np.iinfo(kind).max:
        raise RuntimeError(f"{kind} cannot hold {number}; pass a dtype that can")
    return new_tensor(np.full(shape_from((size,)), number, kind), device, requires_grad)


@takes_out
def zeros(
    *shape: Any,
    size: Any = None,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor of zeros."""
    return new_tensor(np.zeros(shape_from(shape, size), numpy_dtype(dtype)), device, requires_grad)


@takes_out
def ones(
    *shape: Any,
    size: Any = None,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor of ones."""
    return new_tensor(np.ones(shape_from(shape, size), numpy_dtype(dtype)), device, requires_grad)


# Zeros cost no more than unset memory, and make every run the same.
empty = zeros


def full_like(
    input: Tensor, fill_value: Any, *, dtype: Any = None, memory_format: Any = None, **options: Any
) -> Tensor:
    """`fill_value` in the shape of `input` and, unless told otherwise, its dtype; in row order."""
    numpy_order(memory_format)  # refuses an unknown one
    input = kinds.Tensor._of(input)
    return full(input.shape, fill_value, dtype=numpy_dtype(dtype, input.dtype), **options)


def zeros_like(input: Tensor, **options: Any) -> Tensor:
    """Zeros in the shape of `input` and, unless told otherwise, its dtype."""
    return full_like(input, 0, **options)


def ones_like(input: Tensor, **options: Any) -> Tensor:
    """Ones in the shape of `input` and, unless told otherwise, its dtype."""
    return full_like(input, 1, **options)


empty_like = zeros_like


@takes_out
def eye(
    n: int,
    m: int | None = None,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """Ones on the diagonal and zeros elsewhere."""
    rows, columns = shape_from((n, n if m is None else m))
    return new_tensor(np.eye(rows, columns, dtype=numpy_dtype(dtype)), device, requires_grad)


def from_shape_or_data(arguments: tuple[Any, ...], dtype: Any, device: Any) -> Tensor:
    """What the classes make of their arguments: Tensor(2, 3) is a shape, Tensor([2, 3]) data."""
    if all(isinstance(argument, int | np.integer) for argument in arguments):
        return zeros(arguments or (0,), dtype=dtype, device=device)
    if len(arguments) > 1 or isinstance(arguments[0], float):
        raise TypeError("give either integers for a shape, or the data in one list")
    first = arguments[0]
    if isinstance(first, Size):
        return zeros(first, dtype=dtype, device=device)
    if isinstance(first, kinds.Tensor):
        return first.to(device, dtype)[...]  # a view, which stays in the graph
    return tensor(first, dtype=dtype, device=device)


class Methods:
    """The methods that make a new tensor, of the old one's dtype unless told otherwise."""

    __slots__ = ()

    def new_tensor(self: Any, data: Any, *, dtype: Any = None, **options: Any) -> Tensor:
        """A copy of `data`."""
        return tensor(data, dtype=dtype or self.dtype, **options)

    def new_full(
        self: Any, size: Any, fill_value: Any, *, dtype: Any = None, **options: Any
    ) -> Tensor:
        """`fill_value` in every entry."""
        return full(size, fill_value, dtype=dtype or self.dtype, **options)

    def new_zeros(self: Any, *shape: Any, dtype: Any = None, **options: Any) -> Tensor:
        """Zeros."""
        return zeros(*shape, dtype=dtype or self.dtype, **options)

    def new_ones(self: Any, *shape: Any, dtype: Any = None, **options: Any) -> Tensor:
        """Ones."""
        return ones(*shape, dtype=dtype or self.dtype, **options)

    def new(self: Any, *args: Any, device: Any = None) -> Tensor:
        """A tensor from a shape or from data, as Tensor(...) makes."""
        return from_shape_or_data(args, self.dtype, device)

    new_empty = new_zeros


__all__ = [
    "as_tensor",
    "empty",
    "empty_like",
    "eye",
    "from_numpy",
    "full",
    "full_like",
    "is_tensor",
    "ones",
    "ones_like",
    "tensor",
    "zeros",
    "zeros_like",
]
