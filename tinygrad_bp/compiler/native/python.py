"""Machine code as a built-in function of Python's, whose `self` is a table of words.

Calling it through ctypes would cost as much as a small step's arithmetic.
"""

import ctypes
import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir

from tinygrad_bp.compiler.native.code import INT32, INT64, POINTER, Register
from tinygrad_bp.compiler.native.jit import assemble
from tinygrad_bp.compiler.native.target import host
from tinygrad_bp.compiler.native.threads import TableCode

# The words of any object, then those of NumPy's PyArrayObject, and two of its flags.
REFERENCES, CLASS = 0, object.__basicsize__ // 8 - 1
DATA, NDIM, SHAPE, STRIDES, BASE, DTYPE, FLAGS = range(CLASS + 1, CLASS + 8)
OWNS_DATA, WRITEABLE = 0x4, 0x400

ROW = 8  # words
_ONE_ARGUMENT = 0x8  # METH_O


@functools.cache
def api_address(name: str) -> int:
    """The address of a function of Python's C API."""
    return ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value or 0


class Words:
    """Keeps alive the objects and the lists of words whose addresses are in a table."""

    def __init__(self, *objects: object) -> None:
        self._kept = list(objects)

    def add(self, words: Sequence[int]) -> int:
        """The address of a copy of these words."""
        self._kept.append(array := np.array(words, np.int64))
        return array.ctypes.data

    def rows(self, rows: Sequence[list[int]]) -> tuple[int, int]:
        """The address of these rows, and their number."""
        return self.add([word for row in rows for word in row + [0] * (ROW - len(row))]), len(rows)


class PythonCode(TableCode):
    """The body of a built-in function, which is `given` one object and holds the GIL."""

    def __init__(self) -> None:
        super().__init__(ir.Module(), "builtin", POINTER, [POINTER, POINTER])
        owner, self.given = self.arguments
        self.table = self.word(owner, DATA)

    def api(self, name: str, result: Any, *arguments: Register) -> Register:
        """Call a function of Python's C API."""
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.call(self.inttoptr(INT64(api_address(name)), signature.as_pointer()), arguments)

    def number(self, table: Register, position: int) -> Register:
        """Read a word as an integer."""
        return self.word(table, position, INT64)

    def differ(self, x: Register, y: Register | int) -> Register:
        """Whether two integers differ."""
        return self.icmp_signed("!=", x, x.type(y) if isinstance(y, int) else y)

    def owns_data(self, array: Register) -> Register:
        """Whether an array is no view."""
        return self.differ(self.and_(self.word(array, FLAGS, INT32), INT32(OWNS_DATA)), 0)

    def leave_if(self, condition: Register, exit: Any) -> None:
        """Go to the block `exit`, or else on."""
        onward = self.append_basic_block()
        self.cbranch(condition, exit, onward)
        self.position_at_end(onward)

    @contextmanager
    def times(self, count: Register) -> Iterator[Register]:
        """Repeat the block for each position in range(count), which may be empty."""
        with self.if_then(self.differ(count, 0)), self.loop(0, count) as position:
            yield position

    def row(self, table: Register, rows: int, position: Register) -> Register:
        """A pointer to one of the rows whose address is a word of the table."""
        return self.advance(self.word(table, rows), np.int64, position, ROW)


class _Table(np.ndarray[Any, Any]):
    words: Words


def builtin(code: Any, table: Sequence[int], words: Words) -> Callable[[Any], Any]:
    """The function that a subclass of PythonCode writes, on this table."""
    owner = np.array(table, np.int64).view(_Table)
    owner.words = words
    kinds = ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
    make = ctypes.PYFUNCTYPE(*kinds)(("PyCFunction_NewEx", ctypes.pythonapi))
    function: Callable[[Any], Any] = make(_definition(code), owner, None)
    return function


@functools.cache
def _definition(code: Callable[[], PythonCode]) -> int:
    """The address of a PyMethodDef with its name behind it. It is never freed."""
    address = assemble(code().module, host(), tuned=False)("builtin")
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)
    definition: int = prototype(("PyMem_RawMalloc", ctypes.pythonapi))(40)
    fields = np.array([definition + 32, address, _ONE_ARGUMENT, 0], np.int64)
    ctypes.memmove(definition, fields.tobytes() + b"builtin\0", 40)
    return definition
