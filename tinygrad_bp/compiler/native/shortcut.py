"""The arrays of the usual training step, found in a fifth of the time that Python takes.

That step is given plain tensors with no graph, and replaces gradients that nobody else holds.
For anything else the answer is None, and Python looks into it.
"""

import sys
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from tinygrad_bp.compiler.native.code import INT64, POINTER, Register
from tinygrad_bp.compiler.native.python import CLASS, REFERENCES, PythonCode, Words, builtin
from tinygrad_bp.value import Tensor

# The words of the table.
_COUNT, _KNOWN, _STATE_COUNT, _NODES, _NODE_COUNT = range(5)


def shortcut(
    count: int, state: Collection[Tensor], nodes: Sequence[object]
) -> Callable[[tuple[Any, ...]], list[Any] | None]:
    """A function from `count` arguments to their arrays, and then those of the nodes' .grad.

    The arguments must differ from each other, and from each tensor in `state`.
    """
    words = Words(state, nodes)
    known = words.add([*map(id, state), *[0] * count])  # with room for the arguments
    table = [count, known, len(state), words.add(list(map(id, nodes))), len(nodes)]
    return builtin(_ShortcutCode, table, words)


class _ShortcutCode(PythonCode):
    def __init__(self) -> None:
        super().__init__()
        table, self.missed = self.table, self.append_basic_block()
        count, nodes = self.number(table, _COUNT), self.number(table, _NODE_COUNT)
        arrays = self.api("PyList_New", POINTER, self.add(count, nodes))
        self.leave_if(self.equals(self.ptrtoint(arrays, INT64), 0), self.missed)
        self.leave_if(self.differ(self.api("PyTuple_Size", INT64, self.given), count), self.missed)

        with self.times(count) as position:
            tensor = self.api("PyTuple_GetItem", POINTER, self.given, position)
            self.require_new(tensor, self.add(self.number(table, _STATE_COUNT), position))
            self.put(arrays, position, self.array_of(tensor))
            # A write to what it is a view of may have given it a graph.
            self.require(self.attribute(self.attribute(tensor, "_version"), "rerouted_at"), 0)
        with self.times(nodes) as position:
            node = self.word(self.advance(self.word(table, _NODES), np.int64, position), 0)
            grad = self.attribute(node, "grad")
            array = self.array_of(grad)
            for thing in grad, array:
                self.leave_if(self.differ(self.number(thing, REFERENCES), 1), self.missed)
            self.leave_if(self.not_(self.owns_data(array)), self.missed)
            self.put(arrays, self.add(count, position), array)
        self.ret(arrays)

        self.position_at_end(self.missed)
        self.api("PyErr_Clear", ir.VoidType())
        self.api("Py_DecRef", ir.VoidType(), arrays)
        self.api("Py_IncRef", ir.VoidType(), self.constant(None))
        self.ret(self.constant(None))

    def constant(self, thing: object) -> Register:
        return self.inttoptr(INT64(id(thing)), POINTER)

    def attribute(self, owner: Register, name: str) -> Register:
        """A stored attribute, which its owner keeps alive."""
        found = self.api("PyObject_GenericGetAttr", POINTER, owner, self.constant(sys.intern(name)))
        self.leave_if(self.equals(self.ptrtoint(found, INT64), 0), self.missed)
        self.api("Py_DecRef", ir.VoidType(), found)
        return found

    def require(self, thing: Register, expected: object) -> None:
        self.leave_if(self.differ(self.ptrtoint(thing, INT64), id(expected)), self.missed)

    def require_new(self, tensor: Register, count: Register) -> None:
        """Test that a tensor is not among the `count` known ones, and make it the next."""
        known, address = self.word(self.table, _KNOWN), self.ptrtoint(tensor, INT64)
        with self.times(count) as position:
            other = self.number(self.advance(known, np.int64, position), 0)
            self.leave_if(self.not_(self.differ(other, address)), self.missed)
        self.store(address, self.advance(known, np.int64, count))

    def array_of(self, tensor: Register) -> Register:
        self.require(self.word(tensor, CLASS), Tensor)
        self.require(self.attribute(tensor, "_node"), None)
        array = self.attribute(tensor, "_array")
        self.require(self.word(array, CLASS), np.ndarray)
        return array

    def put(self, arrays: Register, position: Register, array: Register) -> None:
        self.api("Py_IncRef", ir.VoidType(), array)
        self.api("PyList_SetItem", ir.IntType(32), arrays, position, array)
