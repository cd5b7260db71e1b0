"""Time imports in fresh processes, with bytecode cached, beside NumPy's."""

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


def seconds(statement: str, cache: str) -> float:
    """The time of the statement alone, without the interpreter's start."""
    environment = {**os.environ, "PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
    clock = "time.perf_counter()"
    script = f"import time; start = {clock}; {statement}; print({clock} - start)"
    return float(subprocess.check_output([sys.executable, "-c", script], env=environment))


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.imports", description=__doc__)
    parser.add_argument("--rounds", type=int, default=15, help="timed rounds (default: 15)")
    rounds = parser.parse_args().rounds

    with tempfile.TemporaryDirectory() as cache:
        seconds(STATEMENTS[-1], cache)  # writes the bytecode
        times = [[seconds(statement, cache) for statement in STATEMENTS] for _ in range(rounds)]
    best = [min(column) for column in zip(*times, strict=True)]

    print("| Statement | Time | Times NumPy's |\n|---|--:|--:|")
    for statement, time in zip(STATEMENTS, best, strict=True):
        print(f"| `{statement}` | {time * 1e3:.0f} ms | {time / best[0]:.2f}× |")
    verdict = "met" if best[1] <= GOAL * best[0] else "short"
    print(f"\nThe least of {rounds} alternating rounds. The goal of {GOAL}× is {verdict}.")


if __name__ == "__main__":
    main()
