"""Time one workload on tinygrad_bp and on its peer, in alternating rounds."""

import json
import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks.workloads import WORKLOADS

# Some machines set these, and they keep OpenBLAS from choosing the kernels that suit the CPU.
UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
NUMPY_THREADS = 2  # no more than PyTorch gets, however many cores the machine has
SETTLE_SECONDS = 0.15  # idle BLAS and OpenMP threads spin for a while, and would slow the next


class Runner:
    """A worker process, and the times that it has reported."""

    def __init__(self, process: subprocess.Popen, label: str) -> None:
        self.process = process
        self.label = label
        self.times: list[float] = []

    @cached_property
    def losses(self) -> list[float]:
        """The first steps' losses. Reading them waits until the worker has started up."""
        return self._read()

    @property
    def median(self) -> float:
        """Seconds per step, in the middle round."""
        return statistics.median(self.times)

    def time_round(self) -> float:
        """Have the worker run a round, and return its seconds per step."""
        time.sleep(SETTLE_SECONDS)
        print(file=self.process.stdin, flush=True)
        return self._read()

    def _read(self):
        line = self.process.stdout.readline()
        if not line:
            raise SystemExit(f"The process for {self.label} stopped; its error is above.")
        return json.loads(line)


def race(name: str, rounds: int) -> tuple[Runner, Runner]:
    """Return our runner and the peer's fastest, once both are known to compute the same."""
    with ExitStack() as processes:

        def start(library: str, label: str, threads: int = 1) -> Runner:
            return Runner(processes.enter_context(_spawn(name, library, threads)), label)

        ours = start("tinygrad_bp", "tinygrad_bp")
        expected = ours.losses
        if WORKLOADS[name].peer == "torch":
            peers = [start("torch", "PyTorch, 1 thread"), start("torch", "PyTorch, 2 threads", 2)]
        else:
            peers = [start(WORKLOADS[name].peer, WORKLOADS[name].peer)]
        for peer in peers:
            if not np.allclose(expected, peer.losses, rtol=1e-5, atol=1e-6):
                raise SystemExit(
                    f"{name}: the losses differ, so the times would mean nothing.\n"
                    f"  {ours.label}: {expected}\n  {peer.label}: {peer.losses}"
                )

        for runner in (ours, *peers):
            runner.time_round()  # to warm up
        # Taking turns spreads any drift in the machine's speed over all the runners.
        for _ in range(rounds):
            for runner in (ours, *peers):
                runner.times.append(runner.time_round())
    return ours, min(peers, key=lambda peer: peer.median)


def _spawn(name: str, library: str, threads: int) -> subprocess.Popen:
    environment = {key: value for key, value in os.environ.items() if key not in UNSET}
    environment["OPENBLAS_NUM_THREADS"] = str(NUMPY_THREADS)
    return subprocess.Popen(
        [sys.executable, "-m", "benchmarks.worker", name, library, str(threads)],
        cwd=Path(__file__).parent.parent,
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
