"""Time whole training steps beside PyTorch and micrograd, and print a Markdown table."""

import argparse
import os
import platform
import re
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks.race import NUMPY_THREADS, Runner, race
from benchmarks.workloads import WORKLOADS, Workload

INSTALL = {"torch": "torch==2.13.0", "micrograd": "micrograd==0.1.0"}
HEADER = """\
| Step | tinygrad_bp | Peer | Peer's time | Speed-up | Range over rounds | Goal | Verdict |
|---|--:|---|--:|--:|--:|--:|---|"""


def duration(seconds: float) -> str:
    """Write a time in the unit that suits it."""
    return f"{seconds * 1e6:.1f} µs" if seconds < 1e-3 else f"{seconds * 1e3:.2f} ms"


def row(workload: Workload, ours: Runner, peer: Runner) -> str:
    """Write one row of the table."""
    speedup = peer.median / ours.median
    by_round = np.divide(peer.times, ours.times)
    cells = [
        workload.title,
        duration(ours.median),
        peer.label,
        duration(peer.median),
        f"{speedup:.2f}×",
        f"{by_round.min():.1f}× to {by_round.max():.1f}×",
        f"{workload.goal:g}×",
        "met" if speedup >= workload.goal else "short",
    ]
    return f"| {' | '.join(cells)} |"


def processor() -> str:
    """Name the CPU. On Linux, `platform` knows only its architecture."""
    details = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", details.read_text()) if details.exists() else None
    return model[1] if model else platform.processor() or platform.machine()


def conditions(peers: list[str], rounds: int) -> str:
    """Describe the method, the hardware and the versions."""
    blas = np.show_config("dicts")["Build Dependencies"]["blas"]
    versions = ", ".join(f"{name} {version(name)}" for name in ("tinygrad_bp", "numpy", *peers))
    return (
        f"Time per step, the median of {rounds} alternating rounds; tensors are float32.\n"
        f"{processor()}, {os.cpu_count()} logical cores, {platform.system()} "
        f"{platform.machine()}.\n"
        f"Python {platform.python_version()}, {versions}; NumPy uses {blas['name']} "
        f"{blas['version']} on {NUMPY_THREADS} threads."
    )


def main() -> None:
    """Run the workloads that the command line names, or all of them."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(WORKLOADS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=7, help="timed rounds (default: 7)")
    arguments = parser.parse_args()
    names = arguments.names or list(WORKLOADS)
    if unknown := [name for name in names if name not in WORKLOADS]:
        parser.error(f"no workload is named {unknown[0]!r}; choose from {', '.join(WORKLOADS)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be 1 or more")
    peers = sorted({WORKLOADS[name].peer for name in names})
    if missing := [INSTALL[peer] for peer in peers if not find_spec(peer)]:
        raise SystemExit(f"The benchmarks need their peers: pip install {' '.join(missing)}")

    print(HEADER, flush=True)
    for name in names:
        print(row(WORKLOADS[name], *race(name, arguments.rounds)), flush=True)
    print(f"\n{conditions(peers, arguments.rounds)}")


if __name__ == "__main__":
    main()
