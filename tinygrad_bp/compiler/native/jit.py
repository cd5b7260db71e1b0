"""From kernels to the addresses of their machine code.

Every kernel is a function `int32 kernel(bases, operands, part)`. Operand i lies at the address
`bases[operands[2i]] + operands[2i + 1]`, so one piece of code serves any memory. The work comes in
`parts`, which may run at the same time. The result is 0, unless a check in the kernel failed.
"""

import functools
import itertools
import threading
from collections.abc import Callable, Iterable
from typing import Any, Protocol

import numpy as np
from llvmlite import binding, ir

from tinygrad_bp.compiler.native.code import INT32, INT64, POINTER, Code, Register
from tinygrad_bp.compiler.native.target import Target

binding.initialize_native_target()
binding.initialize_native_asmprinter()


class KernelCode(Code):
    """The body of a kernel."""

    def __init__(self, module: Any, name: str, target: Target) -> None:
        super().__init__(module, name, INT32, [POINTER, POINTER, INT64])
        self.target = target
        self.part = self.arguments[2]

    def operand(self, number: int) -> Register:
        """A pointer to the first entry of an operand."""
        bases, operands, _ = self.arguments
        slot, offset = (self._word(operands, 2 * number + half) for half in (0, 1))
        return self.advance(self._word(bases, slot, POINTER), np.uint8, offset)

    def _word(self, table: Register, position: Any, kind: Any = INT64) -> Register:
        return self.load(self.advance(table, np.int64, position), typ=kind)


class Kernel(Protocol):
    """A hashable description of some work. Equal ones share their machine code."""

    def parts(self, target: Target) -> int:
        """How many pieces the work is worth cutting into, one for each thread at most."""

    def scratch_bytes(self, target: Target) -> int:
        """The size of a last operand, aligned to 64 bytes, for all parts to work in. May be 0."""

    def emit(self, code: KernelCode) -> None:
        """Write the function, with its return."""


_LOCK = threading.RLock()
_ADDRESSES: dict[tuple[Kernel, Target], int] = {}
_MODULE_NUMBERS = itertools.count()


def addresses(kernels: Iterable[Kernel], target: Target) -> dict[Kernel, int]:
    """The address of each kernel. Those that are new to this process are compiled together."""
    kernels = dict.fromkeys(kernels)
    with _LOCK:
        new = [kernel for kernel in kernels if (kernel, target) not in _ADDRESSES]
        if new:
            module = ir.Module()
            for number, kernel in enumerate(new):
                kernel.emit(KernelCode(module, f"kernel{number}", target))
            address_of = assemble(module, target)
            for number, kernel in enumerate(new):
                _ADDRESSES[kernel, target] = address_of(f"kernel{number}")
        return {kernel: _ADDRESSES[kernel, target] for kernel in kernels}


def assemble(module: Any, target: Target, tuned: bool = True) -> Callable[[str], int]:
    """Compile a module, and return a function that finds addresses in it by name.

    Code that is not `tuned` compiles several times faster.
    """
    with _LOCK:
        machine, engine = _engine(target.cpu, target.features, tuned)
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        parsed = binding.parse_assembly(str(module))
        prefix = f"module{next(_MODULE_NUMBERS)}."  # since all in one engine share their names
        for function in parsed.functions:
            if not function.is_declaration:
                function.name = prefix + function.name
        # The code is vectorised already, so of LLVM's optimisations it needs only variables
        # to be put in registers.
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        tuning = binding.create_pipeline_tuning_options()
        passes.run(parsed, binding.create_pass_builder(machine, tuning))
        engine.add_module(parsed)
        engine.finalize_object()
        engine.remove_module(parsed)  # the machine code stays
    return lambda name: engine.get_function_address(prefix + name)


@functools.cache
def _engine(cpu: str, features: str, tuned: bool) -> tuple[Any, Any]:
    """A code generator, which takes a megabyte, and the engine that keeps all of its code."""
    machine = binding.Target.from_default_triple().create_target_machine(
        cpu=cpu, features=features, opt=2 if tuned else 0, jit=True
    )
    return machine, binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
