"""Time imports in fresh processes, beside NumPy's."""

import argparse
import os
import subprocess
import sys
import tempfile

GOAL = 1.5  # for `import tinygrad_bp`, in times NumPy's
STATEMENTS = [
    "import numpy",
    "import tinygrad_bp",
    "from tinygrad_bp import nn, optim",
    "from tinygrad_bp import *",
]


def seconds(statement: str, cache: str, fill: bool = False) -> float:
    """The time of the statement alone, without the interpreter's start. `fill` caches bytecode."""
    settings = {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": "" if fill else "1"}
    environment = {**os.environ, **settings}
    clock = "time.perf_counter()"
    script = f"import time; start = {clock}; {statement}; print({clock} - start)"
    return float(subprocess.check_output([sys.executable, "-c", script], env=environment))


def least_times(cached: str, rounds: int) -> list[float]:
    """For each statement, when only what `cached` imports has its bytecode."""
    with tempfile.TemporaryDirectory() as cache:
        seconds(cached, cache, fill=True)
        times = [[seconds(statement, cache) for statement in STATEMENTS] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.imports", description=__doc__)
    parser.add_argument("--rounds", type=int, default=15, help="timed rounds (default: 15)")
    rounds = parser.parse_args().rounds

    best, from_source = least_times(STATEMENTS[-1], rounds), least_times(STATEMENTS[0], rounds)

    print("| Statement | Time | Times NumPy's | If only NumPy has bytecode |\n|---|--:|--:|--:|")
    for statement, time, slow in zip(STATEMENTS, best, from_source, strict=True):
        ratios = f"{time / best[0]:.2f}× | {slow / from_source[0]:.2f}×"
        print(f"| `{statement}` | {time * 1e3:.0f} ms | {ratios} |")
    verdict = "met" if best[1] <= GOAL * best[0] else "short"
    print(f"\nThe least of {rounds} alternating rounds. The goal of {GOAL}× is {verdict}.")


if __name__ == "__main__":
    main()
