"""One native call that tests the guards, points a program at this call's arrays, and runs it.

It takes the list of arrays, and reads them through the public fields of NumPy's PyArrayObject.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from tinygrad_bp.compiler.native.code import INT32, INT64, POINTER, Register
from tinygrad_bp.compiler.native.python import (
    CLASS,
    DATA,
    DTYPE,
    FLAGS,
    NDIM,
    REFERENCES,
    SHAPE,
    STRIDES,
    WRITEABLE,
    PythonCode,
    Words,
    builtin,
)

# How a call ends. Only after DONE has anything been written.
DONE, MISSED, OVERLAPPING, FAILED = range(4)

# The words of the table. Each of the three lists is the address of its rows, then their number.
_GUARDS, _GUARDS_TABLE, _STRETCH, _STRETCH_TABLE, _BRIEF = range(5)
_OPERANDS, _SETTINGS, _EXTENTS = 5, 7, 9

_EQUAL = 2  # Py_EQ

# A program below both limits keeps the GIL: to get it back can take far longer than the work.
_BRIEF_BYTES, _BRIEF_KERNELS = 1 << 16, 100


class Operand(NamedTuple):
    """An array for a slot in a program's bases. A `shared` one might overlap with others."""

    slot: int
    layout: Any
    written: bool = False
    shared: bool = False


class Starter:
    """`start(arrays)` runs a program on one array for each of `operands`, and says how it ended.

    fixed      the operands whose slots are filled in already, to test for overlap with
    numbers    the program's inputs that are live numbers, which are kept in `self.numbers`
    settings   where the first of those are read on each call: (dict, key, place in a tuple or -1)
    """

    def __init__(
        self,
        program: Any,
        operands: Sequence[Operand],
        fixed: Sequence[Operand] = (),
        numbers: Sequence[int] = (),
        settings: Sequence[tuple[Any, ...]] = (),
        guards: Any = None,
    ) -> None:
        self.program = program
        self.numbers = np.zeros(len(numbers))
        cells = self.numbers.ctypes.data + 8 * np.arange(len(numbers))
        program.bases[[1 + number for number in numbers]] = cells
        words = Words(operands, settings, guards, program, self.numbers)

        # Those that are written come first, since they alone matter to one that is only read.
        shared = [operand for operand in [*fixed, *operands] if operand.shared]
        shared.sort(key=lambda operand: not operand.written)
        written = sum(operand.written for operand in shared)
        bases = program.bases.ctypes.data
        extents = [[bases + 8 * slot, *layout.extent()] for slot, layout, _, _ in shared]
        rows = []
        for operand in operands:
            shape, strides, dtype = operand.layout
            rivals = (len(shared) if operand.written else written) if operand.shared else 0
            axes = words.add([*shape, *strides])
            rows.append([bases + 8 * operand.slot, *operand.layout.extent(), rivals])
            rows[-1] += [id(dtype), len(shape), axes, WRITEABLE * operand.written]
        places: list[list[Any]] = [
            [id(group), id(key), part, cell]
            for (group, key, part), cell in zip(settings, cells, strict=False)
        ]

        stretch = program.stretch
        whole = stretch is not None and not stretch.threaded
        size = sum(stop - start for start, stop in (x.layout.extent() for x in [*fixed, *operands]))
        brief = size < _BRIEF_BYTES and len(program.steps) < _BRIEF_KERNELS
        table = [guards.function, guards.table] if guards is not None else [0, 0]
        table += [stretch.function, stretch.table, brief] if whole else [0, 0, 0]
        table += [*words.rows(rows), *words.rows(places), *words.rows(extents)]
        self.start: Callable[[list[Any]], int] = builtin(_LaunchCode, table, words)
        if not whole:
            self.start = functools.partial(_bind_and_run, self.start, program)


def _bind_and_run(bind: Callable[[list[Any]], int], program: Any, arrays: list[Any]) -> int:
    return bind(arrays) or (DONE if program.run() else FAILED)


