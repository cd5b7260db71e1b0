"""What is timed. Each workload is written once, and runs on whichever library it is handed.

To add one, write a function that takes `lib` and returns a Training, and list it in WORKLOADS.
Take random numbers from NumPy or from `lib`, which is seeded: both sides must get the same loss.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from benchmarks.training import BATCHES, Training, sgd_training, training  # noqa: F401


@dataclass(frozen=True)
class Workload:
    """One row of the table."""

    title: str
    build: Callable[[object], Training]
    goal: float  # how many times as fast as the peer
    peer: str = "torch"


def mlp(lib, sizes, activation):
    """Return linear layers of the given sizes, with `activation` between them."""
    layers = []
    for inputs, outputs in pairwise(sizes):
        layers += lib.nn.Linear(inputs, outputs), activation()
    return lib.nn.Sequential(*layers[:-1])


def regression(lib, sizes, batch):
    """A sigmoid after every layer, and mean squared error."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((BATCHES, batch, sizes[0]), np.float32)
    y = rng.random((BATCHES, batch, sizes[-1]), np.float32)
    model = lib.nn.Sequential(*mlp(lib, sizes, lib.nn.Sigmoid), lib.nn.Sigmoid())
    return sgd_training(lib, model, lib.nn.MSELoss(), zip(x, y, strict=True), lr=0.1)


def classification(lib, sizes, batch):
    """ReLU between the layers, and cross-entropy."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((BATCHES, batch, sizes[0]), np.float32)
    y = rng.integers(sizes[-1], size=(BATCHES, batch))
    model = mlp(lib, sizes, lib.nn.ReLU)
    return sgd_training(lib, model, lib.nn.CrossEntropyLoss(), zip(x, y, strict=True))


def scalars(lib, sizes, points):
    """One Value for each number: forward, backward, and freeing the graph. Weights stay put."""
    rng = random.Random(0)

    def new_neuron(inputs):
        return [lib.Value(rng.uniform(-1, 1)) for _ in range(inputs)], lib.Value(0.0)

    layers = [[new_neuron(inputs) for _ in range(outputs)] for inputs, outputs in pairwise(sizes)]
    parameters = [p for layer in layers for weights, bias in layer for p in (*weights, bias)]
    samples = [[rng.uniform(-1, 1) for _ in range(sizes[0])] for _ in range(points)]
    targets = [rng.choice((-1.0, 1.0)) for _ in range(points)]

    def weighted_sums(layer, inputs):
        return [
            sum((w * x for w, x in zip(weights, inputs, strict=True)), bias)
            for weights, bias in layer
        ]

    def predict(sample):
        values = [lib.Value(x) for x in sample]
        for layer in layers[:-1]:
            values = [total.relu() for total in weighted_sums(layer, values)]
        return weighted_sums(layers[-1], values)[0]

    def step():
        for parameter in parameters:
            parameter.grad = 0.0
        loss = sum((predict(x) - y) ** 2 for x, y in zip(samples, targets, strict=True)) / points
        loss.backward()
        # No update shows that the gradients agree, so one of them joins the loss that is compared.
        return loss.data + parameters[0].grad

    return Training(step, rewind=lambda: None)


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
    "scalars": Workload(
        "Scalars 2-16-16-1, 100 points, forward and backward",
        partial(scalars, sizes=(2, 16, 16, 1), points=100),
        goal=10,
        peer="micrograd",
    ),
}
