"""For a dry run, each tensor gets a Tracer, a Version and a node that only stand in for its own.

Whatever the function then does to them, the real ones are untouched.
"""

from __future__ import annotations

from typing import Any, NoReturn

from tinygrad_bp.compiler.calling.layout import Layout
from tinygrad_bp.compiler.refusal import Untraceable
from tinygrad_bp.compiler.tracing.trace import Trace
from tinygrad_bp.engine import JointOp, Node, Version, mode
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import wrap
from tinygrad_bp.value.views import current_node

_UNSEEN: Any = object()


def _refuse_to_leave(*values: Any, **options: Any) -> NoReturn:
    raise Untraceable("backward() goes on into a graph that was made outside the function")


_OUTSIDE = JointOp("outside", _refuse_to_leave, _refuse_to_leave)


class StandIn(Node):
    """The node of one tensor during a dry run. It notes what happens to the tensor's .grad.

    tracer   what the tensor was given in the place of its array, which is the trace's `input`
    before   the .grad that the function found, on the trace's `before_input`; or None
    """

    def __init__(self, tensor: Tensor, tracer: Any, version: Version, trace: Trace) -> None:
        real = current_node(tensor)
        computed = real is not None and real.op is not None
        super().__init__(_OUTSIDE if computed else None, (), [tracer], [version], (), {})
        self.tensor, self.tracer, self._trace = tensor, tracer, trace
        self.input: int = tracer.memory.input
        self.layout = Layout.of(tensor._array)
        self.tracked = real is not None
        self.before: Any = None
        self.before_tracer: Any = None
        self.before_input = -1
        self._now = _UNSEEN
        self._real_grad = tensor.grad
        self._slots = (tensor._array, tensor._version, tensor._node, tensor._view)
        self._attributes = dict(vars(tensor))
        self._real = real = real or tensor._idle_leaf
        if real:
            self.retains_grad, self.hooks, self.label = real.retains_grad, real.hooks, real.label
        self._settings = self._current_settings()

    def step_in(self) -> None:
        """Take the place of the tensor's own parts."""
        tensor = self.tensor
        tensor._array, tensor._version, tensor._view = self.tracer, self.versions[0], None
        if self.tracked:
            tensor._node = self
        else:
            tensor._idle_leaf = self

    def step_out(self) -> None:
        """Give the tensor its own parts back."""
        tensor = self.tensor
        tensor._array, tensor._version, tensor._node, tensor._view = self._slots
        vars(tensor).clear()
        vars(tensor).update(self._attributes)

    @property
    def grad(self) -> Any:
        """The .grad. The old one becomes an input only once the function asks for it."""
        if mode.tracer is not self._trace:  # another thread has met this node by chance
            return self._real and self._real.grad
        if self._now is _UNSEEN:
            if self._real_grad is not None:
                if self._real_grad.requires_grad:
                    raise Untraceable("a .grad has a graph of its own, from create_graph=True")
                if self._trace.owns(self._real_grad._array):
                    raise Untraceable("it also holds a .grad by another name. Read it as p.grad")
                self.before_tracer = self._trace.input(self._real_grad._array)
                self.before_input = self.before_tracer.memory.input
                self.before = wrap(self.before_tracer)
            self._now = self.before
        return self._now

    @grad.setter
    def grad(self, gradient: Any) -> None:
        if mode.tracer is self._trace:
            _ = self.grad
            self._now = gradient
        elif self._real:
            self._real.grad = gradient

    @property
    def grad_used(self) -> bool:
        """Whether the function has read or set the .grad."""
        return self._now is not _UNSEEN

    @property
    def grad_layout(self) -> Layout | None:
        """The layout of the real .grad, if there is one."""
        return None if self._real_grad is None else Layout.of(self._real_grad._array)

    @property
    def starts_tracking(self) -> bool:
        """Whether the function has called requires_grad_() on a tensor that needed no gradient."""
        return not self.tracked and self.tensor._node is self

    def forget_hooks(self) -> None:
        """Let gradients arrive here as they are."""
        self.hooks = ()
        self._settings = self._current_settings()

    def require_only_numbers_changed(self) -> None:
        """Refuse any change to the tensor that machine code would not make again."""
        tensor = self.tensor
        if tensor._node is not self and (self.tracked or tensor._node is not None):
            raise Untraceable("it freezes a tensor, or records an in-place update of one")
        retained, *others = self._settings
        expected = (retained or self.starts_tracking, *others)
        if _ids(vars(tensor)) != _ids(self._attributes) or self._current_settings() != expected:
            raise Untraceable("it changes the hooks, the label or an attribute of a tensor")
        old = self.before
        if old is not None and (old._array is not self.before_tracer or old._node or vars(old)):
            raise Untraceable("it changes more of an earlier .grad than its numbers")

    def _current_settings(self) -> tuple[Any, ...]:
        return self.retains_grad, list(self.hooks), self.label


def _ids(attributes: dict[str, Any]) -> dict[str, int]:
    return {name: id(value) for name, value in attributes.items() if name != "_idle_leaf"}
