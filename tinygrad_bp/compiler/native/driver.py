"""Calls a program's kernels in turn, from machine code.

One small loop serves every program. Its table holds the address of the bases, then a row of
(kernel, operands, part) for each call, then a zero. A call in several parts is one row too, whose
kernel is the one that shares work among the threads.
"""

import ctypes
import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from tinygrad_bp.compiler.native.code import INT32, INT64, POINTER
from tinygrad_bp.compiler.native.jit import assemble
from tinygrad_bp.compiler.native.target import MOST_THREADS, Target, host
from tinygrad_bp.compiler.native.threads import TableCode, pool

_Driver = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)


class Call(NamedTuple):
    """A kernel, the number of its parts, and the (slot, byte offset) of each operand."""

    address: int
    parts: int
    operands: Sequence[tuple[int, int]]


class Stretch:
    """Calls that follow each other with no Python between them.

    `bases` is an int64 array of addresses, which is read on each run. Other machine code may call
    `int32 function(table)`, with or without the GIL, for as long as this object lives.
    """

    def __init__(self, calls: Sequence[Call], bases: NDArray[np.int64], target: Target) -> None:
        jobs = [[call.address, *itertools.chain(*call.operands)] for call in calls]
        self._bases = bases
        self._jobs = np.fromiter(itertools.chain(*jobs), np.int64)
        self._workers = 0

        table = [bases.ctypes.data]
        job = self._jobs.ctypes.data
        for call, words in zip(calls, jobs, strict=True):
            parts = range(call.parts)
            shared = min(call.parts, target.threads, MOST_THREADS)
            if shared > 1:
                table += [pool().share, job, shared - 1]
                parts = parts[shared:]
                self._workers = max(self._workers, shared - 1)
            for part in parts:
                table += [call.address, job + 8, part]
            job += 8 * len(words)
        self._table = np.array([*table, 0], np.int64)

        self.threaded = self._workers > 0
        self.function, self.table = _driver(), self._table.ctypes.data
        self._run = _Driver(self.function)

    def wake(self) -> None:
        """See that the workers exist. Without them, the caller runs every part itself."""
        if self.threaded:
            pool().hire(self._workers)

    def run(self) -> int:
        """Run without the GIL. The result is 0, or that of the first kernel whose check failed."""
        if self.threaded:
            self.wake()
        result: int = self._run(self.table)
        return result


@functools.cache
def _driver() -> int:
    code = TableCode(ir.Module(), "driver", INT32, [POINTER])
    (table,) = code.arguments
    bases = code.word(table, 0)
    cursor = code.variable(code.at(table, 1))
    next_row = code.repeat()
    row = code.load(cursor)
    kernel = code.word(row, 0, INT64)
    with code.if_then(code.equals(kernel, 0)):
        code.ret(INT32(0))
    result = code.call_address(kernel, bases, code.word(row, 1), code.word(row, 2, INT64))
    with code.if_then(code.equals(result, 0)):
        code.store(code.at(row, 3), cursor)
        code.branch(next_row)
    code.ret(result)
    return assemble(code.module, host(), tuned=False)("driver")
