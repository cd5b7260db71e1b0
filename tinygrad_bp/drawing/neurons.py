"""One sample's pass through a multilayer perceptron, as a column of numbers for each layer."""

from __future__ import annotations

import copy
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tinygrad_bp.compiler.switch import uncompiled
from tinygrad_bp.drawing.families import CHANGING_NO_NUMBER, PRODUCTS
from tinygrad_bp.drawing.streams import Streams
from tinygrad_bp.engine import Node, ancestors, backpropagate, clock, enable_grad, no_grad
from tinygrad_bp.nn.layers.linear import Linear
from tinygrad_bp.nn.module import Module
from tinygrad_bp.value import Tensor, Value
from tinygrad_bp.value.creation import as_tensor
from tinygrad_bp.value.gradients import node_of


@dataclass
class Layer:
    """A Linear layer with the activation after it. `weight` is (units, inputs)."""

    name: str
    activation: str
    weight: Any
    bias: Any
    z: Any
    a: Any
    delta: Any


@dataclass
class Pass:
    """The inputs, the layers, and the L of their deltas ∂L/∂z, in words and as a number."""

    inputs: Any
    layers: list[Layer]
    loss_name: str
    loss: float
    target: Any


class _Seen(NamedTuple):
    """A tensor as it was at one moment, since an in-place activation may follow."""

    node: Node | None
    numbers: Any


class _Call(NamedTuple):
    name: str
    layer: Linear
    input: _Seen
    z: _Seen


def run(model: Module, x: Any, target: Any, loss_fn: Callable[..., Any] | None) -> Pass:
    """Send one sample forward and back through a copy of the model."""
    x = as_tensor(x, dtype=_first_linear(model).weight.dtype).detach()
    x = (x if x.ndim else x.reshape(1)).clone().requires_grad_()
    with ExitStack() as undo, enable_grad(), uncompiled():
        undo.callback(Streams().rewind)
        watcher = _Watcher(_copy_of(model))
        start = _seen(x)
        output = watcher.model(x.clone())
        if not isinstance(output, Tensor):
            raise _no_mlp(f"the model returns a {type(output).__name__}, not one tensor")
        calls = watcher.calls
        # Before each layer and after the last lies a stretch that works unit by unit.
        starts = [start, *(call.z for call in calls)]
        ends = [*(call.input for call in calls), _seen(output)]
        places = ["the input", *(f"layer {call.name}" for call in calls)]
        on_path = _computed_from(start, ends[-1])
        stretches = [_stretch(*where, on_path) for where in zip(starts, ends, places, strict=True)]
        if not calls:
            raise _no_mlp("the model calls none of its Linear layers")
        if target is not None:
            is_class = loss_fn is not None and not as_tensor(target).is_floating_point()
            target = as_tensor(target, dtype=None if is_class else output.dtype).detach()
        loss_name, loss = _loss(output, target, loss_fn)

    deltas = _gradients(loss, _computed_from(start, _seen(loss)))
    layers = [
        Layer(
            call.name,
            watcher.activation(stretch),
            call.layer.weight._array,
            None if call.layer.bias is None else call.layer.bias._array,
            call.z.numbers.ravel(),
            end.numbers.ravel(),
            np.ravel(deltas.get(call.z.node, np.zeros_like(call.z.numbers))),
        )
        for call, end, stretch in zip(calls, ends[1:], stretches[1:], strict=True)
    ]
    wanted = None if target is None else target._array.ravel()
    return Pass(ends[0].numbers.ravel(), layers, loss_name, loss.item(), wanted)


class _Watcher:
    """Notes each call of a Linear layer, and which other layer made which nodes."""

    def __init__(self, model: Module) -> None:
        self.model = model
        self.calls: list[_Call] = []
        self._names = {id(module): name for name, module in model.named_modules()}
        self._spans: list[tuple[range, str]] = []
        self._entered = 0
        for module in model.modules():
            if isinstance(module, Linear):
                module.register_forward_hook(self._note_linear, prepend=True, with_kwargs=True)
            elif module is not model and not list(module.children()):
                module.register_forward_pre_hook(self._enter)
                module.register_forward_hook(self._leave)

    def _note_linear(self, layer: Linear, args: Any, kwargs: Any, z: Tensor) -> None:
        given = args[0] if args else next(iter(kwargs.values()))
        if z._array.size != layer.out_features:
            raise ValueError(
                f"draw_network shows one sample, but {layer} got shape {tuple(given.shape)}, which "
                f"holds {z._array.size // layer.out_features}. Pass one of them, as in x[0] or "
                "x[:1], with its target."
            )
        self.calls.append(_Call(self._names[id(layer)], layer, _seen(given), _seen(z)))

    def _enter(self, *_: Any) -> None:
        self._entered = next(clock)

    def _leave(self, module: Module, *_: Any) -> None:
        # An Activation's op has the name of the user's function, which says more.
        if (name := type(module).__name__) != "Activation":
            self._spans.append((range(self._entered, next(clock)), name))

    def activation(self, nodes: list[Node]) -> str:
        """What made these nodes: layers by their class, and functions by their op."""
        names = [
            next((name for span, name in self._spans if node.order in span), node.op.name)
            for node in nodes
            if node.op and node.op.name not in CHANGING_NO_NUMBER
        ]
        return ", ".join(dict.fromkeys(names))


