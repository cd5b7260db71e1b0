"""The stand-in for an array or a number, which records what is done with it.

It is no subclass of ndarray, so NumPy cannot reach its numbers without asking.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_bp.compiler.tracing import dispatch, functions, indexing
from tinygrad_bp.compiler.tracing.memory import Memory
from tinygrad_bp.engine import mode

if TYPE_CHECKING:
    from tinygrad_bp.compiler.graph import View
    from tinygrad_bp.compiler.tracing.trace import Trace

# NumPy's functions, methods and attributes by name. What is in no list is left to NumPy.
_DESCRIBING = {"shape", "ndim", "size", "dtype", "itemsize", "nbytes", "strides", "flags"}
_DESCRIBING |= {"result_type", "may_share_memory", "shares_memory"}
_MAKING = {"zeros_like", "ones_like", "empty_like"}
_REARRANGING = {"reshape", "ravel", "transpose", "swapaxes", "moveaxis", "squeeze", "expand_dims"}
_REARRANGING |= {"broadcast_to", "diagonal", "flip", "atleast_1d", "atleast_2d"}
_COMPUTING = {"cumsum", "cumprod", "prod", "mean", "std", "var", "round", "repeat", "take"}
_COMPUTING |= {"argsort", "flatten", "trace", *functions.LOWERINGS}
_COUNTING = {"nonzero", "flatnonzero", "argwhere", "unique", "bincount"}


def is_traced(nest: Any) -> bool:
    """Whether its tracers belong to this thread's trace. To anyone else they are plain arrays."""
    found = [leaf for leaf in dispatch.leaves(nest) if type(leaf) is Tracer]
    if mode.tracer is None or not any(leaf.trace is mode.tracer for leaf in found):
        return False
    mode.tracer.require_open()
    return True


def _operator(function: Callable[..., Any], ufunc: np.ufunc, swapped: bool = False) -> Any:
    def method(*operands: Any) -> Any:
        if not all(isinstance(x, (*dispatch.NUMBERS, list, tuple)) for x in operands):
            return NotImplemented
        operands = operands[::-1] if swapped else operands
        lower = functools.partial(functions.elementwise, ufunc)
        result = dispatch.run(function, lower, *operands)
        kind = type(result.shadow) if type(result) is Tracer else None
        if kind is float and ufunc in (np.divide, np.power):
            mode.tracer.check(np.isfinite(result))  # where Python would raise
        elif kind is int and ufunc in (np.add, np.subtract, np.multiply):
            roughly = function(*[x * 1.0 for x in operands])
            mode.tracer.check(np.abs(roughly) < 2.0**63)  # past which Python's ints grow longer
        return result

    return method


def _operators(function: Callable[..., Any], ufunc: np.ufunc) -> tuple[Any, Any, Any]:
    """The methods for x + y, y + x and x += y."""
    plain = _operator(function, ufunc)

    def in_place(self: Tracer, other: Any) -> Any:
        return ufunc(self, other, out=self) if isinstance(self, np.ndarray) else plain(self, other)

    return plain, _operator(function, ufunc, swapped=True), in_place


def _conversion(convert: Callable[..., Any], what: str) -> Any:
    """A way out to Python, which is open only to what is the same in every call, or is checked."""

    def method(self: Tracer, *args: Any) -> Any:
        if is_traced(self) and self.varies:
            if dispatch.view_of(self).node.from_data:
                self.trace.refuse(f"it turns a tensor's numbers into {what}")
            self.trace.check(self == self.shadow)
            if isinstance(self, float) and self.shadow == 0:  # -0.0 would pass for 0.0
                self.trace.check(np.reciprocal(self) == np.reciprocal(self.shadow))
        return convert(self.numbers(), *args)

    return method


