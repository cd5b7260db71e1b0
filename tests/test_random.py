"""Seeded random tensors. The expected figures were recorded from PyTorch 2.13 with seed 42."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tinygrad_bp as tb

WEIGHTS = [1.0, 2.0, 3.0, 4.0]
RECORDED = [
    (lambda: tb.rand(3), [0.8822693, 0.915004, 0.3828638]),
    (lambda: tb.rand(2, dtype=tb.float64), [0.0581545, 0.0629102]),
    (lambda: tb.randn(3), [0.3366904, 0.1288094, 0.2344624]),
    (lambda: tb.randn(20)[[0, 8, 19]], [1.9269153, 0.3558599, -0.6215954]),
    (lambda: tb.zeros(3).uniform_(-2, 3), [2.4113464, 2.5750198, -0.0856812]),
    (lambda: tb.normal(5.0, 2.0, (3,)), [5.6733809, 5.2576189, 5.4689245]),
    (lambda: tb.randint(-5, 5, (6,)), [-3, 2, 1, -1, 1, 0]),
    (lambda: tb.randint(2**40, (2,)), [441507790259, 395924837646]),
    (lambda: tb.randperm(8), [6, 3, 0, 7, 2, 1, 4, 5]),
    (lambda: tb.bernoulli(tb.full((8,), 0.6)), [0, 0, 1, 0, 1, 0, 1, 0]),
    (lambda: tb.zeros(8).bernoulli_(0.3), [1, 1, 1, 1, 0, 0, 0, 0]),
    (lambda: tb.multinomial(tb.tensor(WEIGHTS), 3), [3, 1, 2]),
    (lambda: tb.multinomial(tb.tensor(WEIGHTS), 6, replacement=True), [0, 0, 1, 0, 2, 2]),
]
REFUSED = [
    (lambda: tb.rand(2, -1), RuntimeError, "negative"),
    (lambda: tb.randn(2, dtype=tb.int64), RuntimeError, "floating-point"),
    (lambda: tb.rand(2, generator=np.random.default_rng(0)), TypeError, "Generator"),
    (lambda: tb.zeros(2).uniform_(1, 0), RuntimeError, "low <= high"),
    (lambda: tb.zeros(2).normal_(0, -1), RuntimeError, "std"),
    (lambda: tb.normal(0.0, 1.0), TypeError, "size"),
    (lambda: tb.normal(tb.zeros(2), -tb.ones(2)), RuntimeError, "std"),
    (lambda: tb.normal(tb.zeros(2), tb.ones(3)), RuntimeError, r"\(2,\) and \(3,\)"),
    (lambda: tb.randint(0, 5), TypeError, "size"),
    (lambda: tb.randint(5, 5, (1,)), RuntimeError, "less than"),
    (lambda: tb.randint(2.5, (1,)), TypeError, "integer"),
    (lambda: tb.randint(300, (1,), dtype=tb.uint8), RuntimeError, "0 to 255"),
    (lambda: tb.randperm(300, dtype=tb.uint8), RuntimeError, "0 to 255"),
    (lambda: tb.bernoulli(tb.tensor([1.5])), RuntimeError, "between 0 and 1"),
    (lambda: tb.zeros(2).bernoulli_(-0.1), RuntimeError, "between 0 and 1"),
    (lambda: tb.multinomial(tb.tensor([-1.0, 2.0]), 1), RuntimeError, "softmax"),
    (lambda: tb.multinomial(tb.zeros(2), 1), RuntimeError, "all zeros"),
    (lambda: tb.multinomial(tb.ones(2), 3), RuntimeError, "replacement=True"),
    (lambda: tb.multinomial(tb.ones(2, 2, 2), 1), RuntimeError, r"\(2, 2, 2\)"),
    (lambda: tb.manual_seed(2**64), ValueError, "64 bits"),
    (lambda: tb.Generator("cuda"), RuntimeError, "CPU"),
    (lambda: tb.set_rng_state(tb.zeros(3)), RuntimeError, "uint8"),
    (lambda: tb.set_rng_state(tb.get_rng_state() * 0), RuntimeError, "not a generator's state"),
    (lambda: tb.zeros(2, requires_grad=True).normal_(), RuntimeError, "no_grad"),
]


@pytest.mark.parametrize(("draw", "expected"), RECORDED)
def test_seeded_draws_equal_pytorchs(draw, expected):
    tb.manual_seed(42)
    np.testing.assert_allclose(draw().numpy(), expected, rtol=0, atol=5e-7)


@pytest.mark.parametrize(("call", "error", "words"), REFUSED)
def test_bad_arguments_are_explained(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_seeds_are_64_bit():
    assert tb.manual_seed(-1).initial_seed() == tb.initial_seed() == 2**64 - 1


def test_seed_returns_what_repeats_the_run():
    seed = tb.seed()
    first = tb.rand(4).tolist()
    assert tb.seed() != seed
    tb.manual_seed(seed)
    assert tb.rand(4).tolist() == first


def test_a_generator_leaves_the_default_stream_alone():
    before = tb.get_rng_state().tolist()
    tb.randn(3, generator=tb.Generator())
    assert tb.get_rng_state().tolist() == before


@pytest.mark.parametrize(
    "duplicate",
    [
        lambda generator: tb.Generator().set_state(generator.get_state()),
        copy.deepcopy,
        lambda generator: pickle.loads(pickle.dumps(generator)),
    ],
)
def test_a_saved_state_includes_the_spare_normal(duplicate):
    generator = tb.Generator().manual_seed(7)
    tb.randn(1, generator=generator)
    twin = duplicate(generator)
    assert twin.initial_seed() == 7
    assert tb.randn(3, generator=twin).tolist() == tb.randn(3, generator=generator).tolist()


def test_threads_share_a_stream_without_losing_or_repeating_a_number():
    def draw(_):
        return [tb.randn(1).item() for _ in range(500)]

    tb.manual_seed(0)
    alone = [number for numbers in map(draw, range(4)) for number in numbers]
    tb.manual_seed(0)
    with ThreadPoolExecutor(4) as pool:
        shared = [number for numbers in pool.map(draw, range(4)) for number in numbers]
    assert sorted(shared) == sorted(alone)


def test_uniform_never_rounds_up_to_its_upper_end():
    tb.manual_seed(0)
    assert tb.zeros(1000).uniform_(2**22, 2**22 + 1).max() < 2**22 + 1


def test_refilling_a_value_that_backward_needs_is_noticed():
    x, w = tb.ones(3), tb.ones(3, requires_grad=True)
    loss = (x * w).sum()
    x.normal_()
    with pytest.raises(RuntimeError, match="mul"):
        loss.backward()


def test_no_gradient_flows_through_refilled_entries():
    w = tb.ones(3, requires_grad=True)
    y = w * 2
    y[:2].uniform_()
    y.sum().backward()
    assert w.grad.tolist() == [0, 0, 2]
