"""Stepping through memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tinygrad_bp.compiler.native.code import INT64, POINTER, Code, Index, Register, index


@contextmanager
def overlapping_steps(code: Code, length: Index, step: int) -> Iterator[tuple[Index, Index]]:
    """Cover range(length) in whole steps. Gives each start, and how far it was moved back."""
    if isinstance(length, int) and length == step:
        yield 0, 0
        return
    with code.loop(0, length, step) as position:
        if step == 1 or (isinstance(length, int) and length % step == 0):
            yield position, 0
        else:
            last = code.sub(index(length), index(step))
            start = code.select(code.icmp_signed("<", position, last), position, last)
            yield start, code.sub(position, start)


def stepped(code: Code, pointer: Register, dtype: Any, position: Index, stride: int) -> Register:
    """The pointer at a loop's position, with its origin hidden from LLVM.

    LLVM would otherwise weigh up ways to count every address derived from it, through all the loops
    round it. That is slow to compile, and constant offsets from one pointer run as fast.
    """
    moved = code.advance(pointer, dtype, position, stride)
    if moved is pointer or isinstance(position, int):
        return moved
    return code.inttoptr(code.ptrtoint(moved, INT64), POINTER)
