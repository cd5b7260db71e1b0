"""Lay the buffers out in one block of memory. Those that are never alive together share it."""

from collections.abc import Sequence

from tinygrad_bp.compiler.passes.buffers import ARENA, Buffer

LINE = 64  # bytes in a cache line, and in the widest vector


def lay_out(uses: Sequence[Sequence[Buffer]]) -> int:
    """Set the start of each buffer, given those that each step uses. Return the bytes needed."""
    own = [[buffer for buffer in dict.fromkeys(step) if buffer.slot == ARENA] for step in uses]
    last_use = {buffer: at for at, step in enumerate(own) for buffer in step}
    end = 0
    for constant in last_use:
        if constant.values is not None:
            constant.start, end = end, end + _room(constant)

    gaps: list[tuple[int, int]] = []  # (start, end), with the one that was freed last at the end
    placed = set()
    for at, step in enumerate(own):
        temporary = [buffer for buffer in step if buffer.values is None]
        for buffer in temporary:
            if buffer not in placed:
                placed.add(buffer)
                end = _place(buffer, gaps, end)
        for buffer in temporary:
            if last_use[buffer] == at:
                _free(buffer, gaps)
    return end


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
