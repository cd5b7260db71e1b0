"""One NumPy call on tracers: as a view, as primitives, or left to NumPy in every call.

Each call first runs on the shadows. So NumPy itself decides the result's shape, dtype and layout,
and raises its own errors.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

import tinygrad_bp.compiler.tracing.tracer as tracers
from tinygrad_bp.compiler.graph import Call, Node, Result, View, dense
from tinygrad_bp.compiler.refusal import Untraceable
from tinygrad_bp.compiler.tracing import primitives
from tinygrad_bp.compiler.tracing.memory import Memory
from tinygrad_bp.engine import mode

if TYPE_CHECKING:
    from tinygrad_bp.compiler.tracing.trace import Trace
    from tinygrad_bp.compiler.tracing.tracer import Tracer

# Given the result on the shadows and the arguments, the same as primitives; None if there are none.
Lowering = Callable[..., View | None]

NUMBERS = (np.ndarray, np.generic, float, int)


def leaves(nest: Any) -> Iterator[Any]:
    """Everything inside nested tuples, lists and dicts."""
    if isinstance(nest, tuple | list | dict):
        for item in nest.values() if isinstance(nest, dict) else nest:
            yield from leaves(item)
    else:
        yield nest


def replaced(nest: Any, change: Callable[[Any], Any]) -> Any:
    """The nest, with change(leaf) for each leaf."""
    if isinstance(nest, dict):
        return {key: replaced(item, change) for key, item in nest.items()}
    if not isinstance(nest, tuple | list):
        return change(nest)
    return getattr(type(nest), "_make", type(nest))([replaced(item, change) for item in nest])


def is_tracer(thing: Any) -> bool:
    """isinstance cannot tell, since a tracer claims its shadow's class."""
    return type(thing) is tracers.Tracer


def varies(nest: Any) -> bool:
    """Whether anything in it may differ from call to call."""
    return any(is_tracer(leaf) and leaf.varies for leaf in leaves(nest))


def shadows(nest: Any) -> Any:
    """The nest with each tracer's numbers in its place."""
    return replaced(nest, lambda leaf: leaf.numbers() if is_tracer(leaf) else leaf)


def view_of(thing: Any, dtype: Any = None) -> View:
    """A tracer, an array or a number as it is now, as a view in the graph."""
    if is_tracer(thing) and thing.varies:
        view: View = thing.place._replace(node=thing.memory.node)
        return view if dtype is None else primitives.cast(view, dtype)
    return primitives.constant(np.asarray(shadows(thing), dtype))


def order_of(result: Any) -> list[int]:
    """The order in which a result's axes lie in memory."""
    return View(None, np.shape(result), np.asarray(result).strides).memory_order()


def standing_for(result: Any, view: View) -> Tracer:
    """A tracer on new memory, which holds `view` and is like `result` in every way."""
    array = np.asarray(result)
    if not (array.flags.forc or array.transpose(order_of(array)).flags.c_contiguous):
        result = array = array.copy(order="K")
    view = primitives.laid_out(primitives.cast(view, array.dtype), order_of(array))
    assert view.size == array.size
    return tracers.Tracer(result, Memory(array, view.node))


def run(function: Callable[..., Any], lower: Lowering | None, /, *args: Any, **kwargs: Any) -> Any:
    """function(*args, **kwargs), for a function that only reads its arguments."""
    trace = mode.tracer
    if not tracers.is_traced([args, kwargs]):
        return function(*shadows(args), **shadows(kwargs))
    if not varies([args, kwargs]):
        return on_constants(function, args, kwargs)
    result = _traced(trace, function, lower, args, kwargs)
    # No stand-in could pass for `is True`, so Python's bool is settled at once, like a branch.
    return bool(result) if result.__class__ is bool else result


def _traced(
    trace: Trace, function: Callable[..., Any], lower: Lowering | None, args: Any, kwargs: Any
) -> Any:
    result = trace.on_shadows(function, args, kwargs)
    if lower is not None and isinstance(result, NUMBERS):
        if not np.size(result):
            return tracers.Tracer(result, Memory(np.asarray(result)))
        view = lower(result, *args, **kwargs)
        if view is not None:
            return standing_for(result, view)
    if any(_sharer(leaf, [args, kwargs]) is not None for leaf in leaves(result)):
        trace.refuse(f"{function.__name__} makes a view that cannot be traced")
    return left_to_numpy(trace, function, args, kwargs, result)


