"""Time tinygrad_bp and its peers, each in a process of its own, in alternating rounds."""

import json
import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.workloads import TABLES

# Some machines set these, and they keep OpenBLAS from choosing the kernels that suit the CPU.
UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
NUMPY_THREADS = 2  # no more than PyTorch gets, however many cores the machine has
SETTLE_SECONDS = 0.15  # idle BLAS and OpenMP threads spin for a while, and would slow the next

# A peer runs in each of its settings, and the fastest counts.
SETTINGS = {
    "torch": {"PyTorch, 1 thread": "1", "PyTorch, 2 threads": "2"},
    "jax": {"jax.jit": "async", "jax.jit, synchronous": "sync"},
    "micrograd": {"micrograd": ""},
}


class Runner:
    """One side of a race: a module of this package with its arguments, and its times."""

    def __init__(self, label: str, module: str, *arguments: str) -> None:
        self.label = label
        self.command = [sys.executable, "-m", f"benchmarks.{module}", *arguments]
        self.times: list[float] = []

    @property
    def median(self) -> float:
        """The time of the middle round."""
        return statistics.median(self.times)

    def __enter__(self) -> "Runner":
        """Start a process, and wait for its first results and the time that they took."""
        environment = {key: value for key, value in os.environ.items() if key not in UNSET}
        environment["OPENBLAS_NUM_THREADS"] = str(NUMPY_THREADS)
        self.process = subprocess.Popen(
            self.command,
            cwd=Path(__file__).parent.parent,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.results, self.first_seconds = self._read()
        return self

    def __exit__(self, *error: object) -> None:
        self.process.communicate()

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


def sides(table: str, name: str) -> list[Runner]:
    """Return our runner for a workload, and then its peers'."""
    return [Runner("tinygrad_bp", "worker", table, name, "tinygrad_bp")] + [
        Runner(label, "worker", table, name, peer, setting)
        for peer in TABLES[table][name].peers
        for label, setting in SETTINGS[peer].items()
    ]


def race(runners: list[Runner], rounds: int) -> None:
    """Time the steps of running workers, once all are known to compute the same."""
    with ExitStack() as processes:
        for runner in runners:
            processes.enter_context(runner)
        require_agreement(runners)
        for runner in runners:
            runner.time_round()  # to warm up
        # Taking turns spreads any drift in the machine's speed over all the runners.
        for _ in range(rounds):
            for runner in runners:
                runner.times.append(runner.time_round())


def race_from_cold(runners: list[Runner], rounds: int) -> None:
    """Time the first results, in a new process for every round."""
    for _ in range(rounds):
        for runner in runners:
            with runner:
                runner.times.append(runner.first_seconds)
        require_agreement(runners)


def require_agreement(runners: list[Runner]) -> None:
    """Stop unless every runner has the results of the first."""
    ours, *peers = runners
    for peer in peers:
        if not np.allclose(ours.results, peer.results, rtol=1e-5, atol=1e-6):
            raise SystemExit(
                "The results differ, so the times would mean nothing.\n"
                f"  {ours.label}: {ours.results}\n  {peer.label}: {peer.results}"
            )
