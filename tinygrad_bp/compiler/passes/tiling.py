"""Reorder the loops of a transpose, so that each cache line is used up while it is at hand."""

from dataclasses import replace

from tinygrad_bp.compiler.native.loops import Loops

TILE = 16  # entries along each side
FAR = 128  # entries in a stride, from which on the lines of one row compete for the cache


def tiled(loops: Loops) -> Loops:
    """The same loops in square tiles, if an operand jumps along the innermost one."""
    shape = loops.shape
    jumping = [x.strides for x in loops.operands if abs(x.strides[-1]) >= FAR and 1 in x.strides]
    if not jumping or any(store.combine or store.shifts is not None for store in loops.stores):
        return loops
    across, inner = jumping[0].index(1), len(shape) - 1
    if shape[across] % TILE or shape[inner] % (TILE // 2):
        return loops

    # Each new loop as its length, the axis that it moves along, and how far.
    steps = {across: TILE, inner: TILE // 2}
    outer = [(n // steps.get(axis, 1), axis, steps.get(axis, 1)) for axis, n in enumerate(shape)]
    within = [(length, axis, 1) for axis, length in steps.items()]
    nest = [loop for loop in (*outer, *within) if loop[0] > 1]
    operands = tuple(
        operand._replace(strides=tuple(operand.strides[axis] * step for _, axis, step in nest))
        for operand in loops.operands
    )
    return replace(loops, shape=tuple(length for length, _, _ in nest), operands=operands)
