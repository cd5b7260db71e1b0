"""The same seeded program draws the same numbers from both libraries."""

import numpy as np
import pytest
import torch

import tinygrad_bp as tb

SEEDS = [0, 1, 42, -7, 2**32 + 5, 2**64 - 1]
SHAPES = [(), (0,), (1,), (15,), (16,), (5, 7), (40, 50)]
WEIGHTS = np.random.default_rng(0).random((6, 27)).round(1)  # some are zero

EXACT = {
    "rand": lambda lib: lib.rand(3, 400),
    "rand by keyword": lambda lib: lib.rand(size=(2, 3), dtype=lib.float64, device="cpu"),
    "rand_like": lambda lib: lib.rand_like(lib.zeros(2, 3, dtype=lib.float64)),
    "uniform_": lambda lib: lib.zeros(900).uniform_(-0.3, 0.71),
    "uniform_ by keyword": lambda lib: lib.zeros(9).uniform_(-2, to=3),
    "rand, float16": lambda lib: lib.rand(9000, dtype=lib.float16),
    "uniform_, transposed": lambda lib: lib.zeros(2, 3).T.uniform_(),
    "uniform_, strided": lambda lib: lib.zeros(2, 6)[:, ::2].uniform_(),
    "randint": lambda lib: lib.randint(10, (4, 5)),
    "randint from low": lambda lib: lib.randint(-5, 5, (20,)),
    "randint with size=": lambda lib: lib.randint(7, size=(20,)),
    "randint with high=": lambda lib: lib.randint(high=7, size=(20,), dtype=lib.float32),
    "randint with low=": lambda lib: lib.randint(low=3, high=7, size=()),
    "randint, one word": lambda lib: lib.randint(2**28 - 1, (20,)),
    "randint, two words": lambda lib: lib.randint(2**28, (20,)),
    "randint, widest": lambda lib: lib.randint(-(2**63), 2**63 - 1, (20,)),
    "randint_like": lambda lib: lib.randint_like(lib.zeros(9), 4),
    "randint_like from low": lambda lib: lib.randint_like(lib.zeros(9), 2, 6, dtype=lib.int64),
    "random_ to": lambda lib: lib.zeros(9).random_(5),
    "random_ from, to": lambda lib: lib.zeros(9).random_(2, 5),
    "random_ from": lambda lib: lib.zeros(9, dtype=lib.int64).random_(5, None),
    "random_, float32": lambda lib: lib.zeros(9).random_(),
    "random_, float64": lambda lib: lib.zeros(9, dtype=lib.float64).random_(),
    "random_, int64": lambda lib: lib.zeros(9, dtype=lib.int64).random_(),
    "random_, int32": lambda lib: lib.zeros(9, dtype=lib.int32).random_(),
    "random_, uint8": lambda lib: lib.zeros(9, dtype=lib.uint8).random_(),
    "random_, bool": lambda lib: lib.zeros(9, dtype=lib.bool).random_(),
    "randperm": lambda lib: lib.randperm(1000),
    "randperm of one": lambda lib: lib.randperm(1),
    "randperm of none": lambda lib: lib.randperm(0),
    "bernoulli": lambda lib: lib.bernoulli(lib.tensor(WEIGHTS, dtype=lib.float32)),
    "bernoulli, float64": lambda lib: lib.tensor(WEIGHTS).bernoulli(),
    "bernoulli, transposed": lambda lib: lib.bernoulli(lib.tensor(WEIGHTS).T),
    "bernoulli with a number": lambda lib: lib.bernoulli(lib.zeros(3, 20).T, 0.3),
    "bernoulli_": lambda lib: lib.zeros(3, 20).T.bernoulli_(0.3),
    "bernoulli_ with a tensor": lambda lib: lib.zeros(2, 27).bernoulli_(lib.tensor(WEIGHTS[0])),
    "multinomial": lambda lib: lib.multinomial(lib.tensor(WEIGHTS, dtype=lib.float32), 1),
    "multinomial, different": lambda lib: lib.tensor(WEIGHTS[0]).multinomial(num_samples=9),
    "multinomial, repeats": lambda lib: lib.multinomial(
        lib.tensor(WEIGHTS, dtype=lib.float32), 50, replacement=True
    ),
    "own generator": lambda lib: lib.rand(5, generator=lib.Generator().manual_seed(3)),
    "unseeded generator": lambda lib: lib.rand(5, generator=lib.Generator()),
}
ROUNDED = {
    "randn_like": lambda lib: lib.randn_like(lib.zeros(4, 5)),
    "normal_, transposed": lambda lib: lib.zeros(2, 4, 5).permute(1, 2, 0).normal_(),
    "normal_": lambda lib: lib.zeros(50).normal_(mean=0.3, std=0.7),
    "normal_, strided": lambda lib: lib.zeros(50)[::2].normal_(),
    "normal of numbers": lambda lib: lib.normal(0.3, 0.7, size=(5, 7)),
    "normal of means": lambda lib: lib.normal(lib.tensor(WEIGHTS), 0.5),
    "normal of deviations": lambda lib: lib.normal(0.5, lib.tensor(WEIGHTS)),
    "normal of both": lambda lib: lib.normal(mean=lib.ones(6, 1), std=lib.tensor(WEIGHTS[0])),
}


def run(lib, draw, seed):
    lib.manual_seed(seed)
    # Repeated, and followed by a uniform, to show that the stream ends up in the same place.
    return [draw(lib).numpy(), draw(lib).numpy(), draw(lib).numpy(), lib.rand(1).numpy()]


def assert_same_numbers(draw, epsilons=0):
    for seed in SEEDS:
        for ours, theirs in zip(run(tb, draw, seed), run(torch, draw, seed), strict=True):
            if epsilons:
                tolerance = epsilons * np.finfo(theirs.dtype).eps
                np.testing.assert_allclose(ours, theirs, tolerance, tolerance, strict=True)
            else:
                np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("name", EXACT)
def test_draws_are_equal(name):
    assert_same_numbers(EXACT[name])


@pytest.mark.parametrize("name", ROUNDED)
def test_normal_draws_differ_by_rounding_only(name):
    assert_same_numbers(ROUNDED[name], epsilons=4)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_small_large_and_ragged_shapes(shape, dtype):
    assert_same_numbers(lambda lib: lib.rand(shape, dtype=getattr(lib, dtype)))
    assert_same_numbers(lambda lib: lib.randn(shape, dtype=getattr(lib, dtype)), epsilons=4)


@pytest.mark.parametrize("seed", SEEDS)
def test_initial_seed(seed):
    assert tb.manual_seed(seed).initial_seed() == torch.manual_seed(seed).initial_seed()


@pytest.mark.parametrize("spent", [0, 1, 619, 620, 621])
@pytest.mark.parametrize(("saver", "loader"), [(tb, torch), (torch, tb)], ids=["ours", "theirs"])
def test_either_library_resumes_the_others_state(saver, loader, spent):
    saver.manual_seed(5)
    saver.randn(1)  # spends four words, and leaves a spare normal
    saver.rand(spent)
    loader.manual_seed(6)
    loader.set_rng_state(loader.tensor(saver.get_rng_state().numpy()))
    assert loader.initial_seed() == 5
    assert loader.randn(3).tolist() == saver.randn(3).tolist()
