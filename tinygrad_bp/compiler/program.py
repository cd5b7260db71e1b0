"""A graph, ready to run: stretches of machine code, with NumPy in between where it is needed."""

from __future__ import annotations

import copy
import ctypes
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_bp.compiler.graph import Call, Graph, View, whole
from tinygrad_bp.compiler.native import driver, jit
from tinygrad_bp.compiler.native.target import Target, host
from tinygrad_bp.compiler.passes import arena, buffers, fusion, kernels
from tinygrad_bp.compiler.passes.buffers import ARENA, Buffer
from tinygrad_bp.compiler.passes.kernels import Step
from tinygrad_bp.value.apply import LARGEST_REUSED, QUIET


class Program:
    """Machine code for a graph, and the memory that it works in. It serves one call at a time.

    bases    the addresses of its own memory, of each input and of each output. The caller sets
             all but the first.
    stretch  the whole program, if that is one native call; otherwise None
    """

    def __init__(self, graph: Graph, target: Target | None = None) -> None:
        self.target = target or host()
        self.steps = list(kernels.steps(fusion.groups(buffers.statements(graph))))
        native = [step.work for step in self.steps if not isinstance(step.work, Call)]
        self._addresses = jit.addresses(native, self.target)
        for work, views in self.steps:
            if not isinstance(work, Call) and (size := work.scratch_bytes(self.target)):
                views.append(whole(Buffer(size, np.dtype(np.uint8))))
        self._bytes = arena.lay_out(self.steps)
        self._slots = 1 + len(graph.inputs) + len(graph.outputs)
        calls = [step.work for step in self.steps if isinstance(step.work, Call)]
        self._generators = list({call.generator for call in calls} - {None})
        self._allocate()

    def twin(self) -> Program:
        """The same code, with memory of its own."""
        twin = copy.copy(self)
        twin._allocate()
        return twin

    def run(self) -> bool:
        """Run it. False means that a check failed, and that no input or random stream changed."""
        if self.stretch is not None:
            return not self.stretch.run()
        places = [generator.place() for generator in self._generators]
        if not any(stage() for stage in self._stages):
            return True
        for generator, place in zip(self._generators, places, strict=True):
            generator.go_to(place)
        return False

    def _allocate(self) -> None:
        if self._bytes > LARGEST_REUSED and hasattr(ctypes.pythonapi, "malloc_trim"):
            # glibc keeps what the dry run has freed, but will not put a block this large there.
            ctypes.pythonapi.malloc_trim(ctypes.c_size_t(0))
        self._memory = np.empty(self._bytes + arena.LINE, np.uint8)
        self.bases = np.zeros(self._slots, np.int64)
        self.bases[ARENA] = -(-self._memory.ctypes.data // arena.LINE) * arena.LINE
        for buffer in {view.node for step in self.steps for view in step.views}:
            if buffer.values is not None:
                _array(whole(buffer), self.bases)[...] = buffer.values

        self._stages: list[Callable[[], Any]] = []  # each returns whether it failed
        self.stretch: driver.Stretch | None = None
        for in_numpy, steps in itertools.groupby(self.steps, lambda s: isinstance(s.work, Call)):
            if in_numpy:
                self._stages += [_InNumpy(step, self.bases) for step in steps]
            else:
                self.stretch = driver.Stretch(list(map(self._call, steps)), self.bases, self.target)
                self._stages.append(self.stretch.run)
        if len(self._stages) > 1:
            self.stretch = None

    def _call(self, step: Step) -> driver.Call:
        assert not isinstance(step.work, Call)
        operands = [(view.node.slot, _start(view)) for view in step.views]
        return driver.Call(self._addresses[step.work], step.work.parts(self.target), operands)


class _InNumpy:
    """A Call, on arrays that lie in the program's memory."""

    def __init__(self, step: Step, bases: Any) -> None:
        assert isinstance(step.work, Call)
        self.function, self.operands = step.work.function, len(step.work.operands)
        self.views, self.bases = step.views, bases
        self.arrays = [
            _array(view, bases) if view.node.slot == ARENA else None for view in step.views
        ]

    def __call__(self) -> bool:
        arrays = [
            _array(view, self.bases) if array is None else array
            for view, array in zip(self.views, self.arrays, strict=True)
        ]
        try:
            results = QUIET.copy().run(self.function, *arrays[: self.operands])
            for result, array in zip(results, arrays[self.operands :], strict=True):
                if np.shape(result) != array.shape or np.result_type(result) != array.dtype:
                    return True
                array[...] = result
        except Exception:  # such as a singular matrix: running eagerly will raise it properly
            return True
        return False


def _start(view: View) -> int:
    """How many bytes past the address in its slot the view begins."""
    return int(view.node.start + view.offset * view.dtype.itemsize)


def _array(view: View, bases: Any) -> Any:
    buffer, step = view.node, view.dtype.itemsize
    memory = (ctypes.c_char * (buffer.size * step)).from_address(
        int(bases[buffer.slot]) + buffer.start
    )
    strides = [stride * step for stride in view.strides]
    return np.ndarray(view.shape, view.dtype, memory, view.offset * step, strides)
