"""LeNet: two convolutions with max pooling, then three linear layers."""

import numpy as np

from benchmarks.mlps import mlp
from benchmarks.training import BATCHES, Problem, optimizer_named


def lenet(lib, batch=32):
    """28×28 images, 6 and 16 channels of 5×5, then 120-84-10, with ReLU and cross-entropy."""
    nn = lib.nn
    rng = np.random.default_rng(0)
    x = rng.standard_normal((BATCHES, batch, 1, 28, 28), np.float32)
    y = rng.integers(10, size=(BATCHES, batch))
    model = nn.Sequential(
        *(nn.Conv2d(1, 6, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2)),
        nn.Flatten(),
        *mlp(lib, (16 * 4 * 4, 120, 84, 10), nn.ReLU),
    )
    batches = list(zip(x, y, strict=True))
    return Problem(model, nn.CrossEntropyLoss(), batches, optimizer_named(lib, "momentum"))
