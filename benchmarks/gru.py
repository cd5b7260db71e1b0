"""A GRU that reads a sequence and classifies it from its last state."""

import numpy as np

from benchmarks.training import BATCHES, Problem


def gru(lib, features=16, hidden=64, steps=32, batch=32):
    """One GRU layer and a linear head for 10 classes, with cross-entropy and Adam."""

    class Classifier(lib.nn.Module):
        def __init__(self):
            super().__init__()
            self.gru = lib.nn.GRU(features, hidden, batch_first=True)
            self.head = lib.nn.Linear(hidden, 10)

        def forward(self, x):
            output, _ = self.gru(x)
            return self.head(output[:, -1])

    rng = np.random.default_rng(0)
    x = rng.standard_normal((BATCHES, batch, steps, features), np.float32)
    y = rng.integers(10, size=(BATCHES, batch))
    batches = list(zip(x, y, strict=True))
    return Problem(Classifier(), lib.nn.CrossEntropyLoss(), batches, lib.optim.Adam)
