"""Describe each group of statements as a kernel, with the memory that it works on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from tinygrad_bp.compiler.graph import Assignment, Call, Computed, Filled, View
from tinygrad_bp.compiler.native.contraction import Axis, Contraction
from tinygrad_bp.compiler.native.jit import Kernel
from tinygrad_bp.compiler.native.loops import Loops, Operand, Store, Value
from tinygrad_bp.compiler.passes.buffers import ARENA, Statement
from tinygrad_bp.compiler.passes.fusion import Group
from tinygrad_bp.compiler.passes.tiling import tiled


class Step(NamedTuple):
    """A kernel and its operands, or a Call with its operands and then its results."""

    work: Kernel | Call
    views: list[View]


def steps(groups: list[Group]) -> Iterator[Step]:
    """A step for each group."""
    read_by = [{view.node for each in group.statements for view in each.reads} for group in groups]
    readers = Counter(buffer for buffers in read_by for buffer in buffers)
    for group, read in zip(groups, read_by, strict=True):
        first = group.statements[0]
        if isinstance(first.work, Call):
            yield Step(first.work, [*first.reads, *first.writes])
        elif first.work.operation == "contract":
            yield _contraction(first.work)
        else:
            body = _Body(group.shape())
            for statement in group.statements:
                body.add(statement)
            yield body.step({buffer for buffer in read if readers[buffer] == 1})


def _contraction(work: Assignment) -> Step:
    views = [*work.operands, work.target]
    axes = zip(work.target.shape, *[view.strides for view in views], strict=True)
    kernel = Contraction(tuple(Axis(*axis) for axis in axes), work.target.dtype, bool(work.combine))
    return Step(kernel, views)


class _Body:
    """The body of a group's loops."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self.operands: dict[View, int] = {}
        self.values: dict[Value, int] = {}
        self.written: dict[View, int] = {}  # values that later statements need not load
        self.stores: list[tuple[View, Store]] = []
        self.checks: list[int] = []

    def add(self, statement: Statement) -> None:
        work = statement.work
        assert isinstance(work, Assignment)
        if work.operation == "gather":
            table, shifts = work.operands
            operand = self.operand(self.along(table))
            value = self.value(Value("gather", table.dtype, (self.read(shifts),), operand))
        elif work.operation in ("copy", "check"):
            value = self.read(work.operands[0])
        else:
            inputs = tuple(map(self.read, work.operands))
            value = self.value(Value(work.operation, work.target.dtype, inputs))

        if work.operation == "check":
            self.checks.append(value)
            return
        target = self.along(work.target)
        moves = None if work.shifts is None else self.read(work.shifts)
        fresh = isinstance(statement.node, Computed) and statement.node.base is None
        self.stores.append((target, Store(0, value, work.combine, moves, fresh)))
        if work.combine is None and moves is None:
            self.written[target] = value

    def step(self, read_here_alone: set[Any]) -> Step:
        loaded = {view.node for view in self.operands}
        stores = [
            store._replace(operand=self.operand(target))
            for target, store in self.stores
            if target.node.slot != ARENA
            or target.node in loaded
            or target.node not in read_here_alone
        ]
        operands = tuple(Operand(view.dtype, view.strides) for view in self.operands)
        loops = Loops(self.shape, operands, tuple(self.values), tuple(stores), tuple(self.checks))
        return Step(tiled(loops), list(self.operands))

    def read(self, view: View) -> int:
        if isinstance(view.node, Filled):
            return self.value(Value("number", view.dtype, (), view.node.value.tobytes()))
        view = self.along(view)
        if view in self.written:
            return self.written[view]
        return self.value(Value("load", view.dtype, (), self.operand(view)))

    def value(self, value: Value) -> int:
        return self.values.setdefault(value, len(self.values))

    def operand(self, view: View) -> int:
        return self.operands.setdefault(view, len(self.operands))

    def along(self, view: View) -> View:
        """The view with a stride for each of the loops, which may cut its runs in pieces."""
        runs, strides = iter(view.runs()), []
        left = stride = 0
        for length in reversed(self.shape):
            if left <= 1:
                left, stride = next(runs, (1, 0))
            strides.append(stride)
            left, stride = left // length, stride * length
        return View(view.node, self.shape, tuple(strides[::-1]), view.offset)
