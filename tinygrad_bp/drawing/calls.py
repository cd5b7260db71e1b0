"""Which call of which Module made each node, read from what Module.__call__ notes on outputs."""

from dataclasses import dataclass

from tinygrad_bp.drawing.names import Names
from tinygrad_bp.engine import Node
from tinygrad_bp.nn.module import Module


@dataclass(eq=False)
class Call:
    """One run of a Module's `forward`. It made the nodes whose order is in (start, end].

    module  None unless the caller holds it
    name    its path in the caller's model, or ""
    kind    the name of its class
    """

    module: Module | None
    name: str
    kind: str
    start: int
    end: int


def calls_around(nodes: list[Node], names: Names) -> dict[int, tuple[Call, ...]]:
    """By a node's order, the calls that it was made in, outermost first. `nodes` are in order."""
    calls: dict[int, Call] = {}
    for node in nodes:
        note = node.returned_by
        while note:
            start, identity, kind, note = note
            name, module = names.of_module(identity, kind, start)
            calls[start] = Call(module, name, kind.__name__, start, end=node.order)

    waiting = [calls[start] for start in sorted(calls, reverse=True)]
    around = {}
    running: tuple[Call, ...] = ()
    for node in nodes:
        while running and running[-1].end < node.order:
            running = running[:-1]
        while waiting and waiting[-1].start < node.order:
            running += (waiting.pop(),)
        if running and node.op:
            around[node.order] = running
    return around
