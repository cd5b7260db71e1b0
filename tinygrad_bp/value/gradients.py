"""What backward() and grad() do around the engine's pass: seed it, check it, store its results."""

from __future__ import annotations

import copy
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import tinygrad_bp.value as kinds
from tinygrad_bp.engine import Dropped, Node, Step, ancestors, backpropagate, mode
from tinygrad_bp.value.apply import PRIVATE, SMALL, as_operand, wrap
from tinygrad_bp.value.scalar_node import ScalarNode
from tinygrad_bp.value.views import current_node

if TYPE_CHECKING:
    from tinygrad_bp.value import Value

# A graph of up to this many nodes keeps its small values and gradients after backward, to be drawn.
CLASSROOM_NODES = 1000


def backward(
    tensors: Value | Sequence[Value],
    grad_tensors: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Value | Sequence[Value] | None = None,
) -> None:
    """Add the gradient of `tensors` to the .grad of each leaf, or of `inputs` alone."""
    targets = None if inputs is None else {node_of(value) for value in _several(inputs)}
    found = _run(_several(tensors), grad_tensors, targets, retain_graph, create_graph)
    for node, gradient in found.items():
        if type(node) is ScalarNode:
            so_far = node.scalar.grad if node.op is None else 0.0
            node.scalar.grad = so_far + gradient.item()
        elif node.grad is None:
            node.grad = gradient
        elif create_graph or node.grad.requires_grad:
            node.grad = node.grad + gradient
        else:
            node.grad._array += gradient._array
            node.grad._version.touch()


