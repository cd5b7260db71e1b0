"""Fully connected networks."""

from itertools import pairwise

import numpy as np

from benchmarks.training import BATCHES, Problem, optimizer_named


def mlp(lib, sizes, activation):
    """Return linear layers of the given sizes, with `activation` between them."""
    layers = []
    for inputs, outputs in pairwise(sizes):
        layers += lib.nn.Linear(inputs, outputs), activation()
    return lib.nn.Sequential(*layers[:-1])


def regression(lib, sizes, batch, activation="Sigmoid", optimizer="momentum"):
    """The activation after every layer, and mean squared error."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((BATCHES, batch, sizes[0]), np.float32)
    y = rng.random((BATCHES, batch, sizes[-1]), np.float32)
    activation = getattr(lib.nn, activation)
    model = lib.nn.Sequential(*mlp(lib, sizes, activation), activation())
    batches = list(zip(x, y, strict=True))
    return Problem(model, lib.nn.MSELoss(), batches, optimizer_named(lib, optimizer, lr=0.1))


def classification(lib, sizes, batch, activation="ReLU", optimizer="momentum"):
    """The activation between the layers, and cross-entropy."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((BATCHES, batch, sizes[0]), np.float32)
    y = rng.integers(sizes[-1], size=(BATCHES, batch))
    model = mlp(lib, sizes, getattr(lib.nn, activation))
    batches = list(zip(x, y, strict=True))
    return Problem(model, lib.nn.CrossEntropyLoss(), batches, optimizer_named(lib, optimizer))
