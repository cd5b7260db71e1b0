"""Which nodes of a graph get a box of their own. A node goes by its `order` here, for speed."""

import math
from collections import Counter, defaultdict

import numpy as np

from tinygrad_bp.drawing.calls import Call, calls_around
from tinygrad_bp.drawing.names import Names
from tinygrad_bp.engine import Dropped, Node
from tinygrad_bp.value.gradients import node_of

# By default, Modules are opened as long as the picture has no more boxes than this.
AT_A_GLANCE = 12
# Layers are opened too if all fits in this many boxes, and no leaf has more entries than that.
WHOLE, SMALL_LEAF = 16, 64
# With more single-number leaves than this, they are listed in the boxes that use them.
FEW_LEAVES = 8

# What is usually a step on the way to something, such as a neuron's output.
_ARITHMETIC = {"add", "sub", "mul", "div", "neg", "pow", "sum", "mean"}


class Outline:
    """A graph with its Modules folded, as steps: a leaf, an operation, or a whole call.

    nodes       every node, oldest first
    around      the calls that a node was made in, outermost first
    steps       for each step, the steps that feed it; a call goes by its last node
    calls       the steps that are calls, and `members` the nodes of each
    parameters  the leaves that each such call holds
    """

    def __init__(self, top: Node, names: Names, depth: int | None) -> None:
        self.names = names
        self.nodes, self._parents = _walk(top)
        self.around = calls_around(self.nodes, self._parents, names)
        self._held: dict[int, set[int]] = {}
        if depth is None:
            self._fold_for_a_glance()
        else:
            self._fold(depth)

    def _fold_for_a_glance(self) -> None:
        levels = max(map(len, self.around.values()), default=0)
        self._fold(levels)
        leaves = (node for node in self.nodes.values() if node.op is None)
        is_small = all(math.prod(leaf.shape) <= SMALL_LEAF for leaf in leaves)
        if not levels or (is_small and len(self.steps) <= WHOLE):
            return
        # The layers, which call no other module, stay shut from here on.
        callers = {call for calls in self.around.values() for call in calls[:-1]}
        for depth in range(levels - 1, -1, -1):
            self._fold(depth, callers)
            if len(self.steps) <= AT_A_GLANCE or depth == 1:
                return

    def _fold(self, depth: int, may_open: set[Call] | None = None) -> None:
        """Make one step of each call that is `depth` calls deep, or may not be opened."""
        members = defaultdict(list)
        for order, calls in self.around.items():
            if len(calls) > depth:
                members[calls[depth]].append(order)
            elif may_open is not None and calls[-1] not in may_open:
                members[calls[-1]].append(order)
        self.calls = {orders[-1]: call for call, orders in members.items()}
        self.members = {orders[-1]: orders for orders in members.values()}
        self.parameters: dict[int, set[int]] = {step: set() for step in self.calls}
        step_of = {order: orders[-1] for orders in members.values() for order in orders}

        steps: dict[int, list[int]] = {}
        for order, parents in self._parents.items():
            step = step_of.get(order, order)
            feeds = steps.setdefault(step, [])
            for parent in parents:
                if step in self.calls and self.is_parameter(parent, self.calls[step]):
                    self.parameters[step].add(parent)
                elif (source := step_of.get(parent, parent)) != step:
                    feeds.append(source)
        # A parameter remains a step only if something outside its Module uses it too.
        used = {order, *(source for feeds in steps.values() for source in feeds)}
        self.steps = {step: steps[step] for step in sorted(used)}

    def is_parameter(self, order: int, call: Call) -> bool:
        """Whether a node is a parameter of the Module. Of an unknown one, nameless leaves are."""
        node = self.nodes[order]
        if node.op is not None:
            return False
        if call.module is None:
            return not self.names.of_node(node)
        if id(call.module) not in self._held:
            learnt = (value for value in call.module.parameters() if value.requires_grad)
            self._held[id(call.module)] = {node_of(value).order for value in learnt}
        return order in self._held[id(call.module)]

    def choose(self, max_nodes: int, uses: Counter[int]) -> set[int]:
        """The steps that a reader cares about most, up to `max_nodes`. `uses` counts their uses."""
        if len(self.steps) <= max_nodes:
            return set(self.steps)
        named, landmarks = [], []
        arrays: list[int] = []
        numbers: list[int] = []
        for step in self.steps:
            node = self.nodes[step]
            if node.op is None:
                (arrays if node.shape else numbers).append(step)
            elif self.names.of_node(node):
                named.append(step)
            elif step in self.calls or uses[step] > 1 or node.op.name not in _ARITHMETIC:
                landmarks.append(step)
        if not landmarks and len(named) <= 1:
            landmarks = [step for step in self.steps if self.nodes[step].op]
        if len(numbers) > FEW_LEAVES:
            shared = [step for step in numbers if uses[step] > 1]
            numbers = shared if len(shared) <= FEW_LEAVES else []
        if len(arrays) > max_nodes // 2:
            arrays = [step for step in arrays if self.names.of_node(self.nodes[step])] or arrays

        chosen = {max(self.steps)}
        half = max(max_nodes // 2, 1)
        groups = [self._first_nan(), named, sorted(arrays + numbers), landmarks]
        for group, most in zip(groups, [1, max_nodes - half // 2, half, half], strict=True):
            group = [step for step in group if step not in chosen]
            room = max_nodes - len(chosen)
            if len(group) > min(room, most):
                # Of a long run, the two ends tell the most.
                count = min(room, max(max_nodes // 5, 1))
                group = group[: (count + 1) // 2] + group[len(group) - count // 2 :]
            chosen.update(group)
        return chosen

    def _first_nan(self) -> list[int]:
        """The step where the root's NaN began, as far as the graph has kept its values."""
        if not _is_nan(self.nodes[max(self.steps)]):
            return []
        return [next(step for step in self.steps if _is_nan(self.nodes[step]))]


def _is_nan(node: Node) -> bool:
    return not isinstance(node.values[0], Dropped) and bool(np.isnan(node.values[0]).any())


def _walk(top: Node) -> tuple[dict[int, Node], dict[int, list[int]]]:
    """Every node and its parents, oldest first. One pass, since a Scalar's nodes are made anew."""
    nodes, parents = {top.order: top}, {}
    unexplored = [top]
    while unexplored:
        node = unexplored.pop()
        tracked = [parent for parent in node.parents if parent is not None]
        parents[node.order] = [parent.order for parent in tracked]
        for parent in tracked:
            if parent.order not in nodes:
                nodes[parent.order] = parent
                unexplored.append(parent)
    orders = sorted(nodes)
    return {order: nodes[order] for order in orders}, {order: parents[order] for order in orders}