def grad(
    outputs: Value | Sequence[Value],
    inputs: Value | Sequence[Value],
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    *,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """The gradient of `outputs` for each of `inputs`, with every .grad left alone.

    With `create_graph`, the results are recorded and can be differentiated again. A Scalar's
    gradient is a float, or with `create_graph` a Scalar.
    """
    if not only_inputs:
        raise ValueError("grad() fills in no .grad; for only_inputs=False, call backward()")
    nodes = [node_of(value) for value in _several(inputs)]
    found = _run(_several(outputs), grad_outputs, set(nodes), retain_graph, create_graph)
    results = []
    for position, node in enumerate(nodes):
        gradient = found.get(node)
        if gradient is None and materialize_grads:
            gradient = wrap(np.zeros(node.shape, node.dtype)).requires_grad_(create_graph)
        if gradient is None and not allow_unused:
            raise RuntimeError(
                f"input {position} was not used in computing the outputs, so it has no gradient. "
                "Pass allow_unused=True to get None for it."
            )
        if gradient is not None and type(node) is ScalarNode:
            if not create_graph:
                gradient = gradient.item()
            elif not gradient.requires_grad:
                gradient = kinds.Scalar(gradient.item()) * 1  # a constant slope, still a Value
        results.append(gradient)
    return tuple(results)


def node_of(value: Value) -> Node:
    """The place of a Value in the graph; an error if it has none."""
    node = value._node if type(value) is kinds.Scalar else current_node(as_operand(value))
    if node is None:
        raise RuntimeError(
            "this value does not require grad and has no grad_fn, so there is no graph to go "
            "through. Make the inputs with requires_grad=True, and compute it outside no_grad() "
            "and without .detach(), .item() or .numpy() on the way."
        )
    return node


def _several(things: Any) -> Sequence[Any]:
    one = things is None or isinstance(things, kinds.Value | np.ndarray | float)
    return (things,) if one else tuple(things)


@np.errstate(all="ignore")
def _run(
    roots: Sequence[Value],
    root_gradients: Any,
    targets: Collection[Node] | None,
    retain_graph: bool | None,
    create_graph: bool,
) -> dict[Node, Any]:
    """The gradients of the targets, or else of the leaves, as Values on memory of their own."""
    seeds = _seeds(roots, root_gradients, create_graph)
    step: Step = _recorded_step if create_graph else Node.send_back
    if targets is not None:
        step = _only_towards(targets, seeds, step)

    found = {}
    computed = []
    was_recording, mode.recording = mode.recording, create_graph
    try:
        for node, gradient in backpropagate(seeds, step):
            if (node.op is None or node.retains_grad) if targets is None else node in targets:
                found[node] = gradient
            if node.op is not None:
                computed.append(node)
                if not create_graph and gradient.size <= SMALL:
                    node.last_gradient = gradient

        taken: set[int] = set()
        for node, gradient in found.items():
            if _has_nan(gradient):
                _blame_nan(roots, seeds, step)
            found[node] = _own(gradient, taken)
    finally:
        mode.recording = was_recording

    if not (create_graph if retain_graph is None else retain_graph):
        if targets is not None:
            computed = [node for node in computed if node in step.passed]  # type: ignore[attr-defined]
        _release(computed, keep_small=len(computed) + len(found) <= CLASSROOM_NODES)
    return found


def _seeds(roots: Sequence[Any], given: Any, create_graph: bool) -> dict[Node, Any]:
    """The gradient that each root starts with."""
    given = [None] * len(roots) if given is None else _several(given)
    if len(given) != len(roots):
        raise RuntimeError(f"got {len(given)} starting gradients for {len(roots)} outputs")
    seeds: dict[Node, Any] = {}
    for position, root in enumerate(roots):
        node = node_of(root)
        seed = given[position]
        if seed is None:
            seed = np.ones(node.shape, node.dtype) if node.shape else node.dtype.type(1)
            if seed.size != 1:
                raise RuntimeError(
                    f"grad can be implicitly created only for scalar outputs, and this one has "
                    f"shape {node.shape}. Reduce it first, as in y.sum().backward(), or pass a "
                    "gradient of that shape."
                )
        else:
            seed = kinds.Tensor._of(seed).to(node.dtype)
            if seed.shape != node.shape:
                raise RuntimeError(
                    f"the starting gradient has shape {tuple(seed.shape)}, but the output has "
                    f"shape {node.shape}; they must be equal"
                )
            seed = seed.clone() if create_graph else seed._array.copy()
        seeds[node] = seeds[node] + seed if node in seeds else seed
    return seeds


def _recorded_step(node: Node, gradient: Any) -> list[tuple[Node, Any]]:
    """The same rules, run on Values instead of arrays, so that they are recorded in turn."""
    if node.op is None:
        return []
    node.check_values()
    twin = copy.copy(node)
    if isinstance(node, ScalarNode):
        twin.values = _as_scalars(node)
    else:
        twin.values = [
            _as_tensor(value, version, owner)
            for value, version, owner in zip(
                node.values, node.versions, [node, *node.parents], strict=True
            )
        ]
    if node.op.keeps:
        options = {name: value for name, value in node.options.items() if name != "kept"}
        twin.options = {**options, "kept": node.op.forward(*twin.values[1:], **options)[1]}
    return twin.send_back(gradient)


def _as_tensor(value: Any, version: Any, owner: Node | None) -> Any:
    if owner is None or isinstance(value, Dropped):
        return value
    return wrap(value, None if version is PRIVATE else version, owner)


def _as_scalars(node: ScalarNode) -> list[Any]:
    values = []
    for scalar, saved in zip([node.scalar, *node.scalar._operands], node.values, strict=True):
        if scalar.requires_grad and not np.array_equal(scalar.data, saved, equal_nan=True):
            raise RuntimeError(
                f"the .data of a value in {node} was modified after the forward pass, and "
                "create_graph needs it as it was. Run the forward code again."
            )
        values.append(scalar if scalar.requires_grad else saved)
    return values


class _only_towards:
    """A step that leaves alone every part of the graph that leads to no target."""

    def __init__(self, targets: Collection[Node], roots: Collection[Node], step: Step) -> None:
        self.step = step
        self.passed: set[Node] = set()
        self.useful = set(targets)
        for node in ancestors(roots):
            if not self.useful.isdisjoint(node.parents):
                self.passed.add(node)
                self.useful.add(node)

    def __call__(self, node: Node, gradient: Any) -> list[tuple[Node, Any]]:
        if node not in self.passed:
            return []
        return [pair for pair in self.step(node, gradient) if pair[0] in self.useful]


def _numbers(gradient: Any) -> Any:
    return as_operand(gradient)._array if isinstance(gradient, kinds.Value) else gradient


def _has_nan(gradient: Any) -> bool:
    numbers = _numbers(gradient)
    square = np.vdot(numbers, numbers)  # quicker than np.isnan(...).any()
    return bool(square != square)


def _blame_nan(roots: Sequence[Value], seeds: dict[Node, Any], step: Step) -> None:
    """A finite result should have no NaN gradient. Go back again to name the op that made it."""
    if any(map(_has_nan, seeds.values())):
        return
    if not all(np.isfinite(_numbers(root)).all() for root in roots):
        return

    def careful_step(node: Node, gradient: Any) -> list[tuple[Node, Any]]:
        shares = list(step(node, gradient))
        if not _has_nan(gradient) and any(_has_nan(share) for _, share in shares):
            raise RuntimeError(_NAN_MESSAGE.format(f"in {node}, of shape {node.shape}"))
        return shares

    for node, gradient in backpropagate(seeds, careful_step):
        if _has_nan(gradient):
            raise RuntimeError(_NAN_MESSAGE.format(f"where shares of ∞ and -∞ meet at {node}"))


_NAN_MESSAGE = (
    "the result is finite but its gradient is NaN, which began {}. Some entry there is NaN, "
    "infinite or infinitely steep; that counts even if where() or a mask drops it later. Make the "
    "op's input safe first, as in sqrt(where(x > 0, x, 1)) or log(x + 1e-8), and leave each "
    "softmax row an entry that is not masked."
)


def _own(gradient: Any, taken: set[int]) -> Any:
    """The gradient as a Value that shares no memory. A large one is copied only if it has to be."""
    if isinstance(gradient, kinds.Value):
        return gradient.clone() if isinstance(gradient, kinds.Tensor) else gradient
    if gradient.size > SMALL and gradient.base is None and id(gradient) not in taken:
        taken.add(id(gradient))
        return wrap(np.ascontiguousarray(gradient))
    return wrap(np.array(gradient, order="C"))


def _release(nodes: list[Node], keep_small: bool) -> None:
    """Let go of what the nodes saved, so that a loss that is kept does not hold on to it."""
    limit = SMALL if keep_small else -1
    for node in nodes:
        if type(node) is ScalarNode:
            continue
        node.released = True
        values = node.values
        for position in node.read if keep_small else range(len(values)):
            value = values[position]
            if type(value) is np.ndarray and value.size > limit:
                values[position] = Dropped(value)
        node.options.pop("kept", None)
        if not keep_small:
            node.last_gradient = None
