"""Group the assignments that can share their loops, so that values pass in registers.

The statements are taken from last to first. Each joins the group of the first statement that
depends on it, if the two go through their entries in step.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection
from typing import Any

from tinygrad_bp.compiler.graph import Assignment, View
from tinygrad_bp.compiler.native.loops import COSTS, SHARED_SIZE
from tinygrad_bp.compiler.passes.buffers import ARENA, Statement, in_step

MOST_STATEMENTS = 48  # in one group; larger ones take long to compile, and spill their registers
SMALL = 64  # entries, up to which the loops cost less than a call to them


class Group:
    """Statements that become one kernel, or one call to NumPy."""

    def __init__(self, rank: int, statement: Statement) -> None:
        self.rank = rank  # a higher one runs earlier
        self.statements = [statement]
        self.breaks = _breaks(statement)
        self.serial = _is_serial(statement)

    def take(self, statement: Statement, passing: bool) -> bool:
        """Put the statement first in the group, if their loops can be the same.

        A `passing` one is cheap, and only this group uses it: it costs less than a trip to memory.
        """
        breaks = _breaks(statement)
        if not (breaks and self.breaks and max(breaks) == max(self.breaks)):
            return False
        both = sorted(breaks | self.breaks)
        if any(outer % inner for inner, outer in itertools.pairwise(both)):
            return False
        serial = _is_serial(statement)
        if serial != self.serial and both[-1] >= SHARED_SIZE and not (self.serial and passing):
            return False
        if len(self.statements) >= MOST_STATEMENTS:
            return False
        # Costly work is better off in a flat loop than in rows that leave many lanes idle.
        sides = ((breaks, [statement]), (self.breaks, self.statements))
        flat = [each for own, side in sides if not _is_ragged(own) for each in side]
        if _is_ragged(both) and any(_cost(each) > 10 for each in flat):
            return False
        self.statements.insert(0, statement)
        self.breaks |= breaks
        self.serial |= serial
        return True

    def suits(self, statement: Statement) -> bool:
        """Whether a statement gains from running along: it is small, or reads the same values."""
        own = {view.node for each in self.statements for view in each.reads}
        small = max(self.breaks, default=0) <= SMALL
        return small or any(view.node in own for view in statement.reads)

    def shape(self) -> tuple[int, ...]:
        """The fewest nested loops along which every view has a steady stride."""
        pairs = itertools.pairwise(sorted(self.breaks))
        return tuple(outer // inner for inner, outer in pairs)[::-1] or (1,)


def _breaks(statement: Statement) -> set[int]:
    """After how many entries some view's stride changes. Empty if the statement is no loop."""
    work = statement.work
    if not isinstance(work, Assignment) or work.operation == "contract":
        return set()
    breaks = {1}
    for view in (*work.reads(), work.target):
        breaks.update(itertools.accumulate([length for length, _ in view.runs()], int.__mul__))
    return breaks


def _is_serial(statement: Statement) -> bool:
    """Whether different rounds of its outermost loop write to one place."""
    work = statement.work
    if not isinstance(work, Assignment) or not (work.combine or work.shifts):
        return False
    return work.shifts is not None or not any(stride for _, stride in work.target.runs()[-1:])


Use = tuple[Group, Statement, View]


def groups(statements: list[Statement]) -> list[Group]:
    """The statements in groups, in the order to run them."""
    found: list[Group] = []
    readers: defaultdict[Any, list[Use]] = defaultdict(list)
    writers: defaultdict[Any, list[Use]] = defaultdict(list)
    first_delivery: Group | None = None  # the first to write to the caller's memory

    for statement in reversed(statements):
        # Each group that must not run before this statement, and whether it may run along with it.
        followers: list[tuple[Group, bool]] = []
        for view in statement.writes:
            for group, reader, read in readers[view.node]:
                followers.append((group, in_step(statement, read) and not _gathers(reader, read)))
            for group, writer, _ in writers[view.node]:
                if writer.node is None or writer.node is not statement.node:
                    followers.append((group, False))
        for view in statement.reads:
            for group, writer, _ in writers[view.node]:
                followers.append((group, in_step(writer, view) and not _gathers(statement, view)))
        if statement.may_fail and first_delivery:
            followers.append((first_delivery, False))

        group = _group_for(statement, followers, found)
        for view in statement.reads:
            readers[view.node].append((group, statement, view))
        for view in statement.writes:
            writers[view.node].append((group, statement, view))
            if view.node.slot != ARENA and (not first_delivery or group.rank > first_delivery.rank):
                first_delivery = group
    return found[::-1]


def _group_for(
    statement: Statement, followers: list[tuple[Group, bool]], found: list[Group]
) -> Group:
    first = max((group.rank for group, _ in followers), default=-1)
    closed = {group for group, along in followers if not along}
    ranks = [first]
    if found and found[-1].suits(statement):
        ranks.append(len(found) - 1)
    for rank in ranks:
        passing = {group.rank for group, _ in followers} == {rank} and _cost(statement) == 1
        if rank >= 0 and found[rank] not in closed and found[rank].take(statement, passing):
            return found[rank]
    found.append(Group(len(found), statement))
    return found[-1]


def _is_ragged(breaks: Collection[int]) -> bool:
    """Whether there are many rows, of which each fills its last vector poorly."""
    row = min((length for length in breaks if length > 1), default=1)
    return max(breaks) >= 64 * row and 4 * (-row % 8) > row


def _cost(statement: Statement) -> int:
    work = statement.work
    return COSTS.get(work.operation, 1) if isinstance(work, Assignment) else 0


def _gathers(statement: Statement, view: View) -> bool:
    work = statement.work
    return isinstance(work, Assignment) and work.operation == "gather" and view is work.operands[0]