def _first_linear(model: Module) -> Linear:
    if not isinstance(model, Module):
        raise TypeError(
            f"draw_network takes an nn.Module and one sample, not a {type(model).__name__}. To see "
            "how any value was computed, use draw(value)."
        )
    for name, module in model.named_modules():
        has_matrix = any(parameter.ndim > 1 for parameter in module.parameters(recurse=False))
        if has_matrix and not isinstance(module, Linear):
            which = f"layer {name}" if name else "the model"
            raise _no_mlp(f"{which} is a {type(module).__name__} with weights of its own")
    for module in model.modules():
        if isinstance(module, Linear):
            return module
    raise _no_mlp("the model has no Linear layer")


def _copy_of(model: Module) -> Module:
    """A model with buffers and attributes of its own. Parameters and stored results are shared."""
    attributes = [thing for module in model.modules() for thing in vars(module).values()]
    tracked = [thing for thing in attributes if isinstance(thing, Value) and thing.requires_grad]
    return copy.deepcopy(model, {id(thing): thing for thing in [*model.parameters(), *tracked]})


def _seen(tensor: Tensor) -> _Seen:
    return _Seen(node_of(tensor) if tensor.requires_grad else None, tensor._array.copy())


def _computed_from(start: _Seen, end: _Seen) -> set[Node | None]:
    """The nodes on the ways from `start` to `end`, with both."""
    found = {start.node}
    for node in ancestors([end.node]) if end.node else ():
        if not found.isdisjoint(node.parents):
            found.add(node)
    return found


def _stretch(start: _Seen, end: _Seen, place: str, on_path: set[Node | None]) -> list[Node]:
    """The nodes after `start` up to `end`; an error unless they just activate its units."""
    if start.node is None or end.node is None or not {start.node, end.node} <= on_path:
        raise _no_mlp(f"no gradient comes back to {place}, as behind .detach() or no_grad()")
    nodes = [n for n in ancestors([end.node]) if n in on_path and n.order > start.node.order]
    sources = {end.node, *(parent for node in nodes for parent in node.parents)} & on_path
    if sources - set(nodes) != {start.node}:
        raise _no_mlp(f"a branch or a skip connection goes around {place}")
    for node in nodes:
        if node.op and node.op.name in PRODUCTS:
            raise _no_mlp(f"{node} follows {place}, outside any call of a Linear layer")
    if start.numbers.size != end.numbers.size:
        raise _no_mlp(f"the {start.numbers.size} numbers of {place} become {end.numbers.size}")
    return nodes


def _loss(output: Tensor, target: Any, loss_fn: Callable[..., Any] | None) -> tuple[str, Tensor]:
    """The L that the deltas are derivatives of: in words, and computed."""
    flat = output.reshape(-1)
    if loss_fn is not None:
        loss = loss_fn(output) if target is None else loss_fn(output, target)
        if not (isinstance(loss, Tensor) and loss.requires_grad and loss.numel() == 1):
            got = f"shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else type(loss).__name__
            raise ValueError(
                "draw_network: loss_fn must return one number, as a tensor computed from the "
                f"output, but returned {got}. Reduce it with .sum(), and leave out .item()."
            )
        name = getattr(loss_fn, "__name__", type(loss_fn).__name__).replace("<lambda>", "loss")
        return f"{name}(ŷ)" if target is None else f"{name}(ŷ, y)", loss
    if target is None:
        # Not the sum of the outputs, which after a softmax has no slope at all.
        best = int(flat._array.argmax())
        return "the output ŷ" if len(flat) == 1 else f"the largest output ŷ[{best}]", flat[best]
    if target.numel() != len(flat):
        raise ValueError(
            f"draw_network: the output has shape {tuple(output.shape)} and the target "
            f"{tuple(target.shape)}, so they have no squared error. For a class number, pass "
            "loss_fn=nn.CrossEntropyLoss()."
        )
    return "½ Σ (ŷ − y)²", 0.5 * ((flat - target.reshape(-1)) ** 2).sum()


@no_grad()
def _gradients(loss: Tensor, on_path: set[Node | None]) -> dict[Node | None, Any]:
    """The gradients along the sample's way. Parameters and their hooks are left alone."""

    def step(node: Node, gradient: Any) -> list[tuple[Node, Any]]:
        return node.send_back(gradient, [parent in on_path for parent in node.parents])

    return dict(backpropagate({node_of(loss): np.ones_like(loss._array)}, step))


def _no_mlp(why: str) -> ValueError:
    return ValueError(
        f"draw_network shows a chain of Linear layers and activations, but {why}. "
        "draw(model(x)) shows any model."
    )