def on_constants(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    def adopt(leaf: Any) -> Any:
        if type(leaf) is not np.ndarray:
            return leaf
        source = _sharer(leaf, [args, kwargs])
        if is_tracer(source):
            return tracers.Tracer(leaf, source.memory)
        return leaf if source is not None else tracers.Tracer(leaf, Memory(leaf))

    return replaced(function(*shadows(args), **shadows(kwargs)), adopt)


def _sharer(array: Any, nest: Any) -> Any:
    """The tracer or array in the nest whose memory the array shares, if there is one."""
    if isinstance(array, np.ndarray):
        for leaf in leaves(nest):
            if isinstance(leaf, np.ndarray) and np.may_share_memory(array, shadows(leaf)):
                return leaf
    return None


def rearranged(function: Callable[..., Any], x: Tracer, /, *args: Any, **kwargs: Any) -> Any:
    """function(x, ...), for a function that makes a view, or else reshapes a copy."""
    if not tracers.is_traced(x):
        return function(x.numbers(), *args, **kwargs)
    result = function(x.shadow, *args, **kwargs)
    if isinstance(result, np.ndarray) and np.may_share_memory(result, x.shadow):
        return tracers.Tracer(result, x.memory)
    if not x.varies or not np.size(result):
        return tracers.Tracer(result, Memory(np.asarray(result)))
    if np.ndim(x.shadow) == 0:
        return standing_for(result, view_of(x).stretched(np.shape(result)))
    order = kwargs.get("order", args[-1] if args and isinstance(args[-1], str) else "C")
    if order != "C" or np.size(result) != x.shadow.size:
        return left_to_numpy(x.trace, function, (x, *args), kwargs, result)
    in_rows = primitives.laid_out(view_of(x), range(x.shadow.ndim))
    return standing_for(result, dense(in_rows.node, np.shape(result)))


def left_to_numpy(
    trace: Trace,
    function: Callable[..., Any],
    args: Any,
    kwargs: dict[str, Any],
    result: Any,
    generator: Any = None,
) -> Any:
    """Have every call run the function itself. `result` is what it gave on the shadows."""
    operands: list[View] = []

    def hollowed(leaf: Any) -> Any:
        if is_tracer(leaf) and leaf.varies:
            operands.append(view_of(leaf))
            return _Hole(len(operands) - 1, type(leaf.shadow))
        return shadows(leaf).copy(order="K") if isinstance(leaf, np.ndarray) else shadows(leaf)

    template = replaced((args, kwargs), hollowed)

    def call(*arrays: Any) -> list[Any]:
        args, kwargs = replaced(template, lambda x: x.filled(arrays) if type(x) is _Hole else x)
        return [leaf for leaf in leaves(function(*args, **kwargs)) if leaf is not None]

    node = Call(0, primitives.BOOL, call, tuple(operands), [], generator, from_data=True)
    trace.effects[node] = None

    def traced(leaf: Any) -> Any:
        if leaf is None:
            return None
        if not isinstance(leaf, NUMBERS):
            trace.refuse(f"{function.__name__} returns a {type(leaf).__name__}")
        own = leaf.copy(order="K") if isinstance(leaf, np.ndarray) else leaf
        array = np.asarray(own)
        dtype = primitives.storable(array.dtype)
        part = Result(array.size, dtype, node, len(node.results), from_data=True)
        node.results.append(dense(Node(array.size, dtype), array.shape, order_of(array)))
        return tracers.Tracer(own, Memory(array, part))

    if result is None:
        raise Untraceable(f"{function.__name__} works in place, which cannot be traced")
    return replaced(result, traced)


class _Hole:
    """Where an operand goes among a function's arguments."""

    def __init__(self, position: int, kind: type) -> None:
        self.position, self.kind = position, kind

    def filled(self, arrays: Any) -> Any:
        array = arrays[self.position]
        return array if self.kind is np.ndarray else self.kind(array[()])
