"""Time whole training steps beside PyTorch, JAX and micrograd, and print Markdown tables."""

import argparse
import os
import platform
import re
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks.race import NUMPY_THREADS, Runner, race, race_from_cold, sides
from benchmarks.workloads import COMPILED, EAGER, OTHERS, TABLES

INSTALL = {"torch": "torch==2.13.0", "jax": "jax==0.10.2", "micrograd": "micrograd==0.1.0"}
COLUMNS = "tinygrad_bp | Fastest peer | Its time | Speed-up | Range over rounds | Goal | Verdict"
PARTS = ("steps", "first-calls", "fit")


def duration(seconds: float) -> str:
    """Write a time in the unit that suits it."""
    return f"{seconds * 1e6:.1f} µs" if seconds < 1e-3 else f"{seconds * 1e3:.2f} ms"


def print_header(subject: str) -> None:
    """Begin a table."""
    print(f"\n| {subject} | {COLUMNS} | Other peers |\n|---|--:|---|--:|--:|--:|--:|---|---|")


def print_row(title: str, goal: float, runners: list[Runner]) -> None:
    """Set the first runner against the fastest of the rest."""
    ours, *peers = runners
    peer, *others = sorted(peers, key=lambda runner: runner.median)
    speedup = peer.median / ours.median
    by_round = np.divide(peer.times, ours.times)
    cells = [
        title,
        duration(ours.median),
        peer.label,
        duration(peer.median),
        f"{speedup:.2f}×",
        f"{by_round.min():.1f}× to {by_round.max():.1f}×",
        f"{goal:g}×",
        "met" if speedup >= goal else "short",
        "; ".join(f"{other.label}: {duration(other.median)}" for other in others),
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def time_steps(table: str, names: list[str], rounds: int) -> None:
    """Print the time of a step, once training is under way."""
    print_header("Step")
    for name in names:
        workload, runners = TABLES[table][name], sides(table, name)
        race(runners, rounds)
        print_row(workload.title, workload.goal, runners)


def time_first_calls(table: str, names: list[str], rounds: int) -> None:
    """Print the time of the first steps, beside the other compiler's."""
    print_header("First three calls, compiling included")
    for name in names:
        runners = [side for side in sides(table, name) if side.label in ("tinygrad_bp", "jax.jit")]
        race_from_cold(runners, rounds)
        print_row(TABLES[table][name].title, 1, runners)


def time_fit(rounds: int) -> None:
    """Print the time of the XOR network's whole training."""
    print_header("Whole training, compiling included")
    runners = [Runner("fit", "xor_epochs", "fit"), Runner("plain Python", "xor_epochs", "plain")]
    race_from_cold(runners, rounds)
    print_row("The XOR network, 10,000 epochs, float64", 2, runners)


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
        f"Each time is the median of {rounds} alternating rounds; steps are in float32.\n"
        f"{processor()}, {os.cpu_count()} logical cores, {platform.system()} "
        f"{platform.machine()}.\n"
        f"Python {platform.python_version()}, {versions}; NumPy uses {blas['name']} "
        f"{blas['version']} on {NUMPY_THREADS} threads."
    )


def parse() -> argparse.Namespace:
    """Read the command line, and fill in the table and the names that it means."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(EAGER)} (default: all)")
    parser.add_argument("--rounds", type=int, default=7, help="timed rounds (default: 7)")
    parser.add_argument("--compiled", action="store_true", help="time tb.compile")
    parser.add_argument(
        "--others", action="store_true", help=f"with --compiled, add: {', '.join(OTHERS)}"
    )
    parser.add_argument("--only", choices=PARTS, help="with --compiled, print this table alone")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be 1 or more")
    if (arguments.others or arguments.only) and not arguments.compiled:
        parser.error("--others and --only need --compiled")
    arguments.table = "compiled" if arguments.compiled else "eager"
    known = TABLES[arguments.table]
    if unknown := [name for name in arguments.names if name not in known]:
        parser.error(f"no workload is named {unknown[0]!r}; choose from {', '.join(known)}")
    arguments.names = arguments.names or list(COMPILED if arguments.compiled else EAGER)
    arguments.names += list(OTHERS) if arguments.others else []
    return arguments


def main() -> None:
    """Run the workloads that the command line names, or all of them."""
    arguments = parse()
    table, names, rounds = arguments.table, arguments.names, arguments.rounds
    peers = sorted({peer for name in names for peer in TABLES[table][name].peers})
    if missing := [INSTALL[peer] for peer in peers if not find_spec(peer)]:
        raise SystemExit(f"The benchmarks need their peers: pip install {' '.join(missing)}")

    parts = [arguments.only] if arguments.only else PARTS if arguments.compiled else ["steps"]
    if "steps" in parts:
        time_steps(table, names, rounds)
    if "first-calls" in parts:
        time_first_calls(table, names, rounds)
    if arguments.only == "fit" or ("fit" in parts and "xor" in names):
        time_fit(rounds)
    print(f"\n{conditions([*peers, 'llvmlite'] if arguments.compiled else peers, rounds)}")


if __name__ == "__main__":
    main()
