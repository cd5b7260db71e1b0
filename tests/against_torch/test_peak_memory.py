"""A training step needs little more memory than PyTorch's."""

import pytest

from benchmarks import memory


@pytest.mark.parametrize("model", memory.MODELS)
def test_a_step_peaks_near_pytorchs(model):
    ours, theirs = (memory.alone(memory.peak, model, name) for name in ("tinygrad_bp", "torch"))
    assert ours <= memory.GOAL * theirs