class Tracer:
    """An array, a NumPy scalar or a Python number in a dry run.

    shadow  what it holds in this run, on memory that is the trace's own
    memory  the block that it lies in, which knows the node that holds it in every run
    """

    original: Any = None  # the array that an input stands in for

    def __init__(self, shadow: Any, memory: Memory, trace: Trace | None = None) -> None:
        self.shadow = shadow
        self.memory = memory
        self.trace: Trace = trace or mode.tracer

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that isinstance takes the branch that it takes without a trace."""
        return type(self.shadow)

    @property
    def varies(self) -> bool:
        """Whether its numbers may be others in another call."""
        return self.memory.node is not None and np.size(self.shadow) > 0

    @functools.cached_property
    def place(self) -> View:
        """Where it lies in its memory."""
        is_array = isinstance(self.shadow, np.ndarray)
        return self.memory.locate(self.shadow if is_array else self.memory.array)

    def numbers(self) -> Any:
        """The shadow; but another thread, which met an input by chance, gets the real array."""
        own = mode.tracer is self.trace or self.original is None
        return self.shadow if own else self.original

    # NumPy's protocols

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **how: Any) -> Any:
        if any(hasattr(x, "__apply_op__") and type(x) is not Tracer for x in inputs):
            return NotImplemented  # a Tensor records the call
        function = getattr(ufunc, method)
        if not is_traced([inputs, how]):
            return function(*dispatch.shadows(inputs), **dispatch.shadows(how))
        if method == "at":
            self.trace.refuse(f"np.{ufunc.__name__}.at cannot be traced")
        lower: dispatch.Lowering | None = None
        (out,) = how.pop("out", [None])
        if method == "reduce":
            lower = functions.reduction(ufunc, default_axis=0)
        elif method == "__call__" and not how:
            lower = functools.partial(functions.elementwise, ufunc)
        result = dispatch.run(function, lower, *inputs, **how)
        if out is None:
            return result
        if "where" in how or not np.can_cast(result.dtype, out.dtype, "same_kind"):
            self.trace.refuse(f"np.{ufunc.__name__} with this out= cannot be traced")
        out[...] = result
        return out

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if any(hasattr(kind, "__apply_op__") and kind is not Tracer for kind in types):
            return NotImplemented
        return self._call(function.__name__, function, *args, **kwargs)

    def _call(self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if name in _DESCRIBING or not is_traced([args, kwargs]):
            return function(*dispatch.shadows(args), **dispatch.shadows(kwargs))
        if name in _MAKING:
            maker = np.ones_like if name == "ones_like" else np.zeros_like
            return self.trace.hold(maker(*dispatch.shadows(args), **kwargs))
        if name == "full_like":
            filled = self._call("zeros_like", np.zeros_like, args[0], *args[2:], **kwargs)
            filled[...] = args[1]
            return filled
        if name in _REARRANGING and args[0] is self:
            return dispatch.rearranged(function, *args, **kwargs)
        if name == "astype":
            return self.astype(*args[1:], **kwargs)
        if dispatch.varies(args) and (name in _COUNTING or (name == "where" and len(args) == 1)):
            raise indexing.ShapeDependsOnData(f"the shape that {name} gives depends on the data")
        if (out := kwargs.pop("out", None)) is not None:
            out[...] = self._call(name, function, *args, **kwargs)
            return out
        return dispatch.run(function, functions.LOWERINGS.get(name), *args, **kwargs)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if is_traced(self):
            if self.varies:
                self.trace.refuse("it turns a tensor's numbers into a NumPy array")
            self.memory.exposed |= not copy
        return np.array(self.numbers(), dtype, copy=copy)

    def __apply_op__(self, op: Any, *inputs: Any, **options: Any) -> Any:
        for other in inputs:
            if type(other) is not Tracer and hasattr(other, "__apply_op__"):
                return other.__apply_op__(op, *inputs, **options)
        if not is_traced(self):
            return op(*dispatch.shadows(inputs), **dispatch.shadows(options))
        output = self.trace.forward(op, *inputs, **options)
        return output[0] if op.keeps else output

    # An array's methods

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.numbers(), name)
        if name in _DESCRIBING or not is_traced(self):
            return found
        if name in ("T", "mT"):
            return dispatch.rearranged(operator.attrgetter(name), self)
        if name in _REARRANGING or name in _COMPUTING:
            return functools.partial(self._call, name, getattr(type(self.shadow), name), self)
        if name.startswith("__"):  # such as __array_interface__, which would hand out the shadow
            raise AttributeError(name)
        self.trace.refuse(f"an array's .{name} cannot be traced")

    def astype(self, dtype: Any, order: str = "K", *, copy: bool = True) -> Any:
        """ndarray.astype."""
        if not copy and self.shadow.astype(dtype, order, copy=False) is self.shadow:
            return self
        return dispatch.run(type(self.shadow).astype, functions.converted, self, dtype, order)

    def view(self, dtype: Any = None) -> Any:
        """ndarray.view. Of other dtypes, it knows only that between signed and unsigned."""
        if dtype is None or dtype is np.ndarray:
            return self[...]
        kinds = {self.dtype.kind, np.dtype(dtype).kind}
        if not (kinds <= {"i", "u"} and np.dtype(dtype).itemsize == self.itemsize):
            self.trace.refuse("it reads an array's bits as another dtype")
        result = self.astype(dtype)
        result.flags.writeable = False  # since it is a copy
        return result

    def item(self, *position: Any) -> Any:
        """The entry as a Python number, which is still traced."""
        if type(self.shadow) in (bool, int, float):
            return self
        lower = None if position else functions.converted
        return dispatch.run(type(self.shadow).item, lower, self, *position)

    def fill(self, value: Any) -> None:
        """ndarray.fill."""
        self[...] = value

    def __getitem__(self, index: Any) -> Any:
        if not is_traced([self, index]):
            return self.numbers()[dispatch.shadows(index)]
        return indexing.read(self, index)

    def __setitem__(self, index: Any, values: Any) -> None:
        if not is_traced(self) or (
            self.memory.node is None and not dispatch.varies([index, values])
        ):
            if is_traced(self) and self.memory.exposed:
                self.memory.writable()
            self.numbers()[dispatch.shadows(index)] = dispatch.shadows(values)
        else:
            indexing.write(self, index, values)

    def __len__(self) -> int:
        return len(self.shadow)

    def __iter__(self) -> Iterator[Any]:
        return (self[position] for position in range(len(self)))

    # The ways out to Python

    def __bool__(self) -> bool:
        outcome = bool(self.numbers())
        if is_traced(self) and self.varies:
            self.trace.branch(self, outcome)
        return outcome

    __float__ = _conversion(float, "a Python float. Use .item() for float(), and tensors for math")
    __int__ = _conversion(int, "a Python int")
    __index__ = _conversion(operator.index, "a Python int")
    __round__ = _conversion(round, "a Python number")
    __hash__ = _conversion(hash, "a key")
    __format__ = _conversion(format, "text")
    __str__ = _conversion(str, "text")
    __repr__ = _conversion(repr, "text")
    tolist = _conversion(lambda array: array.tolist(), "a Python list")

    # Operators

    __add__, __radd__, __iadd__ = _operators(operator.add, np.add)
    __sub__, __rsub__, __isub__ = _operators(operator.sub, np.subtract)
    __mul__, __rmul__, __imul__ = _operators(operator.mul, np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _operators(operator.truediv, np.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators(operator.floordiv, np.floor_divide)
    __mod__, __rmod__, __imod__ = _operators(operator.mod, np.remainder)
    __pow__, __rpow__, __ipow__ = _operators(operator.pow, np.power)
    __matmul__, __rmatmul__, __imatmul__ = _operators(operator.matmul, np.matmul)
    __and__, __rand__, __iand__ = _operators(operator.and_, np.bitwise_and)
    __or__, __ror__, __ior__ = _operators(operator.or_, np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _operators(operator.xor, np.bitwise_xor)
    __eq__ = _operator(operator.eq, np.equal)
    __ne__ = _operator(operator.ne, np.not_equal)
    __lt__ = _operator(operator.lt, np.less)
    __le__ = _operator(operator.le, np.less_equal)
    __gt__ = _operator(operator.gt, np.greater)
    __ge__ = _operator(operator.ge, np.greater_equal)
    __neg__ = _operator(operator.neg, np.negative)
    __pos__ = _operator(operator.pos, np.positive)
    __abs__ = _operator(operator.abs, np.absolute)
    __invert__ = _operator(operator.invert, np.invert)
