"""A quick cut through tests/slow/test_compiled_*.py: compiled code gives eager's results."""

import numpy as np
import pytest

import tinygrad_bp as tb
from tests.compiler import stories
from tests.compiler.programs import Program
from tests.compiler.twins import TARGETS, agree, agree_natively
from tinygrad_bp import nn, optim


@pytest.mark.parametrize("seed", range(9))
def test_random_programs(seed):
    dtype, target = (tb.float32, tb.float64)[seed % 2], list(TARGETS)[seed // 3]
    agree_natively(Program(seed, dtype).story, dtype, target, floor=1)


@pytest.mark.parametrize(
    ("dtype", "target"), list(zip((tb.float32, tb.float64, tb.float32), TARGETS, strict=True))
)
def test_an_mlp_under_adam_with_clipping(dtype, target):
    story = stories.of_optimizer(optim.Adam, lambda weights: nn.utils.clip_grad_norm_(weights, 1))
    agree_natively(story, dtype, target)


def test_a_convolution_compiled_by_itself():
    def make():
        return nn.Sequential(nn.Conv2d(2, 3, 3), nn.ReLU(), nn.MaxPool2d(2))

    agree_natively(stories.of_module(make, lambda: [tb.randn(2, 2, 7, 9, requires_grad=True)]))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: x.mul_(1.001),
        lambda x: x.grad.add_(0.001),
        lambda x: x.fill_(np.nan),
        lambda x: setattr(x, "grad", None),
        lambda x: tb.rand(1),
    ],
    ids=["value", "gradient", "nan", "no gradient", "random stream"],
)
def test_the_comparison_catches_a_difference(spoil):
    def story(twin):
        x = tb.ones(3)
        x.grad = tb.ones(3)
        if twin.compiling:
            spoil(x)
        yield x

    with pytest.raises(AssertionError):
        agree(story)
