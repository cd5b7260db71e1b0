"""tensor.grad_fn: the graph under PyTorch's names, for programs that print it or walk it."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from tinygrad_bp.engine import Node
from tinygrad_bp.value.apply import wrap
from tinygrad_bp.value.scalar_node import ScalarNode
from tinygrad_bp.value.views import current_node

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor, Value

V = TypeVar("V", bound="Value")


class GradFn:
    """One step of the backward pass. Its class is named after the op, as in MulBackward0."""

    def __init__(self, node: Node) -> None:
        self._node = node

    def name(self) -> str:
        """The name of its class."""
        return type(self).__name__

    @property
    def next_functions(self) -> tuple[tuple[GradFn | None, int], ...]:
        """For each input, the step that follows, or None if the input needs no gradient."""
        node = self._node
        steps = [_face(parent) if parent else None for parent in node.parents]
        if self.name() == "AddmmBackward0" and node.op and node.op.name == "linear":
            x, weight, bias = steps
            steps = [bias, x, weight and TBackward0(weight._node)]
        elif node.op and node.op.name in ("add", "mul") and _is_number(node.values[1]):
            steps.reverse()  # PyTorch records 2 * x as x * 2
        return tuple((step, 0) for step in steps)

    def __repr__(self) -> str:
        return f"<{self.name()} object at {id(self):#x}>"


class AccumulateGrad(GradFn):
    """The last step on a path: adding to the .grad of a leaf."""

    @property
    def variable(self) -> Value:
        """The leaf: its numbers and its .grad."""
        node = self._node
        if isinstance(node, ScalarNode):
            return node.scalar
        return wrap(node.values[0], node.versions[0], node)


class TBackward0(GradFn):
    """The transpose of a linear layer's weight, which is a step of its own in PyTorch."""

    @property
    def next_functions(self) -> tuple[tuple[GradFn | None, int], ...]:
        """The step of the weight."""
        return ((_face(self._node), 0),)


def grad_fn(tensor: Tensor) -> GradFn | None:
    """The op that computed it; None for a leaf."""
    node = current_node(tensor)
    return _face(node) if node and node.op else None


def named(result: V, name: str) -> V:
    """Give a newly computed result the grad_fn name that it has in PyTorch."""
    node = result._node
    if node is not None and node.op is not None:
        node.backward_name = name
    return result


# Programs that walk the graph know a step again by its identity, for as long as they hold it.
_faces: weakref.WeakValueDictionary[int, GradFn] = weakref.WeakValueDictionary()


def _face(node: Node) -> GradFn:
    kind = _class_named(_name(node)) if node.op else AccumulateGrad
    return _faces.setdefault(node.order, kind(node))


@functools.cache
def _class_named(name: str) -> type[GradFn]:
    return type(name, (GradFn,), {})


def _name(node: Node) -> str:
    assert node.op is not None
    name = node.backward_name or _NAMES.get(node.op.name)
    if name is None:
        return node.op.name.title().replace("_", "") + "Backward0"
    return name if isinstance(name, str) else name(node, *node.values[1:])


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _product(node: Node, a: Any, b: Any) -> str:
    names = {(1, 1): "Dot", (2, 1): "Mv", (2, 2): "Mm"}
    if (a.ndim, b.ndim) == (1, 2):
        return "SqueezeBackward4"
    return names.get((a.ndim, b.ndim), "UnsafeView") + "Backward0"


def _linear(node: Node, x: Any, weight: Any, bias: Any) -> str:
    if bias is None:
        return _product(node, x, weight)
    return "AddmmBackward0" if x.ndim == 2 else "ViewBackward0"


def _index(node: Node, x: Any) -> str:
    parts = node.options["index"]
    if any(isinstance(part, np.ndarray) for part in parts):
        return "IndexBackward0"
    effective = [part for part in parts if part is not ... and part != slice(None)]
    if not effective:
        return "SliceBackward0" if len(parts) > 1 else "AliasBackward0"
    names = {int: "Select", slice: "Slice"}
    return names.get(type(effective[-1]), "Unsqueeze") + "Backward0"


def _whole_or_part(whole: str, part: str) -> Callable[..., str]:
    return lambda node, x: part if node.shape else whole


# By op, the names that are not simply the op's own in CamelCase.
_NAMES: dict[str, str | Callable[..., str]] = {
    "assign": "CopySlices",
    "broadcast": "ExpandBackward0",
    "cast": "ToCopyBackward0",
    "copy": "CloneBackward0",
    "cross_entropy": "NllLossBackward0",
    "div": lambda node, a, b: "MulBackward0" if _is_number(a) else "DivBackward0",
    "index": _index,
    "linear": _linear,
    "matmul": _product,
    "max": _whole_or_part("MaxBackward1", "AmaxBackward0"),
    "mean": _whole_or_part("MeanBackward0", "MeanBackward1"),
    "min": _whole_or_part("MinBackward1", "AminBackward0"),
    "pow": lambda node, a, b: f"PowBackward{0 if _is_number(b) else 2 if _is_number(a) else 1}",
    "reshape": "ViewBackward0",
    "square": "PowBackward0",
    "sub": lambda node, a, b: "RsubBackward1" if _is_number(a) else "SubBackward0",
    "sum": _whole_or_part("SumBackward0", "SumBackward1"),
}
