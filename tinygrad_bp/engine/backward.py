"""The backward pass: visit each node after all that used it, and send its gradient on."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from heapq import heapify, heappop, heappush
from operator import attrgetter
from typing import Any

import numpy as np

from tinygrad_bp.engine.node import Node
from tinygrad_bp.engine.op import Pending

# What happens at one node: given its gradient, which earlier nodes get which shares.
Step = Callable[[Node, Any], Iterable[tuple[Node, Any]]]


def backpropagate(
    seeds: Mapping[Node, Any],
    step: Step = Node.send_back,
    wanted: Callable[[Node], bool] = lambda node: True,
) -> Iterator[tuple[Node, Any]]:
    """Start from the gradients in `seeds` and yield each node with its finished gradient.

    A node is younger than its parents, so the youngest one waiting has had all its shares.
    Another `step` can put its own rule in the place of a node, or of a whole span of nodes.
    Only where `wanted` says that the caller has no use for a gradient may it still be Pending.
    """
    gradients = dict(seeds)
    waiting = [(-node.order, node) for node in seeds]
    heapify(waiting)
    while waiting:
        _, node = heappop(waiting)
        gradient = gradients.pop(node)
        if isinstance(gradient, Pending) and (wanted(node) or not _can_wait(node)):
            gradient = np.asarray(gradient)
        for hook in node.hooks:
            gradient = hook(gradient)
        yield node, gradient
        if node.op is None:
            continue

        for parent, share in step(node, gradient):
            if parent in gradients:
                # Not +=, since the same array may have gone to another parent too.
                gradients[parent] = gradients[parent] + share
            else:
                gradients[parent] = share
                heappush(waiting, (-parent.order, parent))


def _can_wait(node: Node) -> bool:
    return node.op is not None and node.op.takes_pending and not node.hooks


def ancestors(roots: Iterable[Node]) -> list[Node]:
    """The roots and every node that they were computed from, in the order they were made."""
    found = set(roots)
    unexplored = list(found)
    while unexplored:
        for parent in unexplored.pop().parents:
            if parent is not None and parent not in found:
                found.add(parent)
                unexplored.append(parent)
    return sorted(found, key=attrgetter("order"))
