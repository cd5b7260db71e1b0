"""Tensors print as PyTorch's do, character for character."""

import numpy as np
import pytest
import torch

import tinygrad_bp as tb

SHAPES = [(), (0,), (0, 3), (5,), (40,), (3, 12), (2, 2, 3), (2000,), (50, 50), (8, 3, 2, 30)]

FILLS = {
    "ordinary": lambda x: x.astype(np.float32),
    "tiny": lambda x: x * 1e-6,
    "whole": lambda x: np.round(x * 20).astype(np.float32),
    "huge": lambda x: np.round(x * 1e9),
    "zeros": lambda x: np.zeros_like(x, np.float32),
    "not finite": lambda x: np.select([x > 1, x < -1, x < 0], [np.inf, np.nan, 0], x),
    "integers": lambda x: (x * 100).astype(np.int64),
    "bytes": lambda x: np.abs(x * 40).astype(np.uint8),
    "bools": lambda x: x > 0,
}


@pytest.fixture(
    params=[{}, {"precision": 2, "linewidth": 50}, {"sci_mode": False}, {"profile": "short"}],
    ids=str,
)
def options(request):
    for lib in (tb, torch):
        lib.set_printoptions(**request.param)
    yield
    for lib in (tb, torch):
        lib.set_printoptions(profile="default")


@pytest.mark.parametrize("fill", FILLS)
def test_entries_and_notes(fill, options):
    for shape in SHAPES:
        array = np.asarray(FILLS[fill](np.random.default_rng(0).normal(size=shape)))
        tracked = array.dtype.kind == "f"
        ours, theirs = (lib.tensor(array, requires_grad=tracked) for lib in (tb, torch))
        assert repr(ours) == repr(theirs)
