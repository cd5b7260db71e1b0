"""What is timed. Each workload is written once, and runs on whichever library it is handed.

To add one, write a function that takes `lib` and returns a Problem, and list it in a table here.
Another MLP needs only its row. Take random numbers from NumPy or from `lib`, which is seeded: all
sides must get the same loss.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from benchmarks.gpt import gpt
from benchmarks.gru import gru
from benchmarks.lenet import lenet
from benchmarks.mlps import classification, regression
from benchmarks.scalars import scalars
from benchmarks.training import Problem, Training


@dataclass(frozen=True)
class Workload:
    """One row of a table."""

    title: str
    build: Callable[[object], Problem | Training]
    goal: float  # how many times as fast as the fastest peer
    peers: tuple[str, ...] = ("torch",)
    compiled: bool = False


def mlp(task, sizes, batch, goal, **choices) -> Workload:
    """A row for an MLP. `choices` may name its activation and its optimizer."""
    title = ", ".join([f"MLP {'-'.join(map(str, sizes))}", f"batch {batch}", *choices.values()])
    return Workload(title, partial(task, sizes=sizes, batch=batch, **choices), goal)


def compiled(workload: Workload, **changes) -> Workload:
    """The same row for `tb.compile`, with `jax.jit` as a second peer."""
    return replace(workload, peers=("torch", "jax"), compiled=True, **changes)


EAGER = {
    "xor": mlp(regression, (2, 5, 1), 1, goal=3),
    "diabetes": mlp(regression, (10, 18, 9, 1), 309, goal=3),
    "digits": mlp(classification, (64, 64, 10), 32, goal=3),
    "mnist": mlp(classification, (784, 128, 10), 64, goal=1.5),
    "wide": mlp(classification, (1024, 1024, 1024, 10), 256, goal=1.5),
    "lenet": Workload("LeNet, 28×28, batch 32", lenet, goal=1),
    "gru": Workload("GRU 16 to 64, 32 steps, batch 32, Adam", gru, goal=1),
    "gpt": Workload("GPT, width 64, 2 blocks, context 32, batch 16, Adam", gpt, goal=1),
    "scalars": Workload(
        "Scalars 2-16-16-1, 100 points, forward and backward",
        partial(scalars, sizes=(2, 16, 16, 1), points=100),
        goal=10,
        peers=("micrograd",),
    ),
}

COMPILED = {
    "xor": compiled(EAGER["xor"], goal=3),
    "diabetes": compiled(EAGER["diabetes"], goal=3),
    "digits": compiled(mlp(classification, (64, 64, 10), 32, goal=3, optimizer="Adam")),
    "mnist": compiled(EAGER["mnist"], goal=2),
    "wide": compiled(EAGER["wide"], goal=1),
    "lenet": compiled(EAGER["lenet"], goal=2),
    "gru": compiled(EAGER["gru"], goal=2),
    "gpt": compiled(EAGER["gpt"], goal=2),
}

# These show whether the speed holds for other shapes, activations and optimizers.
OTHERS = {
    name: compiled(mlp(task, sizes, batch, goal, activation=activation, optimizer=optimizer))
    for name, task, sizes, batch, activation, optimizer, goal in [
        ("tiny", regression, (3, 7, 2), 5, "Tanh", "SGD", 3),
        ("odd", classification, (13, 37, 21, 3), 17, "LeakyReLU", "RMSprop", 3),
        ("deep", classification, (20, 33, 33, 33, 33, 33, 4), 50, "SiLU", "AdamW", 3),
        ("single", classification, (100, 50, 10), 1, "Sigmoid", "momentum", 3),
        ("tall", regression, (5, 31, 1), 1000, "Tanh", "Adam", 2),
        ("medium", classification, (300, 257, 101, 7), 100, "GELU", "Adam", 2),
    ]
}

TABLES = {"eager": EAGER, "compiled": COMPILED | OTHERS}
