"""Fully connected networks, trained by SGD with momentum."""

from itertools import pairwise

import numpy as np

from benchmarks.training import BATCHES, sgd_training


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
