"""One library on one workload, in a process of its own.

It prints its first losses, and then the seconds per step of a new round for each line it reads.
"""

import gc
import importlib
import json
import sys
import time

from benchmarks.training import Training
from benchmarks.workloads import WORKLOADS

COMPARED_STEPS = 4  # enough for the gradients, the update and the momentum to show in the loss
STRETCH = 100  # steps between rewinds, so that training never converges into denormal numbers
ROUND_SECONDS = 0.2


def load(library: str, threads: int):
    """Import and seed a library, and return what workloads call `lib`."""
    if library == "micrograd":
        return importlib.import_module("micrograd.engine")
    lib = importlib.import_module(library)
    if library == "torch":
        lib.set_num_threads(threads)
    lib.manual_seed(0)
    return lib


def first_losses(training: Training) -> list[float]:
    """Return the losses of the first steps, to compare with the other library's."""
    losses = [training.step() for _ in range(COMPARED_STEPS)]
    return [loss if isinstance(loss, float) else loss.item() for loss in losses]


def time_round(training: Training) -> float:
    """Return the mean seconds per step over one round."""
    seconds, steps = 0.0, 0
    while seconds < ROUND_SECONDS:
        training.rewind()
        training.step()  # not timed: a first step creates the momentum buffers
        gc.collect()
        start = time.perf_counter()
        for _ in range(STRETCH):
            training.step()
            steps += 1
            if seconds + time.perf_counter() - start > ROUND_SECONDS:
                break
        gc.collect()  # a graph with reference cycles is not freed until the collector runs
        seconds += time.perf_counter() - start
    return seconds / steps


def main(name: str, library: str, threads: str) -> None:
    """Answer the process that started this one, until it closes the pipe."""
    training = WORKLOADS[name].build(load(library, int(threads)))
    losses = first_losses(training)
    # The collector stays on, but leaves out what exists by now. Otherwise every collection
    # would charge a library for the number of objects that importing it creates.
    gc.collect()
    gc.freeze()
    print(json.dumps(losses), flush=True)
    for _ in sys.stdin:
        print(json.dumps(time_round(training)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
