"""Which call of which Module made each node, read from what Module.__call__ notes on outputs."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tinygrad_bp.drawing.names import Names
from tinygrad_bp.engine import Node
from tinygrad_bp.nn import Sequential
from tinygrad_bp.nn.module import Module
from tinygrad_bp.value.gradients import node_of


@dataclass(eq=False)
class Call:
    """One run of a Module's `forward`. It made the nodes whose order is in (start, end].

    leaves  the orders of the leaves that those nodes use
    module  None unless the caller holds it
    name    its path in the caller's model, or ""
    """

    kind: type
    start: int
    end: int
    outer: tuple["Call", ...] = ()
    leaves: set[int] = field(default_factory=set)
    module: Module | None = None
    name: str = ""


def calls_around(
    nodes: dict[int, Node], parents: dict[int, list[int]], names: Names
) -> dict[int, tuple[Call, ...]]:
    """The calls that each node was made in, outermost first. Nodes go by order, oldest first."""
    ends: dict[int, Call] = {}
    for order, node in nodes.items():
        note = node.returned_by
        while note:
            start, kind, note = note
            ends[start] = Call(kind, start, end=order)
    calls = [ends[start] for start in sorted(ends)]
    if not calls:
        return {}

    waiting = calls[::-1]
    around = {}
    running: tuple[Call, ...] = ()
    for order, node in nodes.items():
        while running and running[-1].end < order:
            running = running[:-1]
        while waiting and waiting[-1].start < order:
            waiting[-1].outer = running
            running += (waiting.pop(),)
        if running and node.op:
            around[order] = running
            leaves = [parent for parent in parents[order] if nodes[parent].op is None]
            for call in running:
                call.leaves.update(leaves)
    _identify(calls, names)
    return around


def _identify(calls: list[Call], names: Names) -> None:
    """A note gives only a type. Tell the module by the parameters used, or else by its place."""
    known = names.modules()
    owners: dict[tuple[int, type], list[Module]] = defaultdict(list)
    sizes: Counter[int] = Counter()
    for _, module in known.values():
        for parameter in module.parameters():
            if parameter.requires_grad:
                owners[node_of(parameter).order, type(module)].append(module)
                sizes[id(module)] += 1

    children: dict[tuple[int, type], list[Module]] = defaultdict(list)
    for _, module in known.values():
        for member in module.children():
            children[id(module), type(member)].append(member)

    turns: Counter[tuple[Call, type]] = Counter()
    for call in calls:
        used = Counter(id(owner) for leaf in call.leaves for owner in owners[leaf, call.kind])
        for outer in call.outer:
            used.pop(id(outer.module), None)
        if used:
            best = min(used, key=lambda owner: (-used[owner], sizes[owner]))
            call.name, call.module = known[best]
        if call.outer and (parent := call.outer[-1].module) is not None:
            turn = turns[call.outer[-1], call.kind]
            turns[call.outer[-1], call.kind] += 1
            alike = children[id(parent), call.kind]
            if not used and (child := _child(parent, alike, turn)) is not None:
                call.name, call.module = known[id(child)]


def _child(parent: Module, alike: list[Module], turn: int) -> Module | None:
    """Which of these children of one type ran, if there is only one or they run in order."""
    if len(alike) == 1:
        return alike[0]
    return alike[turn] if isinstance(parent, Sequential) and turn < len(alike) else None