class _LaunchCode(PythonCode):
    def __init__(self) -> None:
        super().__init__()
        table = self.table
        self.exits = {outcome: self.append_basic_block() for outcome in range(4)}
        self.missed = self.exits[MISSED]

        guards = self.number(table, _GUARDS)
        with self.if_then(self.differ(guards, 0)):
            held = self.call_address(guards, self.word(table, _GUARDS_TABLE))
            self.leave_if(self.equals(held, 0), self.missed)
        with self.times(self.number(table, _SETTINGS + 1)) as position:
            self.read_setting(self.row(table, _SETTINGS, position))
        for visit in (self.bind, self.keep_apart):
            with self.times(self.number(table, _OPERANDS + 1)) as position:
                array = self.api("PyList_GetItem", POINTER, self.given, position)
                visit(self.row(table, _OPERANDS, position), array)
        self.run()

        for outcome, block in self.exits.items():
            self.position_at_end(block)
            self.ret(self.api("PyLong_FromSsize_t", POINTER, INT64(outcome)))

    def read_setting(self, row: Register) -> None:
        """Copy a live number. The guards have seen to it that it is there."""
        found = self.api("PyDict_GetItem", POINTER, self.word(row, 0), self.word(row, 1))
        setting, part = self.variable(found), self.number(row, 2)
        with self.if_then(self.differ(part, -1)):
            self.store(self.api("PyTuple_GetItem", POINTER, found, part), setting)
        number = self.api("PyFloat_AsDouble", ir.DoubleType(), self.load(setting))
        self.store(number, self.word(row, 3))

    def bind(self, row: Register, array: Register) -> None:
        """Test an array's layout, and put its address in its slot."""
        self.leave_if(self.differ(self.number(array, CLASS), id(np.ndarray)), self.missed)
        dtypes = self.word(array, DTYPE), self.word(row, 4)
        equal = self.api("PyObject_RichCompareBool", INT32, *dtypes, INT32(_EQUAL))
        self.leave_if(self.differ(equal, 1), self.missed)
        ndim, needed = self.word(row, 5, INT32), self.word(row, 7, INT32)
        self.leave_if(self.differ(self.word(array, NDIM, INT32), ndim), self.missed)
        flags = self.and_(self.word(array, FLAGS, INT32), needed)
        self.leave_if(self.differ(flags, needed), self.missed)
        ndim, shape = self.number(row, 5), self.word(row, 6)
        strides = self.advance(shape, np.int64, ndim)
        with self.times(ndim) as axis:
            for field, expected in ((SHAPE, shape), (STRIDES, strides)):
                lists = self.word(array, field), expected
                pair = (self.number(self.advance(x, np.int64, axis), 0) for x in lists)
                self.leave_if(self.differ(*pair), self.missed)
        self.store(self.number(array, DATA), self.word(row, 0))

    def keep_apart(self, row: Register, array: Register) -> None:
        """Test that an array overlaps with no other where either is written."""
        # Memory of its own, with no holder but a tensor and the list, has no other way in.
        alone = self.and_(self.owns_data(array), self.equals(self.number(array, REFERENCES), 2))
        start, stop = self.extent(row)
        with self.times(self.select(alone, INT64(0), self.number(row, 3))) as position:
            rival = self.row(self.table, _EXTENTS, position)
            rival_start, rival_stop = self.extent(rival)
            meet = self.and_(
                self.icmp_unsigned("<", start, rival_stop),
                self.icmp_unsigned("<", rival_start, stop),
            )
            other = self.differ(self.number(row, 0), self.number(rival, 0))
            self.leave_if(self.and_(meet, other), self.exits[OVERLAPPING])

    def extent(self, row: Register) -> tuple[Register, Register]:
        address = self.number(self.word(row, 0), 0)
        return self.add(address, self.number(row, 1)), self.add(address, self.number(row, 2))

    def run(self) -> None:
        stretch = self.number(self.table, _STRETCH)
        self.leave_if(self.equals(stretch, 0), self.exits[DONE])
        calls = self.word(self.table, _STRETCH_TABLE)
        with self.if_then(self.differ(self.number(self.table, _BRIEF), 0)):
            self.finish(self.call_address(stretch, calls))
        thread = self.api("PyEval_SaveThread", POINTER)
        result = self.call_address(stretch, calls)
        self.api("PyEval_RestoreThread", ir.VoidType(), thread)
        self.finish(result)

    def finish(self, result: Register) -> None:
        self.cbranch(self.equals(result, 0), self.exits[DONE], self.exits[FAILED])
