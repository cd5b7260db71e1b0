"""One library on one workload, in a process of its own.

It prints its first losses and the time that its first calls took, and then the seconds per step
of a new round for each line it reads.
"""

import gc
import importlib
import json
import pkgutil
import sys
import time

from benchmarks.training import Problem, Training
from benchmarks.workloads import TABLES, Workload

FIRST_CALLS = 3  # by then the optimizer has its state, and any compiler has done its work
COMPARED_STEPS = 5  # enough for the gradients, the update and the momentum to show in the loss
STRETCH = 500  # steps between rewinds, so that training never converges into denormal numbers
ROUND_SECONDS = 0.2


def load(library: str):
    """Import and seed a library, and return what workloads call `lib`."""
    if library == "micrograd":
        return importlib.import_module("micrograd.engine")
    lib = importlib.import_module(library)
    lib.manual_seed(0)
    return lib


def import_compiler() -> None:
    """Import llvmlite and all else that a first call would, since imports are not timed."""
    compiler = importlib.import_module("tinygrad_bp.compiler")
    for module in pkgutil.walk_packages(compiler.__path__, f"{compiler.__name__}."):
        importlib.import_module(module.name)


def prepare(workload: Workload, library: str, setting: str = "") -> Training:
    """Build a workload. `setting` is PyTorch's count of threads, or JAX's way to dispatch."""
    if library == "jax":
        import jax

        from benchmarks import jax_steps

        jax.config.update("jax_cpu_enable_async_dispatch", setting == "async")
        return jax_steps.training(workload.build(load("tinygrad_bp")))
    lib = load(library)
    if library == "torch":
        lib.set_num_threads(int(setting))
    if compiled := workload.compiled and library == "tinygrad_bp":
        import_compiler()
    built = workload.build(lib)
    return built.training(lib, compiled) if isinstance(built, Problem) else built


def time_round(training: Training) -> float:
    """Return the mean seconds per step over one round."""
    seconds, steps = 0.0, 0
    while seconds < ROUND_SECONDS:
        training.rewind()
        for _ in range(FIRST_CALLS):
            training.step()
        # The collector stays on, but leaves out what exists by now. Otherwise every collection
        # would charge a library for the objects that importing and compiling have created.
        gc.collect()
        gc.freeze()
        start = time.perf_counter()
        for _ in range(STRETCH):
            training.step()
            steps += 1
            if seconds + time.perf_counter() - start > ROUND_SECONDS:
                break
        gc.collect()  # a graph with reference cycles is not freed until the collector runs
        seconds += time.perf_counter() - start
    return seconds / steps


def main(table: str, name: str, *side: str) -> None:
    """Answer the process that started this one, until it closes the pipe."""
    training = prepare(TABLES[table][name], *side)
    start = time.perf_counter()
    losses = [training.step() for _ in range(FIRST_CALLS)]
    seconds = time.perf_counter() - start
    losses += [training.step() for _ in range(COMPARED_STEPS - FIRST_CALLS)]
    print(json.dumps([losses, seconds]), flush=True)
    for _ in sys.stdin:
        print(json.dumps(time_round(training)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
