"""Two threads train two models, and get just what each would get alone."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tinygrad_bp as tb
from tinygrad_bp import nn, optim

STEPS = 60


def trainer(seed, compiled):
    """A function that trains a new model, and returns its losses and weights."""
    tb.manual_seed(seed)
    model = nn.Sequential(nn.Linear(6, 40), nn.BatchNorm1d(40), nn.Tanh(), nn.Linear(40, 3))
    optimizer = optim.Adam(model.parameters())
    x, y = tb.randn(32, 6), tb.randint(3, (32,))

    def step(x, y):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        return loss

    step = tb.compile(step, fullgraph=True) if compiled else step

    def train(meet, evaluates):
        losses = []
        for _ in range(STEPS):
            if evaluates:
                with tb.no_grad():
                    meet()  # the other thread takes a whole step between the two meetings
                    assert not model(x).requires_grad
                    meet()
            else:
                meet()
                losses.append(step(x, y).item())
                meet()
            losses.append(step(x, y).item())  # and here both threads step at once
        return np.concatenate([losses, *(p.detach().numpy().ravel() for p in model.parameters())])

    return train


@pytest.fixture
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.parametrize("compiled", [(False, False), (False, True), (True, False), (True, True)])
def test_two_threads_train_as_each_does_alone(compiled, frequent_switches):
    barrier = threading.Barrier(2, timeout=60)
    trainers = [trainer(seed, compiled[seed]) for seed in (0, 1)]
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(trainers[seed], barrier.wait, seed == 1) for seed in (0, 1)]
    for seed, run in enumerate(runs):
        alone = trainer(seed, compiled[seed])(lambda: None, seed == 1)
        np.testing.assert_array_equal(run.result(), alone)
