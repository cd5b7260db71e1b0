"""One native call that tests the guards, points a program at this call's arrays, and runs it.

The machine code is a built-in function of Python's, whose `self` is a table of words. It takes the
list of arrays, and reads them through the public fields of NumPy's PyArrayObject.
"""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from tinygrad_bp.compiler.native.code import INT32, INT64, POINTER, Register
from tinygrad_bp.compiler.native.jit import assemble
from tinygrad_bp.compiler.native.target import host
from tinygrad_bp.compiler.native.threads import TableCode

# How a call ends. Only after DONE has anything been written.
DONE, MISSED, OVERLAPPING, FAILED = range(4)

# The words of a PyArrayObject, and its flags.
_CLASS = object.__basicsize__ // 8 - 1
_DATA, _NDIM, _SHAPE, _STRIDES, _BASE, _DTYPE, _FLAGS = range(_CLASS + 1, _CLASS + 8)
_OWNS_DATA, _WRITEABLE = 0x4, 0x400

# The words of the table. Each of the three lists is the address of its rows, then their number.
_GUARDS, _GUARDS_TABLE, _STRETCH, _STRETCH_TABLE, _BRIEF = range(5)
_OPERANDS, _SETTINGS, _EXTENTS = 5, 7, 9
_ROW = 8  # words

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
        settings: Sequence[tuple[dict[str, Any], str, int]] = (),
        guards: Any = None,
    ) -> None:
        self.program = program
        self.numbers = np.zeros(len(numbers))
        cells = self.numbers.ctypes.data + 8 * np.arange(len(numbers))
        program.bases[[1 + number for number in numbers]] = cells
        self._held: list[Any] = [operands, settings, guards]  # all that the table has addresses of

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
            axes = self._words([*shape, *strides])
            rows.append([bases + 8 * operand.slot, *operand.layout.extent(), rivals])
            rows[-1] += [id(dtype), len(shape), axes, _WRITEABLE * operand.written]
        places = [
            [id(group), id(key), part, cell]
            for (group, key, part), cell in zip(settings, cells, strict=False)
        ]

        stretch = program.stretch
        whole = stretch is not None and not stretch.threaded
        size = sum(stop - start for start, stop in (x.layout.extent() for x in [*fixed, *operands]))
        brief = size < _BRIEF_BYTES and len(program.steps) < _BRIEF_KERNELS
        table = [guards.function, guards.table] if guards is not None else [0, 0]
        table += [stretch.function, stretch.table, brief] if whole else [0, 0, 0]
        table += [*self._rows(rows), *self._rows(places), *self._rows(extents)]
        self.start = _builtin(np.array(table, np.int64))
        if not whole:
            self.start = functools.partial(_bind_and_run, self.start, program)

    def _words(self, words: Sequence[int]) -> int:
        self._held.append(np.array(words, np.int64))
        address: int = self._held[-1].ctypes.data
        return address

    def _rows(self, rows: Sequence[list[int]]) -> tuple[int, int]:
        padded = [word for row in rows for word in row + [0] * (_ROW - len(row))]
        return self._words(padded), len(rows)


def _bind_and_run(bind: Callable[[list[Any]], int], program: Any, arrays: list[Any]) -> int:
    return bind(arrays) or (DONE if program.run() else FAILED)


class PythonCode(TableCode):
    """The body of a function that calls Python's C API."""

    def api(self, name: str, result: Any, *arguments: Register) -> Register:
        """Call a function of the API."""
        address = ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.call(self.inttoptr(INT64(address), signature.as_pointer()), arguments)

    def number(self, table: Register, position: int) -> Register:
        """Read a word as an integer."""
        return self.word(table, position, INT64)

    def differ(self, x: Register, y: Register | int) -> Register:
        """Whether two integers differ."""
        return self.icmp_signed("!=", x, x.type(y) if isinstance(y, int) else y)

    @contextmanager
    def times(self, count: Register) -> Iterator[Register]:
        """Repeat the block for each position in range(count), which may be empty."""
        with self.if_then(self.differ(count, 0)), self.loop(0, count) as position:
            yield position

    def row(self, table: Register, rows: int, position: Register) -> Register:
        """A pointer to a row in one of the table's lists."""
        return self.advance(self.word(table, rows), np.int64, position, _ROW)


