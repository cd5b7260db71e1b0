"""Function: an operation whose forward and backward the user writes, on Tensors."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tinygrad_bp.engine import Node, Op, mode, no_grad
from tinygrad_bp.value import Scalar, Tensor
from tinygrad_bp.value.apply import PRIVATE, record, wrap
from tinygrad_bp.value.functions.shapes import cat
from tinygrad_bp.value.grad_fn import named
from tinygrad_bp.value.views import current_node


class FunctionCtx:
    """Carries things from a Function's forward to its backward. Set any attribute on it."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors: tuple[Any, ...] = ()
        self._non_differentiable: list[int] = []

    @property
    def saved_variables(self) -> tuple[Any, ...]:
        """The older name of `saved_tensors`."""
        return self.saved_tensors

    def set_materialize_grads(self, value: bool) -> None:
        """Allow None as the gradient of an unused output. Here backward always gets zeros."""

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `saved_tensors`, guarded against in-place changes."""
        for tensor in tensors:
            if tensor is not None and not isinstance(tensor, Tensor):
                raise TypeError(
                    f"save_for_backward takes tensors, not {type(tensor).__name__}. "
                    "Keep anything else as an attribute, as in ctx.scale = scale."
                )
        self.saved_tensors = tensors

    def mark_non_differentiable(self, *outputs: Tensor) -> None:
        """Leave these outputs outside the graph."""
        self._non_differentiable = [id(output) for output in outputs]


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a Function's backward as one that has no derivative of its own."""

    def guarded(ctx: Any, *gradients: Any) -> Any:
        if mode.recording:
            raise RuntimeError(
                f"{backward.__qualname__} is marked once_differentiable, so it cannot run with "
                "create_graph=True"
            )
        return backward(ctx, *gradients)

    return guarded


class Function:
    """Subclass it with static `forward(ctx, *inputs)` and `backward(ctx, *gradients)`.

    backward gets a gradient for each output and returns one for each input, or None for an input
    that has none. Call the operation as `MyFunction.apply(*inputs)`.
    """

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        """Compute the outputs. With a `setup_context`, it takes no ctx."""
        raise NotImplementedError("a Function needs a static forward(ctx, ...) method")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        """Optionally, fill in ctx here rather than in forward."""

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        """The gradient of each input."""
        raise NotImplementedError("a Function needs a static backward(ctx, ...) method")

    def __call__(self, *args: Any) -> Any:
        raise RuntimeError(f"call a Function through its class: {type(self).__name__}.apply(...)")

    @classmethod
    def apply(cls, *args: Any) -> Any:
        """Run forward, and record the call for backward."""
        inputs = tuple(Tensor._of(arg) if isinstance(arg, Scalar) else arg for arg in args)
        ctx = FunctionCtx(tuple(isinstance(x, Tensor) and x.requires_grad for x in inputs))
        before = [
            x._version.changed_at for x in inputs if isinstance(x, Tensor) and x.requires_grad
        ]
        with no_grad():
            if cls.setup_context is Function.setup_context:
                returned = cls.forward(ctx, *inputs)
            else:
                returned = cls.forward(*inputs)
                cls.setup_context(ctx, inputs, returned)
        if not (mode.recording and any(ctx.needs_input_grad)):
            return returned
        if before != [
            x._version.changed_at for x in itertools.compress(inputs, ctx.needs_input_grad)
        ]:
            raise RuntimeError(
                f"{cls.__name__}.forward changed an input in-place; work on a .clone() of it"
            )

        outputs = returned if isinstance(returned, tuple) else (returned,)
        recorded = _Call(cls, ctx, inputs, outputs).record(inputs, outputs)
        return tuple(recorded) if isinstance(returned, tuple) else recorded[0]


