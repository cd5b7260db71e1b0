"""Nothing in the engine recurses, however deep the graph."""

import weakref

import numpy as np
import pytest

import tinygrad_bp as tb


@pytest.mark.parametrize(
    "make", [lambda: tb.Value(0.0), lambda: tb.Value(np.zeros(()))], ids=["scalar", "tensor"]
)
def test_a_million_operations_run_backward_and_are_freed(make):
    x = y = make()
    for _ in range(1_000_000):
        y = y + x
    y.backward()
    assert x.grad == 1_000_001
    end = weakref.ref(y)
    del y
    assert end() is None
