"""Cut a graph in two, for a call whose backward pass runs later."""

from collections.abc import Collection
from dataclasses import replace

from tinygrad_bp.compiler.graph import Call, Computed, Graph, Node, Result, ancestors
from tinygrad_bp.compiler.refusal import Untraceable


def split(
    whole: Graph, gradients: list[Node], seeds: Collection[Node], began: int
) -> tuple[Graph, Graph, list[Node]]:
    """The forward graph, the backward one, and the nodes that pass from the one to the other.

    Those are more outputs of the first, and more inputs of the second. `began` is the time at
    which the backward pass began, from the inputs `seeds`.
    """
    if any(node.order > began for node in whole.updates.values()):
        raise Untraceable("its backward pass changes a tensor in place")

    # All the checks go in the forward part, since after that it is too late to run eagerly.
    waiting = set(seeds)
    for node in ancestors(whole.effects):
        draws = isinstance(node, Call) and node.generator is not None and node.order > began
        if draws or not waiting.isdisjoint(node.sources()):
            waiting.add(node)
    later = [node for node in whole.effects if node in waiting]
    if not all(isinstance(node, Call) for node in later):
        raise Untraceable("its backward pass branches on a gradient")
    forward = replace(whole, effects=[node for node in whole.effects if node not in waiting])

    done = set(forward.nodes())
    earlier = {whole.inputs[number] for number in whole.updates}  # which are overwritten
    for node in ancestors([*gradients, *later]):
        maker = node.call if isinstance(node, Result) else node
        if isinstance(node, Computed | Result) and (maker in done or node.order < began):
            earlier.add(node)
    needed = ancestors([*gradients, *later], earlier)
    used = [*(source for node in needed for source in node.sources()), *gradients]
    saved = [node for node in dict.fromkeys(used) if node in earlier]

    inputs = [Node(node.size, node.dtype) if node in saved else node for node in whole.inputs]
    backward = Graph([*inputs, *saved], gradients, {}, later)
    return replace(forward, outputs=[*whole.outputs, *saved]), backward, saved
