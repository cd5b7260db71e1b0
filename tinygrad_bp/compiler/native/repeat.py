"""Runs a program again and again, with other addresses in some of its slots each time."""

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from tinygrad_bp.compiler.native.code import INT64, POINTER
from tinygrad_bp.compiler.native.jit import assemble
from tinygrad_bp.compiler.native.target import host
from tinygrad_bp.compiler.native.threads import TableCode


def run_steps(program: Any, slots: Sequence[int], rows: NDArray[np.int64]) -> int:
    """Run a one-stretch program for each row of addresses. Returns how many passed their checks."""
    stretch = program.stretch
    stretch.wake()
    places = program.bases.ctypes.data + 8 * np.array(slots, np.int64)
    table = places.ctypes.data, len(places), rows.ctypes.data, len(rows)
    return _repeater()(stretch.function, stretch.table, *table)


@functools.cache
def _repeater() -> Callable[..., int]:
    code = TableCode(ir.Module(), "repeat", INT64, [INT64, POINTER, POINTER, INT64, POINTER, INT64])
    stretch, calls, places, width, rows, count = code.arguments
    with code.loop(0, count) as step:
        row = code.advance(rows, np.int64, code.mul(step, width))
        with code.loop(0, width) as column:
            address, place = (
                code.word(code.advance(x, np.int64, column), 0) for x in (row, places)
            )
            code.store(address, place)
        with code.if_then(code.not_(code.equals(code.call_address(stretch, calls), 0))):
            code.ret(step)
    code.ret(count)
    prototype = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 6)
    return prototype(assemble(code.module, host(), tuned=False)("repeat"))
