"""What backward() and grad() do around the engine's pass: seed it, check it, store its results."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import tinygrad_bp.value as kinds
from tinygrad_bp.engine import Dropped, Node, Step, ancestors, backpropagate, mode
from tinygrad_bp.value.apply import SMALL, wrap
from tinygrad_bp.value.grad_fn import named
from tinygrad_bp.value.higher_order import send_back_recorded
from tinygrad_bp.value.nan_gradients import blame_nan, has_nan, numbers_of
from tinygrad_bp.value.scalar_node import ScalarNode
from tinygrad_bp.value.views import current_node

if TYPE_CHECKING:
    from tinygrad_bp.value import Value

# A graph of up to this many nodes keeps its small values and gradients after backward, to be drawn.
CLASSROOM_NODES = 1000

_ACCUMULATING = threading.Lock()  # two threads may add to one .grad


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
    with _ACCUMULATING:
        _accumulate(found, create_graph)


def _accumulate(found: dict[Node, Any], create_graph: bool) -> None:
    for node, gradient in found.items():
        if type(node) is ScalarNode:
            so_far = node.scalar.grad if node.op is None else 0.0
            node.scalar.grad = so_far + gradient.item()
            node.scalar._visit = True  # drawings tell a gradient of 0 from none yet by this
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
    node = value._node if type(value) is kinds.Scalar else current_node(kinds.Tensor._of(value))
    if node is None:
        raise RuntimeError(
            "this value does not require grad and has no grad_fn, so there is no graph to go "
            "through. Make the inputs with requires_grad=True, and compute it outside no_grad() "
            "and without .detach(), .item() or .numpy() on the way."
        )
    return node


def _several(things: Any) -> Sequence[Any]:
    if things is None or isinstance(things, (kinds.Value, np.ndarray, float)):
        return (things,)
    return tuple(things)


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
    step: Step = Node.send_back if mode.tracer is None else mode.tracer.send_back
    if create_graph:
        step = send_back_recorded
    paths = None if targets is None else _paths_to(targets, seeds)
    if paths is not None:
        step = _along(paths, step)

    def wanted(node: Node) -> bool:
        stored = node.retains_grad if targets is None else node in targets
        return stored or math.prod(node.shape) <= SMALL

    found = {}
    computed = []
    taken = set()  # the ids of arrays that something holds already
    was_recording, mode.recording = mode.recording, create_graph
    try:
        for node, gradient in backpropagate(seeds, step, wanted):
            if node.retains_grad if targets is None else node in targets:
                found[node] = gradient
            if node.op is not None:
                computed.append(node)
                numbers = numbers_of(gradient) if create_graph else gradient
                if numbers.size <= SMALL:
                    node.last_gradient = numbers
                    taken.add(id(numbers))

        used = computed if paths is None else paths
        _check_exposed(used)
        for node, gradient in found.items():
            found[node] = own = _own(gradient, taken)
            # A broadcast gradient is quicker to search once it has been copied.
            if has_nan(own._array if type(gradient) is np.ndarray else gradient):
                blame_nan(roots, seeds, step)
    finally:
        mode.recording = was_recording

    if not (create_graph if retain_graph is None else retain_graph):
        _release(used, keep_small=len(computed) + len(found) <= CLASSROOM_NODES)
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
            seed = kinds.Tensor._of(seed, node.dtype).to(node.dtype)
            if seed.shape != node.shape:
                raise RuntimeError(
                    f"the starting gradient has shape {tuple(seed.shape)}, but the output has "
                    f"shape {node.shape}; they must be equal"
                )
            seed = seed.clone() if create_graph else seed._array.copy()
        seeds[node] = seeds[node] + seed if node in seeds else seed
    return seeds


def _paths_to(targets: Collection[Node], roots: Collection[Node]) -> dict[Node, list[bool]]:
    """The nodes that lie between the roots and a target, each with which parents lead on."""
    paths: dict[Node, list[bool]] = {}
    for node in ancestors(roots):
        leads_on = [parent in paths or parent in targets for parent in node.parents]
        if any(leads_on):
            paths[node] = leads_on
    return paths


def _along(paths: dict[Node, list[bool]], send_back: Callable[..., Any]) -> Step:
    return lambda node, gradient: send_back(node, gradient, paths[node]) if node in paths else ()


def _check_exposed(nodes: Collection[Node]) -> None:
    """Refuse saved values that NumPy code has written to. Many nodes may share one checksum."""
    checked = set()
    for node in nodes:
        for position in node.read:
            version = node.versions[position]
            if version.when_exposed and version not in checked:
                checked.add(version)
                if version.changed_since(node.order):
                    raise node.overwritten(position)


def _own(gradient: Any, taken: set[int]) -> Any:
    """The gradient as a Value that shares no memory. It is copied only if it has to be."""
    if type(gradient) is np.ndarray:
        if gradient.base is None and gradient.flags.c_contiguous and id(gradient) not in taken:
            taken.add(id(gradient))
            return wrap(gradient)
    elif isinstance(gradient, kinds.Tensor):
        return named(gradient.clone(), gradient.grad_fn.name() if gradient.grad_fn else "")
    elif isinstance(gradient, kinds.Scalar):
        return gradient
    return wrap(gradient.copy(order="C"))


def _release(nodes: Collection[Node], keep_small: bool) -> None:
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
