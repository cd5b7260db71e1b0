"""Workers that take parts of a kernel off the caller's hands.

Worker p has a mailbox, where the caller posts part p, so that the same core meets the same data
each time. Whoever first moves the mailbox out of POSTED runs the part. The caller tries when it has
done its own, so it waits only for a worker that is at work.

A worker is a daemon thread that never leaves machine code, and so never wants the GIL. It spins
while work keeps coming, and then sleeps on one of CPython's bare locks, which need no GIL either.
Mailboxes, locks and code are never freed, so a worker may spin on while the interpreter exits.
"""

import contextlib
import ctypes
import os
import sys
import threading
import timeit
from typing import Any

import numpy as np
from llvmlite import binding, ir

from tinygrad_bp.compiler.native.code import INT32, INT64, POINTER, Code, Register
from tinygrad_bp.compiler.native.jit import assemble
from tinygrad_bp.compiler.native.target import MOST_THREADS, host

IDLE_SECONDS = 300e-6  # before a worker sleeps: enough to bridge the Python between two steps
SPINS = 1024  # between two offers of the core to another thread

# The words of a mailbox. OWNED says that a caller is using it. It has a cache line of its own,
# which the worker never touches.
STATE, RESULT, BASES, JOB, BELL, OWNED, WORDS = 0, 1, 2, 3, 4, 16, 32
IDLE, POSTED, TAKEN, ASLEEP = range(4)  # what STATE may be


class TableCode(Code):
    """The body of a function that reads tables of 64-bit words, and calls addresses in them."""

    def at(self, table: Register, position: int) -> Register:
        """A pointer to a word."""
        return self.advance(table, np.int64, position)

    def word(self, table: Register, position: int, kind: Any = POINTER) -> Register:
        """Read a word."""
        return self.load(self.at(table, position), typ=kind)

    def call_address(self, address: Register, *arguments: Register) -> Register:
        """Call the function at an address, for its int32 result."""
        signature = ir.FunctionType(INT32, [argument.type for argument in arguments])
        return self.call(self.inttoptr(address, signature.as_pointer()), arguments)

    def equals(self, x: Register, number: int) -> Register:
        """Whether an integer has this value."""
        return self.icmp_signed("==", x, x.type(number))

    def repeat(self) -> Any:
        """Start a block to branch back to."""
        block = self.append_basic_block()
        self.branch(block)
        self.position_at_end(block)
        return block


class _MailboxCode(TableCode):
    """Each change of hands both acquires and releases, which orders the kernels' memory too."""

    def swap(self, place: Register, new: int) -> Register:
        return self.atomic_rmw("xchg", place, INT64(new), "acq_rel")

    def move(self, place: Register, old: int, new: int) -> Register:
        """Whether this thread was the one to change `old` to `new`."""
        outcome = self.cmpxchg(place, INT64(old), INT64(new), "acq_rel", "acquire")
        return self.extract_value(outcome, 1)

    def run_part(self, bases: Register, job: Register, part: Register) -> Register:
        return self.call_address(self.word(job, 0, INT64), bases, self.at(job, 1), part)

    def call_c(self, function: Any, *arguments: Register) -> None:
        self.call_address(INT64(ctypes.cast(function, ctypes.c_void_p).value), *arguments)

    def pause(self) -> None:
        """Tell the CPU that this is a spin loop."""
        triple = binding.get_default_triple()
        if triple.startswith("x86"):
            name, arguments = "llvm.x86.sse2.pause", []
        elif triple.startswith(("aarch64", "arm64")):
            name, arguments = "llvm.aarch64.hint", [INT32(1)]
        else:
            return
        signature = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        self.call(self.module.declare_intrinsic(name, fnty=signature), arguments)

    def give_way(self) -> None:
        """Offer the core to another thread, which may be the one that we are waiting for."""
        if sys.platform == "win32":
            self.call_c(ctypes.windll.kernel32.SwitchToThread)
        else:
            self.call_c(ctypes.pythonapi.sched_yield)


def _emit_spin(module: Any) -> Any:
    """`spin(mailbox, state)`: 1 as soon as the state is another, or 0 after SPINS looks."""
    code = _MailboxCode(module, "spin", INT32, [POINTER, INT64])
    mailbox, state = code.arguments
    with code.loop(0, SPINS):
        now = code.load_atomic(mailbox, "acquire", 8, typ=INT64)
        with code.if_then(code.icmp_signed("!=", now, state)):
            code.ret(INT32(1))
        code.pause()
    code.ret(INT32(0))
    return code.function