class _LaunchCode(PythonCode):
    def __init__(self) -> None:
        super().__init__(ir.Module(), "launch", POINTER, [POINTER, POINTER])
        owner, self.arrays = self.arguments
        self.table = table = self.word(owner, _DATA)
        self.exits = {outcome: self.append_basic_block() for outcome in range(4)}

        guards = self.number(table, _GUARDS)
        with self.if_then(self.differ(guards, 0)):
            held = self.call_address(guards, self.word(table, _GUARDS_TABLE))
            self.leave_if(self.equals(held, 0), MISSED)
        with self.times(self.number(table, _SETTINGS + 1)) as position:
            self.read_setting(self.row(table, _SETTINGS, position))
        for visit in (self.bind, self.keep_apart):
            with self.times(self.number(table, _OPERANDS + 1)) as position:
                array = self.api("PyList_GetItem", POINTER, self.arrays, position)
                visit(self.row(table, _OPERANDS, position), array)
        self.run()

        for outcome, block in self.exits.items():
            self.position_at_end(block)
            self.ret(self.api("PyLong_FromSsize_t", POINTER, INT64(outcome)))

    def leave_if(self, condition: Register, outcome: int) -> None:
        onward = self.append_basic_block()
        self.cbranch(condition, self.exits[outcome], onward)
        self.position_at_end(onward)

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
        self.leave_if(self.differ(self.number(array, _CLASS), id(np.ndarray)), MISSED)
        dtypes = self.word(array, _DTYPE), self.word(row, 4)
        equal = self.api("PyObject_RichCompareBool", INT32, *dtypes, INT32(2))
        self.leave_if(self.differ(equal, 1), MISSED)
        ndim, needed = self.word(row, 5, INT32), self.word(row, 7, INT32)
        self.leave_if(self.differ(self.word(array, _NDIM, INT32), ndim), MISSED)
        flags = self.and_(self.word(array, _FLAGS, INT32), needed)
        self.leave_if(self.differ(flags, needed), MISSED)
        ndim, shape = self.number(row, 5), self.word(row, 6)
        strides = self.advance(shape, np.int64, ndim)
        with self.times(ndim) as axis:
            for field, expected in ((_SHAPE, shape), (_STRIDES, strides)):
                lists = self.word(array, field), expected
                pair = (self.number(self.advance(words, np.int64, axis), 0) for words in lists)
                self.leave_if(self.differ(*pair), MISSED)
        self.store(self.number(array, _DATA), self.word(row, 0))

    def keep_apart(self, row: Register, array: Register) -> None:
        """Test that an array overlaps with no other where either is written."""
        # Memory of its own, with no holder but a tensor and the list, has no other way in.
        owns = self.and_(self.word(array, _FLAGS, INT32), INT32(_OWNS_DATA))
        alone = self.and_(self.differ(owns, 0), self.equals(self.number(array, 0), 2))
        start, stop = self.extent(row)
        with self.times(self.select(alone, INT64(0), self.number(row, 3))) as position:
            rival = self.row(self.table, _EXTENTS, position)
            rival_start, rival_stop = self.extent(rival)
            meet = self.and_(
                self.icmp_unsigned("<", start, rival_stop),
                self.icmp_unsigned("<", rival_start, stop),
            )
            other = self.differ(self.number(row, 0), self.number(rival, 0))
            self.leave_if(self.and_(meet, other), OVERLAPPING)

    def extent(self, row: Register) -> tuple[Register, Register]:
        address = self.number(self.word(row, 0), 0)
        return self.add(address, self.number(row, 1)), self.add(address, self.number(row, 2))

    def run(self) -> None:
        stretch = self.number(self.table, _STRETCH)
        self.leave_if(self.equals(stretch, 0), DONE)
        calls = self.word(self.table, _STRETCH_TABLE)
        with self.if_then(self.differ(self.number(self.table, _BRIEF), 0)):
            self.finish(self.call_address(stretch, calls))
        thread = self.api("PyEval_SaveThread", POINTER)
        result = self.call_address(stretch, calls)
        self.api("PyEval_RestoreThread", ir.VoidType(), thread)
        self.finish(result)

    def finish(self, result: Register) -> None:
        self.cbranch(self.equals(result, 0), self.exits[DONE], self.exits[FAILED])


def _builtin(table: NDArray[np.int64]) -> Callable[[list[Any]], int]:
    """Calling through ctypes would cost as much as a small step's arithmetic."""
    kinds = ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
    make = ctypes.PYFUNCTYPE(*kinds)(("PyCFunction_NewEx", ctypes.pythonapi))
    function: Callable[[list[Any]], int] = make(_method(), table, None)
    return function


@functools.cache
def _method() -> int:
    """The address of a PyMethodDef, which is never freed."""
    address = assemble(_LaunchCode().module, host(), tuned=False)("launch")
    allocate = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)
    method: int = allocate(("PyMem_RawMalloc", ctypes.pythonapi))(40)
    one_argument = 0x8
    words = np.array([method + 32, address, one_argument, 0], np.int64)
    ctypes.memmove(method, words.tobytes() + b"launch\0\0", 40)
    return method
