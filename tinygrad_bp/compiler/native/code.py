"""LLVM's instruction builder, with loops and strided vectors.

Numbers are always vectors here, of one lane or more. LLVM splits or widens them to suit the CPU.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir

Register = Any  # a value in LLVM, which llvmlite does not annotate
Index = Register | int

POINTER = ir.PointerType()
BIT, BYTE, INT32, INT64 = (ir.IntType(bits) for bits in (1, 8, 32, 64))


def entry_type(dtype: Any) -> Any:
    """LLVM's type for one entry in memory, where a bool takes a byte."""
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return ir.FloatType() if dtype.itemsize == 4 else ir.DoubleType()
    return ir.IntType(8 * dtype.itemsize)


def index(position: Index) -> Register:
    """A position as a 64-bit value, whether or not it is known yet."""
    return INT64(position) if isinstance(position, int) else position


class Code(ir.IRBuilder):
    """The body of a new function in `module`."""

    def __init__(self, module: Any, name: str, result: Any, arguments: Sequence[Any]) -> None:
        function = ir.Function(module, ir.FunctionType(result, arguments), name)
        function.attributes.add("nounwind")
        super().__init__(function.append_basic_block())
        self.arguments = function.args

    @contextmanager
    def loop(self, start: Index, stop: Index, step: int = 1) -> Iterator[Register]:
        """Repeat the block for each position in range(start, stop, step), which is not empty."""
        if isinstance(start, int) and isinstance(stop, int) and start + step >= stop:
            yield index(start)
            return
        before, body = self.block, self.append_basic_block()
        self.branch(body)
        self.position_at_end(body)
        position = self.phi(INT64)
        position.add_incoming(index(start), before)
        yield position
        following = self.add(position, index(step), flags=["nsw"])
        position.add_incoming(following, self.block)
        after = self.append_basic_block()
        self.cbranch(self.icmp_signed("<", following, index(stop)), body, after)
        self.position_at_end(after)

    def variable(self, first: Register) -> Register:
        """A place to `load` and `store`, set to `first`. It ends up in a register."""
        block = self.block
        self.position_at_start(self.function.entry_basic_block)
        place = self.alloca(first.type)
        self.position_at_end(block)
        self.store(first, place)
        return place

    def share(self, count: int, part: Register, parts: int) -> tuple[Index, Index]:
        """The start and stop of one part of range(count), for parts <= count."""
        if parts == 1:
            return 0, count
        edges = (self.mul(edge, index(count)) for edge in (part, self.add(part, index(1))))
        start, stop = (self.udiv(edge, index(parts)) for edge in edges)
        return start, stop

    def advance(self, pointer: Register, dtype: Any, steps: Index, stride: int = 1) -> Register:
        """The pointer `steps` times `stride` entries further on."""
        if stride == 0 or (isinstance(steps, int) and steps == 0):
            return pointer
        if isinstance(steps, int):
            steps *= stride
        elif stride != 1:
            steps = self.mul(steps, index(stride), flags=["nsw"])
        return self.gep(pointer, [index(steps)], source_etype=entry_type(dtype))

    def load_vector(self, pointer: Register, dtype: Any, lanes: int, stride: int = 1) -> Register:
        """`lanes` entries that lie `stride` apart. No other memory is read."""
        vector = ir.VectorType(entry_type(dtype), lanes)
        if stride == 1 or lanes == 1:
            return self.load(pointer, align=1, typ=vector)
        if stride == 0:
            return self.pick(self.load_vector(pointer, dtype, 1), [0] * lanes)
        result = vector(ir.Undefined)
        for lane in range(lanes):
            place = self.advance(pointer, dtype, lane, stride)
            entry = self.load(place, align=1, typ=vector.element)
            result = self.insert_element(result, entry, INT32(lane))
        return result

    def store_vector(self, x: Register, pointer: Register, dtype: Any, stride: int = 1) -> None:
        """Write the lanes of x `stride` entries apart."""
        if stride == 1 or x.type.count == 1:
            self.store(x, pointer, align=1)
            return
        for lane in range(x.type.count):
            entry = self.extract_element(x, INT32(lane))
            self.store(entry, self.advance(pointer, dtype, lane, stride), align=1)

    def pick(self, x: Register, lanes: Sequence[int], other: Register = None) -> Register:
        """A vector of the given lanes of x, whose numbering goes on through `other`."""
        other = x.type(ir.Undefined) if other is None else other
        return self.shuffle_vector(x, other, ir.VectorType(INT32, len(lanes))(list(lanes)))

    def intrinsic(self, name: str, *operands: Register, result: Any = None) -> Register:
        """Call one of LLVM's built-in functions, such as "sqrt" or "fmuladd", on vectors."""
        kind = operands[-1].type
        result = result or kind
        name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
        signature = ir.FunctionType(result, [operand.type for operand in operands])
        return self.call(self.module.declare_intrinsic(name, fnty=signature), operands)


def filled(vector_type: Any, number: float) -> Register:
    """A constant vector with the same number in every lane."""
    constant = ir.FormattedConstant(vector_type.element, f"splat ({vector_type.element(number)})")
    constant.type = vector_type  # given at once, llvmlite would write the text out for each lane
    return constant
