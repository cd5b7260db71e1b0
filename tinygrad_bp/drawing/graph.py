"""A plain description of a graph: its values with their names, numbers and gradients."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tinygrad_bp.drawing.calls import Call
from tinygrad_bp.drawing.history import (
    Gradient,
    Numbers,
    Use,
    gradient_of,
    numbers_of,
    numbers_of_input,
)
from tinygrad_bp.drawing.names import Names
from tinygrad_bp.engine import Dropped, Node, ancestors
from tinygrad_bp.value import Value
from tinygrad_bp.value.gradients import node_of
from tinygrad_bp.value.scalar_node import ScalarNode


@dataclass(eq=False)
class Vertex:
    """One value in the graph.

    node      its place in the engine's graph; None for a constant, which needs no gradient
    inputs    for each input of its op: a Vertex, a plain number, None for one that was not
              given, or ... for one that is left out
    named     whether the name is the user's; the rest are numbered v1, v2, ...
    within    the calls of Modules that it was made in, outermost first
    fold      what else its box stands for; `inputs` then lists the boxes that feed any of that
    brief     part of an overview of a model, which gives sizes in the place of entries
    """

    name: str
    shape: tuple[int, ...]
    numbers: Numbers
    node: Node | None = None
    gradient_state: Gradient = Gradient.NOT_NEEDED
    gradient: Any = None
    inputs: list[Any] = field(default_factory=list)
    named: bool = True
    within: tuple[Call, ...] = ()
    fold: Fold | None = None
    brief: bool = False


@dataclass
class Fold:
    """What a box holds besides its own value.

    formula     a Module's type, or a few operations written as one expression
    hidden      how many operations of each kind are not shown at all
    leaves      single numbers that are listed in the box, and how many `more_leaves` are not
    parameters  for a Module, how many numbers it learns, and their `gradients`
    repeat      for a Module that ran more than once, which call this is, of how many
    """

    formula: str = ""
    is_module: bool = False
    hidden: Counter[str] = field(default_factory=Counter)
    leaves: list[Vertex] = field(default_factory=list)
    more_leaves: int = 0
    repeat: tuple[int, int] | None = None
    parameters: int = 0
    gradients: list[Any] = field(default_factory=list)


@dataclass
class Graph:
    """The vertices, each after its inputs and the root last, and how many more were left out."""

    vertices: list[Vertex]
    left_out: int


def describe(root: Value, names: Names, max_nodes: int) -> Graph:
    """The `max_nodes` values nearest to `root` that need a gradient, and as many constants."""
    top = top_of(root, max_nodes)
    everything = ancestors([top])
    shown = _nearest(top, max_nodes)
    graph = describe_nodes(root, names, [node for node in everything if node in shown], max_nodes)
    graph.left_out += len(everything) - len(shown)
    number_the_nameless(graph.vertices)
    return graph


def top_of(root: Value, max_nodes: int) -> Node:
    """The root's node, or an error that says why nothing can be drawn."""
    if not isinstance(root, Value):
        raise TypeError(
            f"expected a computed Value, such as a loss, not {type(root).__name__}. To see a "
            "model, run it first: draw(model(x))."
        )
    if max_nodes < 1:
        raise ValueError(f"max_nodes must be at least 1, not {max_nodes}")
    return node_of(root)


def describe_nodes(root: Value, names: Names, nodes: list[Node], max_constants: int) -> Graph:
    """Some nodes, given oldest first and ending with the root's. A nameless one stays so."""
    top = nodes[-1]
    uses: dict[Node | None, list[Use]] = defaultdict(list)
    for node in nodes:
        for position, parent in enumerate(node.parents, start=1):
            uses[parent].append(Use(node, position))
    constants = _constants(uses[None], names, max_constants)

    # From the root back, since whether backward came to a node shows in those that use it.
    tracked: dict[Node, Vertex] = {}
    for node in reversed(nodes):
        users = [use.node for use in uses[node]] or ([] if node is top else [top])
        states = {tracked[user].gradient_state for user in users}
        state, gradient = gradient_of(node, reached=bool(states - {Gradient.PENDING}))
        numbers = numbers_of(node, uses[node], root if node is top else names.holder(node))
        tracked[node] = Vertex(names.of_node(node), node.shape, numbers, node, state, gradient)

    vertices = []
    for node in nodes:
        vertex = tracked[node]
        vertex.inputs = [
            constants[Use(node, position)] if parent is None else tracked.get(parent, ...)
            for position, parent in enumerate(node.parents, start=1)
        ]
        vertices += [*(source for source in vertex.inputs if isinstance(source, Vertex)), vertex]
    left_out = sum(constant is ... for constant in constants.values())
    return Graph(list(dict.fromkeys(vertices)), left_out)


def _nearest(top: Node, count: int) -> set[Node]:
    """Up to `count` nodes, breadth first from the top."""
    found = {top}
    queue = [top]
    for node in queue:  # which grows as we go
        for parent in node.parents:
            if parent is not None and parent not in found and len(found) < count:
                found.add(parent)
                queue.append(parent)
    return found


def _constants(uses: list[Use], names: Names, max_nodes: int) -> dict[Use, Any]:
    """What stands at each input that needs no gradient. Uses of the same data share a Vertex."""
    constants: dict[Use, Any] = {}
    shared: dict[Hashable, tuple[str, Any, list[Use]]] = {}
    for use in uses:
        saved = use.node.values[use.position]
        if isinstance(use.node, ScalarNode):
            scalar = use.node.scalar._operands[use.position - 1]
            name, now, identity = names.of_scalar(scalar), scalar.data, id(scalar)
        elif isinstance(saved, np.ndarray | Dropped):
            name, now = names.of_array(saved, use.node.versions[use.position])
            now = use.saved if now is None else now
            identity = id(saved if now is None else now)
        else:
            constants[use] = saved
            continue
        if not (name or saved.shape or use.overwritten):
            constants[use] = saved.item()  # a nameless number is written into the formula
        elif identity in shared or len(shared) < max_nodes:
            shared.setdefault(identity, (name, now, []))[2].append(use)
        else:
            constants[use] = ...

    for name, now, its_uses in shared.values():
        node, position = its_uses[0]
        vertex = Vertex(name, node.values[position].shape, numbers_of_input(now, its_uses))
        constants.update(dict.fromkeys(its_uses, vertex))
    return constants


def number_the_nameless(vertices: list[Vertex]) -> None:
    """Call them v1, v2, ..., passing over the names that are taken."""
    taken = {vertex.name for vertex in vertices}
    free = (f"v{number}" for number in itertools.count(1) if f"v{number}" not in taken)
    for vertex in vertices:
        if not vertex.name.strip():
            vertex.name, vertex.named = next(free), False
