"""Tests that Python's objects are as they were, run from a table by one native function.

A row of the table is one test, and most say that a function of CPython's C API gives a certain
result. The caller holds the GIL.
"""

import ctypes
import functools
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any

import numpy as np
from llvmlite import ir

from tinygrad_bp.compiler.native.code import INT32, INT64, POINTER, Code, Register
from tinygrad_bp.compiler.native.jit import assemble
from tinygrad_bp.compiler.native.python import CLASS, api_address
from tinygrad_bp.compiler.native.target import host

# A row is (kind, function, first, second, expected, excuse), and its kind says what must hold:
_PLAIN = 0  # function(first, second) == expected
_OWNED = 1  # the same, where the result is a new reference
_CLASS = 2  # type(first) is expected
_ITEMS = 3  # the dict `first` has `expected` items: the (key, value, or class of value) at `second`
_END = 4
_ROW = 6

_TP_DESCR_GET = 54  # part of the stable ABI


class Guards:
    """A table of tests, which keeps alive all that it compares with. Values count by identity.

    `absent` is the value that stands for a missing key or attribute. Native code runs the tests
    as `int32 function(table)`, which gives 1 if all hold. Add no test after reading `table`.
    `kept` has one entry for each reference that the table holds.
    """

    def __init__(self, absent: object) -> None:
        self._absent = absent
        self._rows: list[tuple[int, ...]] = []
        self.kept: list[object] = []
        self._excuse = 0

    def hold(self) -> bool:
        """Whether every test passes."""
        return bool(_watcher()[1](self.table))

    @property
    def function(self) -> int:
        """The address of the function that runs a table."""
        return _watcher()[0]

    @functools.cached_property
    def table(self) -> int:
        """The address of the table, which lasts as long as this object."""
        # With like tests side by side, the CPU predicts the branches.
        return self._words([*sorted(set(self._rows)), (_END,) * _ROW])

    def key(self, mapping: dict[str, Any], key: str, value: object) -> None:
        """Test one item of a dict."""
        self._add(_PLAIN, api_address("PyDict_GetItem"), mapping, self._id(key), self._id(value))

    def items(self, mapping: object, items: Mapping[Any, Any], loose: Collection[Any] = ()) -> None:
        """Test a dict's keys, their order and its values; of a `loose` key's, only the class."""
        entries = [
            (self._id(key), 0, self._id(type(value)))
            if key in loose
            else (self._id(key), self._id(value), 0)
            for key, value in items.items()
        ]
        self._add(_ITEMS, 0, mapping, self._words(entries), len(entries))

    def elements(self, sequence: list[Any], elements: list[Any]) -> None:
        """Test all of a list."""
        self._add(_PLAIN, api_address("PyList_Size"), sequence, 0, len(elements))
        for position, element in enumerate(elements):
            self._add(_PLAIN, api_address("PyList_GetItem"), sequence, position, self._id(element))

    def attribute(self, owner: object, name: str, value: object) -> None:
        """Test an attribute."""
        namespaces = map(vars, type(owner).__mro__)
        descriptor: object = next((names[name] for names in namespaces if name in names), None)
        if getter := _getters().get(type(descriptor)):  # this saves the search for the name
            self._add(_OWNED, getter, descriptor, self._id(owner), self._id(value))
        else:
            self._add(
                _OWNED, api_address("PyObject_GetAttr"), owner, self._id(name), self._id(value)
            )

    def inherited(self, cls: type, name: str, value: object) -> None:
        """Test what a class, or else the first of its bases, keeps under a name."""
        self._add(_PLAIN, api_address("_PyType_Lookup"), cls, self._id(name), self._id(value))

    def instance(self, thing: object, cls: type) -> None:
        """Test an object's class."""
        self._add(_CLASS, 0, thing, 0, self._id(cls))

    def result(self, function: Callable[[], object], value: object = True) -> None:
        """Test what a function returns. One that is written in Python makes a slow test."""
        self._add(_OWNED, api_address("PyObject_CallNoArgs"), function, 0, self._id(value))

    @contextmanager
    def excused_by(self, excuse: Callable[[], bool]) -> Iterator[None]:
        """The tests in this block are a short cut: where one fails, `excuse()` decides."""
        self._excuse = self._id(excuse)
        yield
        self._excuse = 0

    def _add(self, kind: int, function: int, first: object, second: int, expected: int) -> None:
        self._rows.append((kind, function, self._id(first), second, expected, self._excuse))

    def _id(self, thing: object) -> int:
        self.kept.append(thing)
        return 0 if thing is self._absent else id(thing)

    def _words(self, rows: list[Any]) -> int:
        words = np.array(rows, np.uint64)
        self.kept.append(words)
        return words.ctypes.data


