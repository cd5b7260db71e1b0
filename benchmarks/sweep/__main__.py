"""Time each feature beside PyTorch on one thread, and print the ratios, worst first."""

import argparse
import math
import re
import statistics
import timeit

import torch
from threadpoolctl import threadpool_limits

import tinygrad_bp
from benchmarks.sweep import layers, operations

CASES = operations.CASES | layers.CASES
ROUND_SECONDS = 0.005


def best_times(works, rounds: int) -> list[float]:
    """Return the least seconds that each piece of work took, in alternating rounds."""
    timers = [timeit.Timer(work) for work in works]
    counts = [math.ceil(ROUND_SECONDS / min(timer.repeat(2, 1))) for timer in timers]
    times = [
        [timer.timeit(count) / count for timer, count in zip(timers, counts, strict=True)]
        for _ in range(rounds)
    ]
    return [min(column) for column in zip(*times, strict=True)]


def main() -> None:
    """Run the cases whose names match the command line's pattern."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for names")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--over", type=float, default=0, help="show only ratios above this")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    threadpool_limits(1)

    rows = []
    for name in filter(re.compile(arguments.pattern).search, CASES):
        for size in ("small", "large"):
            works = [CASES[name](lib, size == "large") for lib in (tinygrad_bp, torch)]
            ours, theirs = best_times(works, arguments.rounds)
            rows.append((ours / theirs, name, size, ours, theirs))
    print("| Case | Input | tinygrad_bp, µs | PyTorch, µs | Times as long |\n|---|---|--:|--:|--:|")
    for ratio, name, size, ours, theirs in sorted(rows, reverse=True):
        if ratio > arguments.over:
            print(f"| {name} | {size} | {ours * 1e6:,.1f} | {theirs * 1e6:,.1f} | {ratio:.2f} |")
    ratios = [row[0] for row in rows]
    slow = sum(ratio > 3 for ratio in ratios)
    print(f"\n{len(rows)} timings; median {statistics.median(ratios):.2f}; {slow} over 3.")


if __name__ == "__main__":
    main()
