"""In-place updates. The memory changes, and the graph gains a node for the new contents."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

import tinygrad_bp.value as kinds
from tinygrad_bp.engine import Dropped, Node, clock, mode
from tinygrad_bp.ops import indexing
from tinygrad_bp.value.apply import QUIET, record, wrap
from tinygrad_bp.value.views import current_node, links, move

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor


def update(target: Tensor, function: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
    """Write function(target, ...) into `target`: what x.add_(y) and x += y do."""
    check_writable(target)
    operands = [target, *args]
    if mode.recording and any(map(_is_tracked, [*operands, *kwargs.values()])):
        operands = [_spared(operand, target) for operand in operands]
        kwargs = {name: _spared(operand, target) for name, operand in kwargs.items()}
    result = function(*operands, **kwargs)

    new, old = result._array, target._array
    if new.shape != old.shape:
        raise RuntimeError(
            f"an in-place update cannot put a result of shape {new.shape} into a tensor of shape "
            f"{old.shape}. Write x = x + y rather than x += y."
        )
    if new.dtype != old.dtype:
        if new.dtype.kind != old.dtype.kind and old.dtype.kind != "f" and not _fits(new, old):
            raise RuntimeError(
                f"an in-place update cannot put a {new.dtype} result into a {old.dtype} tensor. "
                "Write x = x / y rather than x /= y, or convert x with .float() first."
            )
        result = result.to(target.dtype)
    old[...] = result._array
    target._version.touch()
    if mode.recording and result._node is not None:
        _reroute(target, result._node)
    return target


def _spared(operand: Any, target: Tensor) -> Any:
    """The operand, copied if writing to `target` would change it: a rule may need its numbers."""
    if isinstance(operand, kinds.Tensor) and operand._version is target._version:
        return wrap(operand._array.copy(), node=current_node(operand))
    return operand


def assign(target: Tensor, index: indexing.Index, values: Any) -> Tensor:
    """Write `values` at a NumPy index: what x[index] = values and x.copy_(values) do."""
    check_writable(target)
    if type(values) in (int, float) and target._array.dtype.kind == "f":
        values = wrap(QUIET.copy().run(np.array, values, target._array.dtype))
    values = kinds.Tensor._of(values, target.dtype)
    while values.ndim and values.shape[0] == 1:
        values = values[0]  # NumPy drops these too, and the gradient must match

    try:
        QUIET.copy().run(indexing.write_at, target._array, index, values._array)
    except (ValueError, TypeError):
        raise RuntimeError(
            f"cannot assign values of shape {values._array.shape} to a selection of shape "
            f"{target._array[index].shape}; they must broadcast to it"
        ) from None
    target._version.touch()
    if mode.recording and target.is_floating_point():
        written, index = _in_source(target, index)
        node = _assignment(written, index, values)
        if node is not None:
            _reroute(written, node)
    return target


def _in_source(target: Tensor, index: indexing.Index) -> tuple[Tensor, indexing.Index]:
    """x[a][b] as one place in x, if it can be. Backward then need not pay for all of x[a]."""
    view = target._view
    if view is None or view.op is not indexing.select or not view.find_source():
        return target, index
    whole = indexing.chained(view.source_array.shape, view.options["index"], index)
    return (target, index) if whole is None else (view.source, whole)


def _assignment(target: Tensor, index: indexing.Index, values: Tensor) -> Node | None:
    """The node for an assignment whose numbers are in place already."""
    parents = [current_node(target), current_node(values)]
    if not any(parents):
        return None
    arrays = [target._array, target._array, values._array]
    versions = [target._version, target._version, values._version]
    return record(indexing.assign, parents, arrays, versions, {"index": index})


def _reroute(target: Tensor, node: Node) -> None:
    """Make `node` the history of `target`, and pass the change up to whatever it is a view of."""
    current_node(target)
    move(target, node)
    for tensor, view in links(target):
        source = view.source
        if view.op is indexing.select:
            written = _assignment(source, view.options["index"], tensor)
        else:
            # Other views only rearrange their source, and their rule arranges it back.
            undo = view.op.rules[0]
            assert undo is not None
            written = undo(tensor, None, Dropped(source._array), **view.options)._node
        assert written is not None
        move(source, written)
    # Each view is now taken afresh, so that its hooks see its own uses and not its source's.
    target._version.rerouted_at = next(clock)


def _is_tracked(operand: Any) -> bool:
    return isinstance(operand, kinds.Value) and operand.requires_grad


def _fits(new: Any, old: Any) -> bool:
    """Whether a result of another kind can go into an integer or bool array."""
    return bool(new.dtype.kind != "f" and old.dtype.kind != "b")


def check_writable(target: Tensor) -> None:
    """Refuse a write that the memory or the graph cannot take."""
    if not target._array.flags.writeable:
        raise RuntimeError(
            "this tensor cannot be changed in-place: it is read-only, or comes from expand(), "
            "where many entries share one place in memory. Change a .clone() of it."
        )
    if not mode.recording:
        return
    owner = target
    for _, view in links(target):
        owner = view.source
    if owner._node is None:
        return
    if owner._node.op is None:
        raise RuntimeError(
            "a leaf tensor that requires grad, or a view of one, cannot be changed in-place while "
            "operations are recorded. To update a weight, do it inside `with no_grad():`."
        )
    if current_node(target) is None:
        raise RuntimeError(
            "a view that was made under no_grad() cannot be changed in-place outside it. "
            "Make the view and the change in the same mode."
        )
