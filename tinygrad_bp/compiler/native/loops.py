"""The kernel of fused elementwise work: nested loops, with vectors along the innermost."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tinygrad_bp.compiler.native import operations
from tinygrad_bp.compiler.native.code import BIT, BYTE, INT32, Register, filled, index
from tinygrad_bp.compiler.native.jit import KernelCode
from tinygrad_bp.compiler.native.operations import vector_type
from tinygrad_bp.compiler.native.target import Target

# The rough cost of one entry, in additions.
COSTS = {"exp": 12, "expm1": 16, "log": 16, "log1p": 20, "tanh": 20, "erf": 24}
COSTS |= {"divide": 4, "sqrt": 5, "gather": 8}
WORK_PER_THREAD = 1 << 18  # a few microseconds' worth; less gains nothing over moving the data
SHARED_SIZE = 1 << 14  # entries. Larger arrays lie in all the cores' caches, and had better stay.


class Operand(NamedTuple):
    """Memory that the loops walk through."""

    dtype: np.dtype[Any]
    strides: tuple[int, ...]


class Value(NamedTuple):
    """One step of the loop's body, on the values that are numbered in `inputs`.

    The `detail` of "load" and "gather" is the operand's number, and that of "number" its bytes.
    """

    operation: str
    dtype: np.dtype[Any]
    inputs: tuple[int, ...] = ()
    detail: Any = None


class Store(NamedTuple):
    """Where a value goes. `combine` and `shifts` are those of an Assignment."""

    operand: int
    value: int
    combine: str | None = None
    shifts: int | None = None
    fresh: bool = False  # there is nothing in the memory yet to combine with


@dataclass(frozen=True)
class Loops:
    """For each index of `shape`: compute the values, then make the stores and the checks."""

    shape: tuple[int, ...]
    operands: tuple[Operand, ...]
    values: tuple[Value, ...]
    stores: tuple[Store, ...]
    checks: tuple[int, ...]

    def parts(self, target: Target) -> int:
        """Threads share the outermost loop, if no two of its rounds write to one place."""
        for store in self.stores:
            outer, *inner = self.operands[store.operand].strides
            reach = sum((n - 1) * abs(step) for n, step in zip(self.shape[1:], inner, strict=True))
            if store.shifts is not None or abs(outer) <= reach:
                return 1
        cost = len(self.stores) + sum(COSTS.get(value.operation, 1) for value in self.values)
        rounds = self.shape[0] if len(self.shape) > 1 else self.shape[0] // self.lanes(target)
        size = math.prod(self.shape)
        wanted = target.threads if size >= SHARED_SIZE else size * cost // WORK_PER_THREAD
        return max(1, min(wanted, target.threads, rounds))

    def scratch_bytes(self, target: Target) -> int:
        """None is needed."""
        return 0

    def lanes(self, target: Target) -> int:
        """How many entries one round of the innermost loop takes."""
        floats = [value.dtype for value in self.values if value.dtype.kind == "f"]
        lanes = max(map(target.lanes, floats), default=target.lanes(np.int32))
        length = self.shape[-1]
        if len(self.values) <= 4 and length >= 8 * lanes:
            lanes *= 4  # in so short a body, each round would wait for the last one's sum
        return length if length <= 3 * lanes and length % lanes else lanes

    def emit(self, code: KernelCode) -> None:
        """Write the function."""
        _Writer(self, code).function()


class _Writer:
    """Writes one kernel. A sum over the inner loops is kept in a register until they end."""

    def __init__(self, loops: Loops, code: KernelCode) -> None:
        self.loops, self.code = loops, code
        self.lanes = min(loops.lanes(code.target), loops.shape[-1])
        # LLVM would carry a vector of any other length round a loop one entry at a time.
        self.wide = 1 << (self.lanes - 1).bit_length()
        self.parts = loops.parts(code.target)
        self.totals: dict[Store, Register] = {}
        self.steady: dict[int, Register] = {}

    def function(self) -> None:
        code, loops = self.code, self.loops
        pointers = [code.operand(number) for number in range(len(loops.operands))]
        for number in [value.detail for value in loops.values if value.operation == "load"]:
            if not any(loops.operands[number].strides):
                self.steady[number] = self.load(pointers[number], loops.operands[number], 1)
        self.passed = code.variable(BIT(1))
        self.nest(0, pointers)
        code.ret(code.select(code.load(self.passed), INT32(0), INT32(1)))

    def nest(self, axis: int, pointers: list[Register]) -> None:
        """The loop over one axis, with those inside it."""
        code, loops = self.code, self.loops
        summing = [store for store in loops.stores if self.still_from(store) == axis]
        for store in summing:
            self.totals[store] = code.variable(self.neutral(store, self.wide))

        innermost = axis == len(loops.shape) - 1
        step = self.lanes if innermost else 1
        rounds, rest = divmod(loops.shape[axis], step)
        parts = self.parts if axis == 0 else 1
        with code.loop(*code.share(rounds, code.part, parts)) as position:
            moved = self.moved(pointers, axis, position, step)
            if innermost:
                self.body(moved, step)
            else:
                self.nest(axis + 1, moved)
        if rest and parts > 1:
            with code.if_then(code.icmp_signed("==", code.part, index(parts - 1))):
                self.body(self.moved(pointers, axis, rounds, step), rest)
        elif rest:
            self.body(self.moved(pointers, axis, rounds, step), rest)

        for store in summing:
            total = code.load(self.totals.pop(store))
            is_row = loops.operands[store.operand].strides[-1]
            total = code.pick(total, range(self.lanes)) if is_row else self.folded(store, total)
            self.store(store, total, pointers[store.operand])

    def still_from(self, store: Store) -> int | None:
        """The axis from which on the target of a combining store does not move."""
        strides = self.loops.operands[store.operand].strides
        if store.combine is None or store.shifts is not None:
            return None
        if strides[-1]:
            if self.lanes < self.loops.shape[-1]:
                return None
            strides = strides[:-1]  # a whole row of sums is one vector
        return max((axis + 1 for axis, stride in enumerate(strides) if stride), default=0)

    def moved(
        self, pointers: list[Register], axis: int, position: Any, step: int
    ) -> list[Register]:
        return [
            self.code.advance(pointer, operand.dtype, position, operand.strides[axis] * step)
            for pointer, operand in zip(pointers, self.loops.operands, strict=True)
        ]

    def body(self, pointers: list[Register], lanes: int) -> None:
        code, loops = self.code, self.loops
        registers: list[Register] = []
        for value in loops.values:
            registers.append(self.value(value, registers, pointers, lanes))

        for store in loops.stores:
            x, pointer = registers[store.value], pointers[store.operand]
            if store in self.totals:
                total = self.totals[store]
                x = self.padded(store, x, self.wide)
                code.store(self.combined(store, code.load(total), x), total)
            elif store.shifts is None:
                self.store(store, x, pointer)
            else:
                for place, run in self.shifted(pointer, store.operand, store.shifts, registers):
                    self.store(store, code.pick(x, run), place)
        for number in loops.checks:
            passed = code.intrinsic("vector.reduce.and", registers[number], result=BIT)
            code.store(code.and_(code.load(self.passed), passed), self.passed)

    def value(
        self, value: Value, registers: list[Register], pointers: list[Register], lanes: int
    ) -> Register:
        code, loops = self.code, self.loops
        if value.operation == "number":
            number = np.frombuffer(value.detail, value.dtype).item()
            return filled(vector_type(value.dtype, lanes), number)
        if value.operation == "load":
            if value.detail in self.steady:
                return code.pick(self.steady[value.detail], [0] * lanes)
            return self.load(pointers[value.detail], loops.operands[value.detail], lanes)
        if value.operation == "gather":
            return self.gather(value, registers, pointers[value.detail])
        inputs = [registers[number] for number in value.inputs]
        dtype = loops.values[value.inputs[-1]].dtype
        if value.operation == "cast":
            return operations.convert(code, inputs[0], dtype, value.dtype)
        return operations.compute(code, value.operation, dtype, *inputs)

    def gather(self, value: Value, registers: list[Register], pointer: Register) -> Register:
        code, operand = self.code, self.loops.operands[value.detail]
        runs = self.shifted(pointer, value.detail, value.inputs[0], registers)
        pieces = [self.load(place, operand, len(run)) for place, run in runs]
        if len(pieces) == 1:
            return pieces[0]
        result = filled(vector_type(value.dtype, len(pieces)), 0)
        for lane, piece in enumerate(pieces):
            result = code.insert_element(result, code.extract_element(piece, INT32(0)), INT32(lane))
        return result

    def shifted(
        self, pointer: Register, number: int, shifts: int, registers: list[Register]
    ) -> list[tuple[Register, range]]:
        """Where the lanes of a gather or scatter lie: in one run if all move alike."""
        code, operand, source = self.code, self.loops.operands[number], self.loops.values[shifts]
        lanes, stride = registers[shifts].type.count, operand.strides[-1]
        alike = source.operation == "load" and not self.loops.operands[source.detail].strides[-1]
        runs = [range(lanes)] if alike and stride else [range(i, i + 1) for i in range(lanes)]
        places = []
        for run in runs:
            shift = code.extract_element(registers[shifts], INT32(run.start))
            unshifted = code.advance(pointer, operand.dtype, run.start, stride)
            places.append((code.advance(unshifted, operand.dtype, shift), run))
        return places

    def load(self, pointer: Register, operand: Operand, lanes: int) -> Register:
        x = self.code.load_vector(pointer, operand.dtype, lanes, operand.strides[-1])
        return self.code.icmp_unsigned("!=", x, filled(x.type, 0)) if operand.dtype == bool else x

    def store(self, store: Store, x: Register, pointer: Register) -> None:
        operand = self.loops.operands[store.operand]
        if store.combine and not store.fresh:
            x = self.combined(store, self.load(pointer, operand, x.type.count), x)
        if operand.dtype == bool:
            x = self.code.zext(x, type(x.type)(BYTE, x.type.count))
        self.code.store_vector(x, pointer, operand.dtype, operand.strides[-1])

    def combined(self, store: Store, a: Register, b: Register) -> Register:
        assert store.combine
        dtype = self.loops.values[store.value].dtype
        return operations.compute(self.code, store.combine, dtype, a, b)

    def neutral(self, store: Store, lanes: int) -> Register:
        assert store.combine
        dtype = self.loops.values[store.value].dtype
        return filled(vector_type(dtype, lanes), operations.identity(store.combine, dtype))

    def padded(self, store: Store, x: Register, lanes: int) -> Register:
        """x with more lanes, which change nothing when they are combined."""
        own = x.type.count
        if own == lanes:
            return x
        picks = [min(lane, own) for lane in range(lanes)]
        return self.code.pick(x, picks, self.neutral(store, own))

    def folded(self, store: Store, x: Register) -> Register:
        """All the lanes of x combined in one."""
        lanes = self.wide
        while lanes > 1:
            lanes //= 2
            halves = (self.code.pick(x, range(start, start + lanes)) for start in (0, lanes))
            x = self.combined(store, *halves)
        return x
