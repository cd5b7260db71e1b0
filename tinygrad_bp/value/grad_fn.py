"""tensor.grad_fn: the graph under PyTorch's names, for programs that print it or walk it."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from tinygrad_bp.value import Value

V = TypeVar("V", bound="Value")


def named(result: V, name: str) -> V:
    """Give a newly computed result the grad_fn name that it has in PyTorch."""
    node = result._node
    if node is not None and node.op is not None:
        node.backward_name = name
    return result