class _Call(Op):
    """One call of a Function, as an op. Several outputs travel as one long vector."""

    def __init__(
        self,
        function: type[Function],
        ctx: FunctionCtx,
        inputs: Sequence[Any],
        outputs: Sequence[Any],
    ) -> None:
        super().__init__(function.__name__, function.forward)
        self.function = function
        self.ctx = ctx
        self.input_count = len(inputs)
        # The shape and dtype of each output that is a tensor, and which have gradients.
        self.layouts: list[Any] = [
            (y.shape, y.dtype) if isinstance(y, Tensor) else None for y in outputs
        ]
        self.differentiable = [
            position
            for position, y in enumerate(outputs)
            if isinstance(y, Tensor)
            and y.is_floating_point()
            and id(y) not in ctx._non_differentiable
        ]
        # Where backward finds each saved tensor: among the outputs, or else the node's values.
        self.saved_outputs: dict[int, int] = {}
        self.saved_values: dict[int, int] = {}
        # Their places in the graph, for a backward that calls autograd.grad itself.
        self.saved_nodes: dict[int, Node | None] = {}

    def record(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> list[Any]:
        """The outputs, joined to the graph."""
        if not any(self.layouts):
            raise TypeError(
                f"{self.name}.forward returned no tensor, so the graph would end here. "
                "Wrap a NumPy result with from_numpy(...)."
            )
        outside = [y.detach() if isinstance(y, Tensor) else y for y in outputs]
        if not self.differentiable:
            return outside

        # The node keeps the saved tensors. Left on ctx, an output would form a cycle with it.
        operands = list(inputs)
        output_positions = {id(outputs[position]): position for position in self.differentiable}
        for slot, tensor in enumerate(self.ctx.saved_tensors):
            known = [position for position, x in enumerate(operands) if x is tensor]
            if not known and id(tensor) in output_positions:
                self.saved_outputs[slot] = output_positions[id(tensor)]
            else:
                self.saved_values[slot] = 1 + (known[0] if known else len(operands))
                self.saved_nodes[slot] = None if tensor is None else current_node(tensor)
                operands += [] if known else [tensor if tensor is None else tensor.detach()]
        self.ctx.saved_tensors = ()

        parts = [outputs[position].detach() for position in self.differentiable]
        result = parts[0].clone() if len(parts) == 1 else cat([part.flatten() for part in parts])
        tensors = [result, *(x if isinstance(x, Tensor) else None for x in operands)]
        parents = [None if x is None else current_node(x) for x in tensors[1:]]
        values = [None if x is None else x._array for x in tensors]
        versions = [PRIVATE if x is None else x._version for x in tensors]
        result._node = record(self, parents, values, versions, {})
        recorded = {at: named(y, f"{self.name}Backward") for at, y in self._split(result).items()}
        return [recorded.get(position, output) for position, output in enumerate(outside)]

    def _split(self, joined: Tensor) -> dict[int, Tensor]:
        if len(self.differentiable) == 1:
            return {self.differentiable[0]: joined}
        parts = {}
        start = 0
        for position in self.differentiable:
            shape, dtype = self.layouts[position]
            end = start + shape.numel()
            parts[position] = joined[start:end].reshape(shape).to(dtype, copy=True)
            start = end
        return parts

    def positions_read(self, needed: Sequence[object]) -> set[int]:
        return {*self.saved_values.values(), *([0] if self.saved_outputs else [])}

    def gradients(
        self, g: Any, values: Sequence[Any], needed: Sequence[object], options: dict[str, Any]
    ) -> list[Any]:
        saved = {
            slot: _tensor(values[position], self.saved_nodes[slot])
            for slot, position in self.saved_values.items()
        }
        if self.saved_outputs:
            outputs = self._split(_tensor(values[0]))
            saved |= {slot: outputs[position] for slot, position in self.saved_outputs.items()}
        given = self._split(_tensor(g))
        for position, layout in enumerate(self.layouts):
            if layout and position not in given:
                given[position] = wrap(np.zeros(*layout))

        self.ctx.saved_tensors = tuple(saved[slot] for slot in sorted(saved))
        try:
            returned = self.function.backward(self.ctx, *map(given.get, range(len(self.layouts))))
        finally:
            self.ctx.saved_tensors = ()

        shares = list(returned) if isinstance(returned, tuple | list) else [returned]
        if len(shares) < self.input_count or any(x is not None for x in shares[self.input_count :]):
            raise RuntimeError(
                f"{self.name}.backward returned {len(shares)} gradients for {self.input_count} "
                "inputs. Return one for each, with None for an input that has no gradient."
            )
        return [
            self._checked(shares[index], values[1 + index], index) if need else None
            for index, need in enumerate(needed)
        ]

    def _checked(self, share: Any, value: Any, index: int) -> Any:
        if share is None:
            return None
        share = Tensor._of(share, value.dtype)
        lengths = zip(reversed(value.shape), reversed(share.shape), strict=False)
        if share.ndim < value.ndim or any(own not in (1, given) for own, given in lengths):
            raise RuntimeError(
                f"{self.name}.backward returned a gradient of shape {tuple(share.shape)} for "
                f"input {index}, whose shape is {tuple(value.shape)}"
            )
        return share if mode.recording else share._array.copy()


def _tensor(value: Any, node: Node | None = None) -> Any:
    """A copy for the user's backward, which is free to change it."""
    if isinstance(value, Tensor):
        return value.clone()
    return None if value is None else wrap(value.copy(order="K"), node=node)
