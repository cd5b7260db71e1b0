"""Scalar: one Python float with its history, as in micrograd."""

from __future__ import annotations

import math
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, cast

import numpy as np

from tinygrad_bp.engine import Op, clock, mode
from tinygrad_bp.ops.arithmetic import add, mul
from tinygrad_bp.value import dtypes, gradients
from tinygrad_bp.value.apply import QUIET, apply
from tinygrad_bp.value.base import Value
from tinygrad_bp.value.scalar_node import CONSTANT, ScalarNode
from tinygrad_bp.value.size import Size

_new = object.__new__
_MICROGRAD_NAMES = {"add": "+", "sub": "-", "mul": "*", "div": "/", "pow": "^", "relu": "ReLU"}
_NUMBERS = (float, int, np.number, np.bool)


class Scalar(Value):
    """A Value that holds one number. Its .data and .grad are Python floats.

    A network of Scalars spends nearly all its time in + and *, and most of that on making
    objects. So a Scalar is its own graph node, and those two ops are written out by hand.
    """

    __slots__ = (
        "data",
        "grad",
        "_label",
        "_by_hand",  # set on what the user made a leaf, to tell a frozen weight from a result
        "_record",  # the op that made it; None for a leaf; CONSTANT if it needs no gradient
        "_order",  # when it was made
        "_visit",  # the last backward pass that found it
        # For + and *: the operands, and their numbers at the time.
        "_left",
        "_right",
        "_left_data",
        "_right_data",
        "_call",  # for other ops: (operands, (result, *inputs), options)
        "__weakref__",
    )

    data: float
    grad: float
    _label: str
    _by_hand: bool
    _record: Any
    _order: int
    _visit: object
    _left: Scalar
    _right: Scalar
    _left_data: float
    _right_data: float
    _call: tuple[list[Scalar], list[np.float64], dict[str, Any]]

    shape = Size()
    ndim = 0
    dtype = dtypes.float64

    def __new__(cls, data: Any, *, label: str = "") -> Scalar:
        scalar = _scalar(data, None)
        scalar._label = label
        scalar._by_hand = True
        return scalar

    def __add__(self, other: Any) -> Any:
        if type(other) is not Scalar or not mode.recording:
            if type(other) not in (float, int) or not mode.recording:
                return apply(add, self, other)
            other = _scalar(other, CONSTANT)
        if other._record is CONSTANT and self._record is CONSTANT:
            return _scalar(self.data + other.data, CONSTANT)
        out = _new(Scalar)
        out._left = self
        out._right = other
        out._left_data = a = self.data
        out._right_data = b = other.data
        out.data = a + b
        out.grad = 0.0
        out._record = add
        out._order = next(clock)
        out._visit = None
        return out

    def __mul__(self, other: Any) -> Any:
        if type(other) is not Scalar or not mode.recording:
            if type(other) not in (float, int) or not mode.recording:
                return apply(mul, self, other)
            other = _scalar(other, CONSTANT)
        if other._record is CONSTANT and self._record is CONSTANT:
            return _scalar(self.data * other.data, CONSTANT)
        out = _new(Scalar)
        out._left = self
        out._right = other
        out._left_data = a = self.data
        out._right_data = b = other.data
        out.data = a * b
        out.grad = 0.0
        out._record = mul
        out._order = next(clock)
        out._visit = None
        return out

    __radd__ = __add__
    __rmul__ = __mul__

    @staticmethod
    def _from_op(op: Op, inputs: Sequence[Any], options: dict[str, Any]) -> Any:
        """The result of an elementwise op, or None unless it is on Scalars and numbers alone."""
        operands = []
        numbers = []
        any_scalar = tracked = False
        for operand in inputs:
            if type(operand) is Scalar:
                any_scalar = True
                tracked = tracked or operand._record is not CONSTANT
            elif isinstance(operand, _NUMBERS):
                operand = _scalar(operand, CONSTANT)
            else:
                return None
            operands.append(operand)
            # Python's floats raise or turn complex where NumPy's give ∞ or NaN.
            numbers.append(np.float64(operand.data))
        if not any_scalar:
            return None

        result = QUIET.copy().run(op.forward, *numbers, **options)
        if not op.rules:
            return bool(result)
        if not (tracked and mode.recording):
            return _scalar(result, CONSTANT)
        if op is add or op is mul:
            return operands[0] + operands[1] if op is add else operands[0] * operands[1]
        out = _scalar(result, op)
        out._call = (operands, [np.float64(result), *numbers], options)
        return out

    def backward(self, retain_graph: bool | None = None, create_graph: bool = False) -> None:
        """Add this value's derivative to the .grad of each leaf, and set that of the rest.

        The graph stays, so backward can run again.
        """
        if create_graph:
            raise RuntimeError(
                "a Scalar's .grad is a plain float, which holds no graph. For a derivative that "
                "can be differentiated again, write autograd.grad(y, x, create_graph=True)."
            )
        if self._record is CONSTANT or not _sweep(self):
            gradients.backward(self)  # the general pass says what is wrong

    def clear_grad(self, set_to_none: bool = True) -> None:
        """Set .grad back to 0."""
        self.grad = 0.0

    def item(self) -> float:
        """The number, as a Python float."""
        return self.data

    def detach(self) -> Scalar:
        """The same number, outside the graph."""
        return _scalar(self.data, CONSTANT)

    @property
    def label(self) -> str:
        """The name that drawings show."""
        return getattr(self, "_label", "")

    @label.setter
    def label(self, label: str) -> None:
        self._label = label

    @property
    def is_leaf(self) -> bool:
        """Whether it was made by hand rather than computed."""
        return self._record is None or self._record is CONSTANT

    @property
    def requires_grad(self) -> bool:
        """Whether backward finds its gradient. Switch it off to freeze a leaf."""
        return self._record is not CONSTANT

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if self.is_leaf:
            self._record = None if wanted else CONSTANT
            self._by_hand = True
        elif not wanted:
            raise RuntimeError("only a leaf can be frozen; use .detach() on a computed value")

    def requires_grad_(self, requires_grad: bool = True) -> Scalar:
        """Set .requires_grad, and return the Scalar."""
        self.requires_grad = requires_grad
        return self

    @property
    def _node(self) -> ScalarNode | None:  # type: ignore[override]
        return ScalarNode(self) if self.requires_grad else None

    @property
    def _operands(self) -> Sequence[Scalar]:
        if self._record is add or self._record is mul:
            return (self._left, self._right)
        return () if self.is_leaf else self._call[0]

    # What micrograd programs read to draw a graph, or call to go back one step at a time

    @property
    def _prev(self) -> set[Scalar]:
        return set(self._operands[:1] if self._op.startswith("**") else self._operands)

    @property
    def _op(self) -> str:
        if self.is_leaf:
            return ""
        name: str = self._record.name
        if name == "pow" and not self._operands[1].requires_grad:
            return f"**{self._operands[1].data:g}"
        return _MICROGRAD_NAMES.get(name, name)

    def _backward(self) -> None:
        node = self._node
        for parent, share in node.send_back(np.float64(self.grad)) if node else ():
            cast(ScalarNode, parent).scalar.grad += float(share)

    def __bool__(self) -> bool:
        return bool(self.data)

    def __float__(self) -> float:
        if not self.requires_grad:
            return self.data
        raise TypeError(
            "turning a Value into a float would cut it from the graph. Write x.exp() rather than "
            "math.exp(x), or x.item() for the plain number."
        )

    def __format__(self, spec: str) -> str:
        return format(self.data, spec) if spec else repr(self)

    def __repr__(self) -> str:
        label = f", label={self.label!r}" if self.label else ""
        return f"Value(data={self.data}, grad={self.grad}{label})"

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is a new leaf with the same number, gradient and label."""
        state = {"grad": self.grad, "label": self.label, "requires_grad": self.requires_grad}
        return Scalar, (self.data,), (None, state)


def _scalar(number: Any, record: object) -> Scalar:
    scalar = _new(Scalar)
    scalar.data = float(number)
    scalar.grad = 0.0
    scalar._record = record
    scalar._order = next(clock)
    scalar._visit = None
    return scalar


@np.errstate(all="ignore")
def _sweep(root: Scalar) -> bool:
    """The engine's backward pass, cut down for Scalars. False if it met a NaN and undid itself."""
    visit = root._visit = object()
    unexplored = [root]
    computed = []
    leaves = []
    while unexplored:
        # Going down the right side first finds the nodes nearly in order, and sorting is quick.
        scalar = unexplored.pop()
        op = scalar._record
        if op is add or op is mul:
            operand = scalar._left
            if operand._visit is not visit:
                operand._visit = visit
                unexplored.append(operand)
            operand = scalar._right
            if operand._visit is not visit:
                operand._visit = visit
                unexplored.append(operand)
        elif op is None or op is CONSTANT:
            leaves.append((scalar, scalar.grad))
            continue
        else:
            for operand in scalar._call[0]:
                if operand._visit is not visit:
                    operand._visit = visit
                    unexplored.append(operand)
        scalar.grad = 0.0
        computed.append(scalar)

    root.grad += 1.0
    computed.sort(key=attrgetter("_order"), reverse=True)
    for scalar in computed:
        op = scalar._record
        g = scalar.grad
        if op is add:
            scalar._left.grad += g
            scalar._right.grad += g
        elif op is mul:
            scalar._left.grad += g * scalar._right_data
            scalar._right.grad += g * scalar._left_data
        else:
            operands, values, options = scalar._call
            for position, operand in enumerate(operands):
                rule = op.rules[position]
                if rule and operand._record is not CONSTANT:
                    operand.grad += float(rule(g, *values, **options))

    spoiled = math.isfinite(root.data) and any(
        math.isnan(leaf.grad) and not math.isnan(before) and leaf._record is None
        for leaf, before in leaves
    )
    for leaf, before in leaves:
        if spoiled or leaf._record is CONSTANT:
            leaf.grad = before
    return not spoiled