@functools.cache
def _getters() -> dict[type, int]:
    """The address of `__get__` for slots, and for attributes that are written in C."""
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_int)
    slot = prototype(api_address("PyType_GetSlot"))
    return {cls: slot(cls, _TP_DESCR_GET) for cls in (MemberDescriptorType, GetSetDescriptorType)}


@functools.cache
def _watcher() -> tuple[int, Callable[[int], int]]:
    module = ir.Module()
    _Watcher(module, "watch", INT32, [POINTER]).write()
    address = assemble(module, host(), tuned=False)("watch")
    return address, ctypes.PYFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)(address)


class _Watcher(Code):
    """The function that runs a table. Objects are 64-bit words in it."""

    def write(self) -> None:
        self.position, self.key, self.value = (self.alloca(INT64) for _ in range(3))
        cursor = self.variable(self.arguments[0])
        start, self.passed, self.failed = (self.append_basic_block() for _ in range(3))
        self.branch(start)

        self.position_at_end(start)
        self.row = self.load(cursor, typ=POINTER)
        switch = self.switch(self.word(self.row, 0), self.failed)
        tests = {_PLAIN: self.plain, _OWNED: self.owned, _CLASS: self.kind, _ITEMS: self.items}
        for kind, test in tests.items():
            switch.add_case(INT64(kind), self.new_block())
            self.cbranch(test(*(self.word(self.row, at) for at in range(1, 5))), *self.outcomes)
        switch.add_case(INT64(_END), self.new_block())
        self.ret(INT32(1))

        self.position_at_end(self.passed)
        self.store(self.advance(self.row, np.int64, _ROW), cursor)
        self.branch(start)

        self.position_at_end(self.failed)
        self.clear_error()
        excuse = self.word(self.row, 5)
        with self.if_then(self.same(excuse, INT64(0))):
            self.ret(INT32(0))
        verdict = self.owned(
            INT64(api_address("PyObject_CallNoArgs")), excuse, INT64(0), INT64(id(True))
        )
        with self.if_then(verdict):
            self.branch(self.passed)
        self.clear_error()
        self.ret(INT32(0))

    @property
    def outcomes(self) -> tuple[Any, Any]:
        return self.passed, self.failed

    def plain(self, function: Any, first: Any, second: Any, expected: Any) -> Register:
        return self.same(self.run(function, first, second), expected)

    def owned(self, function: Any, first: Any, second: Any, expected: Any) -> Register:
        result = self.run(function, first, second, INT64(0))
        self.run("Py_DecRef", result)
        with self.if_then(self.same(self.or_(result, expected), INT64(0))):
            self.run("PyErr_Clear")  # the attribute is still absent
        return self.same(result, expected)

    def kind(self, _: Any, thing: Any, __: Any, expected: Any) -> Register:
        return self.same(self.class_of(thing), expected)

    def items(self, _: Any, mapping: Any, entries: Any, count: Any) -> Register:
        self.require(self.same(self.run("PyDict_Size", mapping), count))
        with self.if_then(self.same(count, INT64(0))):
            self.branch(self.passed)
        self.store(INT64(0), self.position)
        with self.loop(0, count) as number:
            self.run("PyDict_Next", mapping, self.position, self.key, self.value)
            entry = self.advance(self.inttoptr(entries, POINTER), np.int64, number, 3)
            key, value = self.load(self.key), self.load(self.value)
            identical = self.same(value, self.word(entry, 1))
            alike = self.or_(identical, self.same(self.class_of(value), self.word(entry, 2)))
            self.require(self.and_(alike, self.same(key, self.word(entry, 0))))
        return ir.IntType(1)(1)

    def clear_error(self) -> None:
        """An error only means that a test failed. But a Ctrl-C must not get lost."""
        interrupt = self.run("PyErr_ExceptionMatches", INT64(id(KeyboardInterrupt)))
        with self.if_then(self.trunc(interrupt, ir.IntType(1))):
            self.run("PyErr_SetInterrupt")
        self.run("PyErr_Clear")

    def require(self, condition: Register) -> None:
        onward = self.append_basic_block()
        self.cbranch(condition, onward, self.failed)
        self.position_at_end(onward)

    def run(self, function: Register | str, *operands: Register) -> Register:
        address = INT64(api_address(function)) if isinstance(function, str) else function
        signature = ir.FunctionType(INT64, [operand.type for operand in operands])
        return self.call(self.inttoptr(address, signature.as_pointer()), operands)

    def new_block(self) -> Any:
        self.position_at_end(self.append_basic_block())
        return self.block

    def class_of(self, thing: Register) -> Register:
        return self.word(self.inttoptr(thing, POINTER), CLASS)

    def word(self, pointer: Register, position: int) -> Register:
        return self.load(self.advance(pointer, np.int64, position), typ=INT64)

    def same(self, a: Register, b: Register) -> Register:
        return self.icmp_unsigned("==", a, b)
