"""Lay the buffers out in one block of memory. Those that are never alive together share it."""

from collections.abc import Sequence

from tinygrad_bp.compiler.native.loops import Loops
from tinygrad_bp.compiler.passes.buffers import ARENA, Buffer
from tinygrad_bp.compiler.passes.kernels import Step

LINE = 64  # bytes in a cache line, and in the widest vector


def lay_out(steps: Sequence[Step]) -> int:
    """Set the start of each buffer that the steps use. Return the bytes needed."""
    uses = [[view.node for view in step.views if view.node.slot == ARENA] for step in steps]
    last_use = {buffer: at for at, used in enumerate(uses) for buffer in used}
    end = 0
    for constant in last_use:
        if constant.values is not None:
            constant.start, end = end, end + _room(constant)

    gaps: list[tuple[int, int]] = []  # (start, end), with the one that was freed last at the end
    placed: set[Buffer] = set()
    for at, step in enumerate(steps):
        temporary = [buffer for buffer in dict.fromkeys(uses[at]) if buffer.values is None]
        dying = [buffer for buffer in temporary if last_use[buffer] == at]
        for buffer in temporary:
            if buffer in placed:
                continue
            spent = [old for old in dying if old in placed and _may_follow(step, old, buffer)]
            if spent:
                buffer.start = spent[0].start
                dying.remove(spent[0])
            else:
                end = _place(buffer, gaps, end)
            placed.add(buffer)
        for buffer in dying:
            _free(buffer, gaps)
    return end


def _may_follow(step: Step, old: Buffer, new: Buffer) -> bool:
    """Whether loops may write one buffer over another, which they read in the same order."""
    loops = step.work
    if not isinstance(loops, Loops) or (old.size, old.dtype) != (new.size, new.dtype):
        return False
    loaded = {value.detail for value in loops.values if value.operation == "load"}
    stored = {store.operand for store in loops.stores}
    plain = {store.operand for store in loops.stores if not store.combine and store.shifts is None}
    olds, news = ([i for i, view in enumerate(step.views) if view.node is x] for x in (old, new))
    if len(olds) != 1 or len(news) != 1 or olds[0] not in loaded - stored or news[0] not in plain:
        return False
    return step.views[news[0]].covers_node() and step.views[news[0]].walks_like(step.views[olds[0]])


def _room(buffer: Buffer) -> int:
    # One line more, so that arrays whose size is a power of two do not compete for cache sets.
    return (buffer.size * buffer.dtype.itemsize // LINE + 1) * LINE


def _place(buffer: Buffer, gaps: list[tuple[int, int]], end: int) -> int:
    """Put the buffer in the freshest gap that fits, which is still in the cache, or at the end."""
    room = _room(buffer)
    fitting = [gap for gap in gaps if gap[1] - gap[0] >= room] or [g for g in gaps if g[1] == end]
    if not fitting:
        buffer.start = end
        return end + room
    buffer.start, stop = fitting[-1]
    position = gaps.index(fitting[-1])
    gaps[position : position + 1] = [(buffer.start + room, stop)] * (buffer.start + room < stop)
    return max(end, buffer.start + room)


def _free(buffer: Buffer, gaps: list[tuple[int, int]]) -> None:
    start, stop = buffer.start, buffer.start + _room(buffer)
    for gap in [gap for gap in gaps if gap[1] == start or gap[0] == stop]:
        gaps.remove(gap)
        start, stop = min(start, gap[0]), max(stop, gap[1])
    gaps.append((start, stop))
