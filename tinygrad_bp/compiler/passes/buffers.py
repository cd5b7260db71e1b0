"""Give each node a buffer, and work in place where that is safe.

The result is a list of statements, whose views are of buffers and no longer of nodes.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tinygrad_bp.compiler.graph import (
    Assignment,
    Call,
    Computed,
    Constant,
    Filled,
    Graph,
    Input,
    Node,
    Result,
    View,
    whole,
)

ARENA = 0  # the slot of the program's own memory; its inputs and outputs follow


@dataclass(eq=False)
class Buffer:
    """Memory for `size` entries, which begins `start` bytes past the address in its slot."""

    size: int
    dtype: np.dtype[Any]
    slot: int = ARENA
    start: int = 0
    values: Any = None  # what a constant holds


class Statement(NamedTuple):
    """An assignment or a Call, with all that it reads and writes."""

    work: Assignment | Call
    reads: tuple[View, ...]
    writes: tuple[View, ...]
    node: Node | None = None  # which it is a part of

    @property
    def may_fail(self) -> bool:
        """Whether the program may have to stop here."""
        return isinstance(self.work, Call) or self.work.operation == "check"


def statements(graph: Graph) -> list[Statement]:
    """The graph as statements to run in order."""
    nodes = graph.nodes()
    last_user = {source: node for node in nodes for source in node.sources()}
    last_user.update({node: node for node in (*graph.outputs, *graph.updates.values())})
    plan = _Plan(graph, last_user)
    for node in nodes:
        plan.add(node)

    first_output = 1 + len(graph.inputs)
    deliveries = [
        (node, Buffer(node.size, node.dtype, first_output + number), number in graph.late)
        for number, node in enumerate(graph.outputs)
    ]
    for number, node in graph.updates.items():
        if isinstance(node, Input):  # which may itself be overwritten first
            source, node = node, Node(node.size, node.dtype)
            plan.buffers[node] = Buffer(node.size, node.dtype)
            plan.copy(source, plan.buffers[node])
        deliveries.append((node, plan.buffers[graph.inputs[number]], True))
    for node, buffer, _ in deliveries:
        plan.copy(node, buffer)
    late = {buffer for _, buffer, waits in deliveries if waits}
    return _without_final_copies(plan.statements, {buffer for _, buffer, _ in deliveries}, late)


class _Plan:
    def __init__(self, graph: Graph, last_user: dict[Node, Node]) -> None:
        self.last_user = last_user
        self.statements: list[Statement] = []
        self.results: dict[Call, list[Buffer]] = {}
        self.buffers: dict[Node, Buffer] = {}
        for number, node in enumerate(graph.inputs):
            start = -node.start * node.dtype.itemsize if isinstance(node, Input) else 0
            self.buffers[node] = Buffer(node.size, node.dtype, 1 + number, start)

    def add(self, node: Node) -> None:
        if isinstance(node, Constant):
            self.buffers[node] = Buffer(node.size, node.dtype, values=node.values)
        elif isinstance(node, Result):
            self.buffers[node] = self.results[node.call][node.position]
        elif isinstance(node, Call):
            buffers = self.results[node] = [Buffer(each.size, each.dtype) for each in node.results]
            writes = [view._replace(node=b) for view, b in zip(node.results, buffers, strict=True)]
            reads = [self.stored(view) for view in node.operands]
            self.statements.append(Statement(node, tuple(reads), tuple(writes)))
        elif isinstance(node, Computed):
            self.buffers[node] = self.start_of(node)
            for assignment in node.assignments:
                self.assign(assignment, self.buffers[node], node)

    def start_of(self, node: Computed) -> Buffer:
        """A buffer that holds the node's base: the base's own, if nothing needs that any more."""
        base = node.base
        if isinstance(base, Computed | Result) and self.buffers[base].slot == ARENA:
            needed = self.last_user[base] is not node or node.sources().count(base) > 1
            if not needed:
                return self.buffers[base]
        buffer = Buffer(node.size, node.dtype)
        if base is not None:
            self.copy(base, buffer)
        return buffer

    def copy(self, node: Node, buffer: Buffer) -> None:
        if node.size:
            self.assign(Assignment("copy", (whole(node),), whole(buffer)), buffer, None)

    def assign(self, assignment: Assignment, buffer: Buffer, node: Node | None) -> None:
        # Loops take a Filled node as a number in the code. Other work needs it in memory.
        locate = self.stored if assignment.operation in ("contract", "gather") else self.located
        placed = assignment._replace(
            operands=tuple(map(locate, assignment.operands)),
            target=assignment.target._replace(node=buffer),
            shifts=assignment.shifts and self.stored(assignment.shifts),
        )
        self.statements.append(statement_of(placed, node))

    def located(self, view: View) -> View:
        if isinstance(view.node, Filled):
            return View(view.node, (), ()).stretched(view.shape)
        return view._replace(node=self.buffers[view.node])

    def stored(self, view: View) -> View:
        node = view.node
        if isinstance(node, Filled) and node not in self.buffers:
            self.buffers[node] = Buffer(node.size, node.dtype, values=node.value)
        return view._replace(node=self.buffers[node])


def statement_of(assignment: Assignment, node: Node | None) -> Statement:
    """The statement for an assignment to buffers."""
    reads = tuple(view for view in assignment.reads() if isinstance(view.node, Buffer))
    writes = () if assignment.operation == "check" else (assignment.target,)
    return Statement(assignment, reads, writes, node)


def _without_final_copies(
    statements: list[Statement], delivered: set[Buffer], late: set[Buffer]
) -> list[Statement]:
    """Compute results where they belong, unless what is there is still needed or must wait."""
    last_check = max((at for at, each in enumerate(statements) if each.may_fail), default=-1)
    first_write: dict[Buffer, int] = {}
    reads: defaultdict[Buffer, list[tuple[int, View]]] = defaultdict(list)
    for at, statement in enumerate(statements):
        for view in statement.writes:
            first_write.setdefault(view.node, at)
        for view in statement.reads:
            reads[view.node].append((at, view))

    moved: dict[Buffer, Buffer] = {}
    for home in sorted(delivered & first_write.keys(), key=first_write.__getitem__):
        source = next((view.node for view in statements[first_write[home]].reads), None)
        if source not in first_write or source.slot != ARENA or source in moved:
            continue
        at = first_write[source]
        clashes = (
            when > at or (when == at and not in_step(statements[at], view))
            for when, view in reads[home]
        )
        if not any(clashes) and (at > last_check or home not in late):
            moved[source] = home
    renamed = [_renamed(statement, moved) for statement in statements]
    return [statement for statement in renamed if not _copies_onto_itself(statement)]


def in_step(writer: Statement, view: View) -> bool:
    """Whether the statement sets each entry of the view just when a loop over the view is there."""
    work = writer.work
    if isinstance(work, Call) or work.operation in ("contract", "gather"):
        return False
    return work.combine is None and work.shifts is None and work.target.walks_like(view)


def _renamed(statement: Statement, moved: dict[Buffer, Buffer]) -> Statement:
    def new(view: View) -> View:
        return view._replace(node=moved[view.node]) if view.node in moved else view

    work = statement.work
    if isinstance(work, Call):
        return Statement(work, tuple(map(new, statement.reads)), tuple(map(new, statement.writes)))
    operands, shifts = tuple(map(new, work.operands)), work.shifts and new(work.shifts)
    renamed = work._replace(operands=operands, target=new(work.target), shifts=shifts)
    return statement_of(renamed, statement.node)


def _copies_onto_itself(statement: Statement) -> bool:
    return statement.node is None and statement.reads == statement.writes and not statement.may_fail
