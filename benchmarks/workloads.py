"""What is timed. Each workload is written once, and runs on whichever library it is handed.

To add one, write a function that takes `lib` and returns a Training, and list it in WORKLOADS.
Take random numbers from NumPy or from `lib`, which is seeded: both sides must get the same loss.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from benchmarks.gpt import gpt
from benchmarks.gru import gru
from benchmarks.lenet import lenet
from benchmarks.mlps import classification, regression
from benchmarks.scalars import scalars
from benchmarks.training import Training


@dataclass(frozen=True)
class Workload:
    """One row of the table."""

    title: str
    build: Callable[[object], Training]
    goal: float  # how many times as fast as the peer
    peer: str = "torch"


WORKLOADS = {
    "xor": Workload("MLP 2-5-1, batch 1", partial(regression, sizes=(2, 5, 1), batch=1), goal=3),
    "diabetes": Workload(
        "MLP 10-18-9-1, batch 309", partial(regression, sizes=(10, 18, 9, 1), batch=309), goal=3
    ),
    "digits": Workload(
        "MLP 64-64-10, batch 32", partial(classification, sizes=(64, 64, 10), batch=32), goal=3
    ),
    "mnist": Workload(
        "MLP 784-128-10, batch 64",
        partial(classification, sizes=(784, 128, 10), batch=64),
        goal=1.5,
    ),
    "wide": Workload(
        "MLP 1024-1024-1024-10, batch 256",
        partial(classification, sizes=(1024, 1024, 1024, 10), batch=256),
        goal=1.5,
    ),
    "lenet": Workload("LeNet, 28×28, batch 32", lenet, goal=1),
    "gru": Workload("GRU 16 to 64, 32 steps, batch 32, Adam", gru, goal=1),
    "gpt": Workload("GPT, width 64, 2 blocks, context 32, batch 16, Adam", gpt, goal=1),
    "scalars": Workload(
        "Scalars 2-16-16-1, 100 points, forward and backward",
        partial(scalars, sizes=(2, 16, 16, 1), points=100),
        goal=10,
        peer="micrograd",
    ),
}
