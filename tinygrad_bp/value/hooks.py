"""Functions that run on a tensor's gradient as backward passes it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import tinygrad_bp.value as kinds
from tinygrad_bp.engine import mode
from tinygrad_bp.value.apply import wrap
from tinygrad_bp.value.gradients import node_of

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor


class RemovableHandle:
    """Takes a hook away again: by remove(), or at the end of a `with` block."""

    def __init__(self, remove: Callable[[], None]) -> None:
        self.remove = remove

    def __enter__(self) -> RemovableHandle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def register_hook(input: Tensor, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
    """Call hook(gradient) in each backward pass. A tensor it returns replaces the gradient."""
    node = node_of(input)
    removed = False

    def run(gradient: Any) -> Any:
        if removed:
            return gradient  # a change of dtype has copied the leaf, with its hooks
        # On a copy, since the same array may be the gradient of other nodes too.
        given = gradient.clone() if isinstance(gradient, kinds.Tensor) else wrap(gradient.copy())
        returned = hook(given)
        result = given if returned is None else kinds.Tensor._of(returned, given.dtype)
        result = result.to(given.dtype)
        if result.shape != given.shape:
            raise RuntimeError(
                f"a hook changed a gradient's shape from {tuple(given.shape)} to "
                f"{tuple(result.shape)}; it must return the same shape, or None"
            )
        return result if mode.recording else result._array.copy()

    def remove() -> None:
        nonlocal removed
        removed = True
        node.hooks = [other for other in node.hooks if other is not run]

    node.hooks = [*node.hooks, run]
    return RemovableHandle(remove)


def retain_grad(input: Tensor) -> None:
    """Have backward fill in the .grad of this computed tensor, as it does for a leaf."""
    node_of(input).retains_grad = True


def retains_grad(input: Tensor) -> bool:
    """Whether it is a computed tensor whose .grad backward fills in."""
    return not input.is_leaf and node_of(input).retains_grad