def _emit_serve(module: Any, spin: Any) -> None:
    """`serve(mailbox, part, patience)`: a worker's life. It sleeps after `patience` idle spins."""
    code = _MailboxCode(module, "serve", INT32, [POINTER, INT64, INT64])
    mailbox, part, patience = code.arguments
    afresh = code.repeat()
    with code.loop(0, patience):
        with code.if_then(code.equals(code.call(spin, [mailbox, INT64(IDLE)]), 1)):
            with code.if_then(code.move(mailbox, POSTED, TAKEN)):
                result = code.run_part(code.word(mailbox, BASES), code.word(mailbox, JOB), part)
                code.store(result, code.at(mailbox, RESULT))
                code.swap(mailbox, IDLE)
            code.branch(afresh)
        code.give_way()
    with code.if_then(code.move(mailbox, IDLE, ASLEEP)):
        code.call_c(ctypes.pythonapi.PyThread_acquire_lock, code.word(mailbox, BELL), INT32(1))
    code.branch(afresh)


def _emit_share(module: Any, spin: Any, mailboxes: int) -> None:
    """`share(bases, job, part)`: post this part, share those before it, and see this one done."""
    code = _MailboxCode(module, "share", INT32, [POINTER, POINTER, INT64])
    bases, job, part = code.arguments
    with code.if_then(code.equals(part, 0)):
        code.ret(code.run_part(bases, job, part))
    previous = code.sub(part, INT64(1))
    mailbox = code.advance(code.inttoptr(INT64(mailboxes), POINTER), np.int64, previous, WORDS)

    owned = code.move(code.at(mailbox, OWNED), 0, 1)
    with code.if_then(owned):
        code.store(bases, code.at(mailbox, BASES))
        code.store(job, code.at(mailbox, JOB))
        with code.if_then(code.equals(code.swap(mailbox, POSTED), ASLEEP)):
            code.call_c(ctypes.pythonapi.PyThread_release_lock, code.word(mailbox, BELL))
    earlier = code.call(code.function, [bases, job, previous])

    def finish(result: Register) -> None:
        code.ret(code.select(code.equals(earlier, 0), result, earlier))

    with code.if_then(owned):
        with code.if_then(code.not_(code.move(mailbox, POSTED, IDLE))):
            again = code.repeat()
            with code.if_then(code.equals(code.call(spin, [mailbox, INT64(TAKEN)]), 0)):
                code.give_way()
                code.branch(again)
            result = code.word(mailbox, RESULT, INT32)
            code.swap(code.at(mailbox, OWNED), 0)
            finish(result)
        code.swap(code.at(mailbox, OWNED), 0)
    finish(code.run_part(bases, job, part))


def _c_function(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


class Pool:
    """The workers of this process.

    `share` is the address of a kernel that runs parts 0 to `part` of another at the same time. In
    place of operands it takes a job: the other kernel's address, followed by its operands.
    """

    def __init__(self) -> None:
        size = 8 * WORDS
        allocate = _c_function("PyMem_RawMalloc", ctypes.c_void_p, ctypes.c_size_t)
        start = (allocate(size * MOST_THREADS) // size + 1) * size
        self._mailboxes = (ctypes.c_int64 * WORDS * (MOST_THREADS - 1)).from_address(start)
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

        module = ir.Module()
        spin = _emit_spin(module)
        _emit_serve(module, spin)
        _emit_share(module, spin, start)
        address_of = assemble(module, host(), tuned=False)
        self.share = address_of("share")
        pointer, word = ctypes.c_void_p, ctypes.c_int64
        self._serve = ctypes.CFUNCTYPE(None, pointer, word, word)(address_of("serve"))

        # A pause takes from 1 to 150 cycles, depending on the CPU.
        spin = ctypes.PYFUNCTYPE(None, pointer, word)(address_of("spin"))
        seconds = min(timeit.repeat(lambda: spin(start, IDLE), number=1, repeat=3))
        self._patience = 1 + int(IDLE_SECONDS / seconds)

    def _reset(self) -> None:
        """Begin with no workers, as the child of a fork must."""
        self._workers = 0
        self._hiring = threading.Lock()
        new_lock = _c_function("PyThread_allocate_lock", ctypes.c_void_p)
        acquire = _c_function("PyThread_acquire_lock", ctypes.c_int, ctypes.c_void_p, ctypes.c_int)
        for mailbox in self._mailboxes:
            mailbox[STATE], mailbox[OWNED], mailbox[BELL] = IDLE, 0, new_lock()
            acquire(mailbox[BELL], 1)

    def hire(self, workers: int) -> None:
        """Start threads until there are this many. If the system refuses, callers do the work."""
        if self._workers >= workers:
            return
        with self._hiring, contextlib.suppress(RuntimeError):
            while self._workers < workers:
                mailbox = self._mailboxes[self._workers]
                self._workers += 1
                arguments = (mailbox, self._workers, self._patience)
                name = f"tinygrad_bp worker {self._workers}"
                threading.Thread(target=self._serve, name=name, args=arguments, daemon=True).start()


_POOLS: list[Pool] = []


def pool() -> Pool:
    """The one pool, compiled when it is first asked for."""
    if not _POOLS:
        _POOLS.append(Pool())
    return _POOLS[0]  # of two made at the same time, the second never gets a worker
