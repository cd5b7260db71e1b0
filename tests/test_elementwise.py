"""Elementwise functions, comparisons and activations: values by hand, and errors."""

import math

import numpy as np
import pytest

import tinygrad_bp as tb
from tinygrad_bp import nn
from tinygrad_bp.nn import functional as F

INF, NAN = math.inf, math.nan


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_erf_is_right_to_a_few_ulps(dtype):
    tiny = np.geomspace(1e-30, 1, 2000)
    x = np.concatenate([np.random.default_rng(0).uniform(-7, 7, 20_000), tiny, [-INF, INF, 0]])
    x = x.astype(dtype)
    exact = np.array([math.erf(number) for number in x], dtype)
    np.testing.assert_array_max_ulp(tb.erf(tb.tensor(x)).numpy(), exact, maxulp=3)
    assert tb.tensor([NAN]).erf().isnan().item()


def test_gelu_in_float32_is_as_precise_as_float32():
    x = tb.linspace(-10, 10, 40_001, requires_grad=True)
    wide = x.detach().double().requires_grad_()
    for leaf in (x, wide):
        F.gelu(leaf).sum().backward()
    np.testing.assert_allclose(F.gelu(x).detach(), F.gelu(wide).detach(), rtol=3e-7, atol=5e-8)
    np.testing.assert_allclose(x.grad, wide.grad, rtol=0, atol=3e-7)
    assert F.gelu(tb.tensor([-1e30, 1e30])).tolist() == [0, np.float32(1e30)]


@pytest.mark.parametrize(
    ("function", "value", "slope"),
    [
        (lambda x: x.clamp(-1, 1), -1, 0),
        (lambda x: x % 3, 1, 1),
        (lambda x: 7 // x, -4, 0),
        (lambda x: x.lerp(2, 0.25), -1, 0.75),
        (lambda x: tb.where(x > 0, x, 3 * x), -6, 3),
        (lambda x: x.masked_fill(x < 0, 5), 5, 0),
        (lambda x: x.addcmul(x, x, value=2), 6, -7),
        (nn.LeakyReLU(0.25, inplace=True), -0.5, 0.25),
        (nn.ELU(), math.expm1(-2), math.exp(-2)),
        (nn.Softplus(), math.log1p(math.exp(-2)), 1 / (1 + math.exp(2))),
        (nn.GELU(), -0.04550026389635842, -0.08523180107819693),
    ],
)
def test_scalars_give_scalars(function, value, slope):
    x = tb.Value(-2.0)
    y = function(x)
    y.backward()
    assert isinstance(y, tb.Scalar)
    assert (y.data, x.grad) == pytest.approx((value, slope), rel=1e-13)


def test_clamp_passes_the_upstream_gradient_on_and_within_its_limits():
    x = tb.tensor([-2.0, -1.0, 0.5, 1.0, 2.0], requires_grad=True)
    (x.clamp(-1, 1) * -3).sum().backward()
    assert x.grad.tolist() == [0, -3, -3, -3, 0]


@pytest.mark.parametrize("rows", [1, 400])
def test_masked_fill_shuts_out_nan_in_both_directions(rows):
    x = tb.tensor([[1.0, NAN]] * rows, requires_grad=True)
    y = x.masked_fill(tb.tensor([False, True]), -INF)
    y.backward(tb.tensor([[2.0, NAN]] * rows))
    assert y.tolist() == [[1, -INF]] * rows
    assert x.grad.tolist() == [[2, 0]] * rows


def test_integers_stay_integers():
    x = tb.tensor([-7, 7])
    results = [x // 2, x % 2, x.div(2, rounding_mode="trunc"), x.floor(), x.clamp(max=0), 15 % x]
    assert [y.tolist() for y in results] == [[-4, 3], [1, 1], [-3, 3], [-7, 7], [-7, 0], [-6, 1]]
    assert {y.dtype for y in results} == {tb.int64}
    assert (tb.tensor([-1, 1, 2, 2]) ** tb.tensor([-3, -2, -1, 3])).tolist() == [-1, 1, 0, 8]


def test_in_place_operators_write_through_a_view():
    x = tb.tensor([17, 17])
    part = x[:1]
    part //= 2
    part %= 5
    assert x.tolist() == [3, 17]


def test_a_factor_is_applied_in_the_widest_dtype():
    assert tb.zeros(1).double().add(tb.tensor([1]), alpha=0.1).item() == 0.1


def test_comparisons_of_whole_tensors_give_bools():
    x = tb.tensor([1.0, 1.0])
    assert x.equal(x.clone()) is True
    assert x.equal(x[:1]) is False
    assert x.allclose(x + 1e-6) is True
    assert x.allclose(x * NAN) is False


def test_where_alone_gives_indices():
    rows, columns = tb.where(tb.tensor([[0, 1], [1, 1]]) > 0)
    assert (rows.tolist(), columns.tolist()) == ([0, 1, 1], [1, 0, 1])


def test_softmax_without_a_dim_says_which_it_takes():
    with pytest.warns(UserWarning, match="dim=1"):
        assert nn.Softmax()(tb.zeros(1, 2)).tolist() == [[0.5, 0.5]]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: x.clamp(), "needs a limit"),
        (lambda x: x.masked_fill(x, 0), "boolean mask"),
        (lambda x: x.masked_fill(x > 0, x), "one value"),
        (lambda x: x.long().masked_fill(x > 0, -INF), "infinity"),
        (lambda x: tb.where(x, x, x), "boolean mask"),
        (lambda x: x.long() % 0, "division by zero"),
        (lambda x: x.div(2, rounding_mode="up"), "rounding_mode"),
        (lambda x: x.long().clamp_(0.5), "in-place"),
        (lambda x: F.gelu(x, approximate="fast"), "approximate"),
    ],
)
def test_bad_input_is_explained(call, words):
    with pytest.raises(RuntimeError, match=words):
        call(tb.ones(2))
