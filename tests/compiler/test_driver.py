"""The loop that calls kernels, and the workers that share their parts."""

import ctypes
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest

from tinygrad_bp.compiler.native import threads
from tinygrad_bp.compiler.native.code import INT32, INT64
from tinygrad_bp.compiler.native.driver import Call, Stretch
from tinygrad_bp.compiler.native.jit import addresses
from tinygrad_bp.compiler.native.target import host

Kernel = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)


@dataclass(frozen=True)
class Add:
    """out[part] += source[last - part], where `last` is the third operand. A negative sum fails."""

    def emit(self, code):
        out, source, last = (code.operand(number) for number in range(3))
        mirrored = code.sub(code.load(last, typ=INT64), code.part)
        out, source = code.advance(out, "i8", code.part), code.advance(source, "i8", mirrored)
        total = code.add(code.load(out, typ=INT64), code.load(source, typ=INT64))
        code.store(total, out)
        failed = code.icmp_signed("<", total, INT64(0))
        code.ret(code.select(failed, code.trunc(total, INT32), INT32(0)))


class Chain:
    """Each row gains the row before it, mirrored, so every part reads another part's work."""

    def __init__(self, length, parts, cores):
        self.rows = np.zeros((length + 1, parts), np.int64)
        self.rows[0] = np.arange(1, parts + 1)
        self.last = np.array(parts - 1, np.int64)
        self.bases = np.array([self.rows.ctypes.data, self.last.ctypes.data], np.int64)
        add, step = addresses([Add()], host())[Add()], self.rows.strides[0]
        calls = [
            Call(add, parts, [(0, (row + 1) * step), (0, row * step), (1, 0)])
            for row in range(length)
        ]
        self.stretch = Stretch(calls, self.bases, host()._replace(threads=cores))

    def check(self, runs=1):
        expected = self.rows.copy()
        expected[1::2], expected[2::2] = self.rows[0, ::-1], self.rows[0]
        for _ in range(runs):
            self.rows[1:] = 0
            assert self.stretch.run() == 0
            assert np.array_equal(self.rows, expected)


def run_in_python(function, parts):
    """Run one call of a kernel that is `function(part)`."""
    kernel = Kernel(lambda bases, operands, part: function(part))
    call = Call(ctypes.cast(kernel, ctypes.c_void_p).value, parts, [])
    return Stretch([call], np.zeros(1, np.int64), host()._replace(threads=parts)).run()


def meet(parts, result=lambda part: 0):
    """Run parts that can finish only if each has a thread of its own."""
    barrier = threading.Barrier(parts, timeout=20)

    def wait(part):
        barrier.wait()
        return result(part)

    outcome = run_in_python(wait, parts)
    assert not barrier.broken
    return outcome


@pytest.mark.parametrize(
    ("parts", "cores"), [(1, 1), (1, 4), (3, 1), (2, 2), (4, 4), (7, 2), (7, 9)]
)
def test_every_part_runs_once_and_sees_the_calls_before_it(parts, cores):
    chain = Chain(200, parts, cores)
    assert chain.stretch.threaded == (parts > 1 and cores > 1)
    chain.check(runs=50)


def test_no_calls():
    assert Stretch([], np.zeros(1, np.int64), host()).run() == 0


def test_bases_are_read_on_each_run():
    chain = Chain(1, 1, 1)
    chain.check()
    other = np.array([5, 10], np.int64)
    chain.bases[0] = other.ctypes.data
    chain.stretch.run()
    assert other.tolist() == [5, 15]


@pytest.mark.parametrize(("parts", "part"), [(1, 0), (2, 0), (2, 1), (3, 1), (5, 4)])
def test_a_failed_check_in_any_part_stops_the_stretch(parts, part):
    chain = Chain(4, parts, 4)
    chain.rows[0] = 1
    chain.rows[2, part] = -8
    assert chain.stretch.run() == -7
    assert not chain.rows[3:].any()
    chain.check()


def test_other_machine_code_can_call_it():
    chain = Chain(2, 2, 2)
    holding_the_gil = ctypes.PYFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)(chain.stretch.function)
    assert holding_the_gil(chain.stretch.table) == 0
    assert chain.rows.tolist() == [[1, 2], [2, 1], [1, 2]]


def test_parts_run_at_the_same_time_and_a_worker_reports_failure():
    assert meet(4) == 0
    assert meet(4, result=lambda part: 9 * (part == 2)) == 9


def test_an_idle_worker_sleeps_and_new_work_wakes_it():
    meet(2)
    mailbox = threads.pool()._mailboxes[0]
    for _ in range(20_000):
        if mailbox[threads.STATE] == threads.ASLEEP:
            break
        time.sleep(0.001)
    assert mailbox[threads.STATE] == threads.ASLEEP
    meet(2)


def test_a_stretch_does_not_wait_for_workers_that_another_has():
    chain, finished = Chain(10, 2, 2), []
    assert meet(2, result=lambda part: part and (finished.append(chain.check()) or 0)) == 0
    assert finished


def test_several_python_threads_at_once():
    chains = [Chain(200, parts, 4) for parts in (2, 3, 4)]
    with ThreadPoolExecutor(len(chains)) as executor:
        list(executor.map(lambda chain: chain.check(runs=100), chains))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_carries_on_and_both_exit_cleanly():
    script = f"""
import os, runpy, threading
tests = runpy.run_path({__file__!r})
chain = tests["Chain"](50, 2, 2)
assert threading.active_count() == 1
chain.check()
if os.fork() == 0:
    assert chain.stretch._run(chain.stretch.table) == 0  # with its worker gone
    tests["meet"](2)
else:
    assert os.wait()[1] == 0
chain.check(runs=20)
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)
