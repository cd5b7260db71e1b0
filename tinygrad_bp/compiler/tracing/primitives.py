"""Making the nodes of a graph. Each function takes views, and returns a view of a new node."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from tinygrad_bp.compiler.graph import (
    Assignment,
    Computed,
    Constant,
    Filled,
    Lengths,
    Node,
    View,
    dense,
)
from tinygrad_bp.compiler.native.loops import SHARED_SIZE
from tinygrad_bp.compiler.native.operations import identity
from tinygrad_bp.compiler.native.target import host
from tinygrad_bp.compiler.refusal import Untraceable

BOOL, INT64, FLOAT64 = np.dtype(np.bool), np.dtype(np.int64), np.dtype(np.float64)

LONG_SUM = 4096  # entries, past which a running sum in float32 loses too many digits

_MADE: weakref.WeakValueDictionary[Any, Any] = weakref.WeakValueDictionary()


def _once(key: Any, make: Callable[[], Node]) -> Node:
    """The node with this recipe, so that what is asked for twice is computed once."""
    node = _MADE.get(key)
    if node is None:
        node = _MADE[key] = make()
    return node


def storable(dtype: Any) -> np.dtype[Any]:
    """The dtype, if kernels can hold it."""
    kind: np.dtype[Any] = np.dtype(dtype)
    if kind.kind not in "biuf" or kind.char in "eg" or not kind.isnative:
        raise Untraceable(f"it computes in {kind}, for which there is no machine code")
    return kind


def filled(value: Any, dtype: Any, size: int = 1) -> Node:
    """A node with one number in all its entries."""
    number = np.array(value, storable(dtype))[()]
    return _once((size, number.dtype, number.tobytes()), lambda: Filled(size, number.dtype, number))


def number(value: Any, dtype: Any) -> View:
    """A number with no dimensions."""
    return View(filled(value, dtype), (), ())


def constant(array: Any) -> View:
    """The numbers that an array holds now."""
    shape = array.shape
    unstretched = array[(*[slice(None if step else 1) for step in array.strides], ...)]
    order = View(None, shape, array.strides).memory_order()
    values = np.array(unstretched.transpose(order), storable(array.dtype), order="C").reshape(-1)
    bits = values.view(f"u{values.itemsize}")
    if not (bits != bits[:1]).any():
        node = filled(values[0] if values.size else 0, values.dtype, values.size)
    else:
        key = (values.dtype, values.tobytes())
        node = _once(key, lambda: Constant(values.size, values.dtype, values))
    return dense(node, unstretched.shape, order).stretched(shape)


def is_number(view: View, value: float) -> bool:
    """Whether every entry is known to be this number."""
    return isinstance(view.node, Filled) and bool(view.node.value == value)


def computed(size: int, dtype: Any, base: Node | None, *assignments: Assignment) -> Node:
    """`base` after the assignments, whose targets name no node."""
    assignments = tuple(each for each in assignments if each.target.size)

    def make() -> Node:
        node = Computed(size, storable(dtype), base, assignments)
        node.from_data = any(source.from_data for source in node.sources())
        return node

    return _once((size, dtype, base, assignments), make)


def _in_order(assignment: Assignment, order: Sequence[int]) -> Assignment:
    """The assignment, with its operands broadcast and its loops nested in this order."""
    shape = assignment.target.shape
    operands = tuple(view.stretched(shape).permuted(order) for view in assignment.operands)
    shifts = assignment.shifts and assignment.shifts.stretched(shape).permuted(order)
    target = assignment.target.stretched(shape).permuted(order)
    return Assignment(assignment.operation, operands, target, assignment.combine, shifts)


def mapped(operation: str, dtype: Any, *operands: View, order: Sequence[int] | None = None) -> View:
    """An elementwise operation. Unless told the order, it lays its result out as an operand is."""
    shape = np.broadcast_shapes(*[view.shape for view in operands])
    if order is None:
        stretched = [view.stretched(shape) for view in operands]
        order = min(stretched, key=lambda view: view.strides.count(0)).memory_order()
    target = dense(None, shape, order)
    assignment = _in_order(Assignment(operation, operands, target), order)
    return target._replace(node=computed(target.size, np.dtype(dtype), None, assignment))


def cast(view: View, dtype: Any) -> View:
    """The view in another dtype."""
    if view.dtype == dtype:
        return view
    if isinstance(view.node, Filled):
        return number(view.node.value.astype(dtype), dtype).stretched(view.shape)
    return mapped("cast", dtype, view)


def laid_out(view: View, order: Sequence[int]) -> View:
    """The view as the whole of a node, with its axes in this order: a copy only if need be."""
    target = dense(view.node, view.shape, order)
    if isinstance(view.node, Filled):
        return target._replace(node=filled(view.node.value, view.dtype, view.size))
    if view.size == view.node.size and view.permuted(order).walks_like(target.permuted(order)):
        return target
    return mapped("copy", view.dtype, view, order=order)


def added_to_part(a: View, b: View) -> View | None:
    """a + b, if one is zeros but for a part, as the gradient of x[i] is. The zeros cost nothing."""
    for total, sparse in (a, b), (b, a):
        node = sparse.node
        if not (isinstance(node, Computed) and isinstance(node.base, Filled)):
            continue
        if node.base.value != 0 or len(node.assignments) != 1 or total.shape != sparse.shape:
            continue
        (part,) = node.assignments
        adds = part.combine == "add" or (part.combine is None and part.shifts is None)
        few = part.operation == "copy" and part.target.size < node.size
        alike = total.covers_node() and sparse.covers_node() and total.walks_like(sparse)
        if adds and few and alike:
            summed = computed(node.size, node.dtype, total.node, part._replace(combine="add"))
            return total._replace(node=summed)
    return None


def shares(length: int) -> int | None:
    """Into how many pieces to cut a long sum, so that each thread sums the rows that it holds."""
    threads = host().threads
    return threads if 1 < threads <= length // 8 and length % threads == 0 else None


def reduced(view: View, axes: Collection[int], combine: str) -> View:
    """The view folded along `axes`, which stay with the length 1."""
    count = math.prod(view.shape[axis] for axis in axes)
    if count == 1:
        return view
    if combine == "add" and view.dtype == np.float32 and count > LONG_SUM:
        return cast(reduced(cast(view, FLOAT64), axes, combine), view.dtype)
    order = view.memory_order()
    outermost = next(axis for axis in order if view.shape[axis] > 1)
    if outermost in axes and view.size >= SHARED_SIZE and (pieces := shares(view.shape[outermost])):
        within = [axis + (axis >= outermost) for axis in axes]
        partial = reduced(view.cut(outermost, pieces), within, combine)
        return reduced(partial, [outermost], combine).without(outermost)
    result = dense(None, tuple(1 if i in axes else n for i, n in enumerate(view.shape)), order)
    folded = [axis in axes for axis in order if view.shape[axis] > 1]
    in_one_run = folded == sorted(folded)
    base = None if in_one_run else filled(identity(combine, view.dtype), view.dtype, result.size)
    assignment = Assignment("copy", (view,), result.stretched(view.shape), combine)
    node = computed(result.size, view.dtype, base, _in_order(assignment, order))
    return result._replace(node=node)


def written(
    place: View, value: View, combine: str | None = None, shifts: View | None = None
) -> Node:
    """The node of `place`, with `value` written there."""
    value = cast(value, place.dtype).stretched(place.shape)
    if combine is None and shifts is None and place.covers_node():
        node: Node = laid_out(value, place.memory_order()).node
        return node
    assignment = Assignment("copy", (value,), place._replace(node=None), combine, shifts)
    # Of two values that are scattered to one place, the later stays, so a scatter keeps its order.
    in_turn = shifts is not None and combine is None
    order = range(len(place.shape)) if in_turn else (value if shifts else place).memory_order()
    return computed(place.node.size, place.dtype, place.node, _in_order(assignment, order))


def joined(parts: Sequence[View], axis: int, dtype: Any, order: Sequence[int]) -> View:
    """The parts, end to end along an axis."""
    length = sum(part.shape[axis] for part in parts)
    result = dense(None, (*parts[0].shape[:axis], length, *parts[0].shape[axis + 1 :]), order)
    assignments, start = [], 0
    for part in parts:
        target = View(None, part.shape, result.strides, start * result.strides[axis])
        assignments.append(_in_order(Assignment("copy", (cast(part, dtype),), target), order))
        start += part.shape[axis]
    return result._replace(node=computed(result.size, dtype, None, *assignments))


def gathered(table: View, shifts: View) -> View:
    """Each entry of `table`, taken from `shifts` entries further on in its node."""
    return mapped("gather", table.dtype, table, shifts, order=range(len(table.shape)))


def contracted(a: View, b: View, target: View, size: int, overlaps: bool = False) -> Node:
    """A node of `size` entries, in which `target` holds a · b, summed where its stride is 0."""
    shape: Lengths = target.shape
    if not target.size:
        raise Untraceable("a product has no entries")
    operands = (a.stretched(shape), b.stretched(shape))
    assignment = Assignment("contract", operands, target, "add" if overlaps else None)
    return computed(size, a.dtype, filled(0, a.dtype, size) if overlaps else None, assignment)


def checked(condition: View, wanted: bool = True) -> Node:
    """A node that stops the program unless every entry is as wanted."""
    source = condition.node
    if isinstance(source, Computed) and source.base is None and condition.covers_node():
        # For all(x), or not any(x), the entries of x can be checked as they come.
        first = source.assignments[0]
        if first.combine == ("minimum" if wanted else "maximum"):
            return checked(first.operands[0], wanted)
    if not wanted:
        condition = mapped("invert", BOOL, condition)
    nowhere = View(None, (), ()).stretched(condition.shape)
    assignment = _in_order(Assignment("check", (condition,), nowhere), condition.memory_order())
    return computed(0, BOOL, None, assignment)
