"""Elementwise functions at kinks, ties and infinities, and on arrays long enough for fast paths."""

import math

import numpy as np
import pytest
import torch

import tinygrad_bp as tb

EDGES = [-math.inf, -100, -6, -2.5, -1, -0.5, 0, 0.5, 1, 1.5, 6, 20, 100, math.inf, math.nan]
LONG = np.random.default_rng(0).normal(0, 3, (130, 150)).T

UNARY = (
    *("abs", "sign", "expm1", "log1p", "log2", "log10", "rsqrt", "reciprocal", "erf", "floor"),
    *("ceil", "round", "trunc", "tan", "asin", "acos", "atan", "sinh", "cosh", "nan_to_num"),
)
ACTIVATIONS = (
    *("leaky_relu", "elu", "gelu", "silu", "softplus", "logsigmoid", "hardtanh", "relu6"),
    "softsign",
)
FORMULAS = [
    *(f"lib.{name}(x)" for name in UNARY),
    *(f"F.{name}(x)" for name in ACTIVATIONS),
    *(f"F.{name}(x * 1, inplace=True)" for name in ("leaky_relu", "elu", "silu", "relu6")),
    *(f"x ** {power}" for power in (-2, 3, 4)),
    "F.gelu(x, approximate='tanh')",
    "F.softplus(x, -2, 1)",
    "x.clamp(-1, 1)",
    "x.clamp(1, -1)",
    "x.clamp(min=0)",
    "x.clamp(max=0)",
    "x.masked_fill(x[0] > 0, -math.inf)",
    "x.where(x > 0, -x)",
    "x.round(decimals=1)",
    "x % 1.5",
]
PAIRED = [
    "x.clamp(min=y)",
    "x.clamp(max=y)",
    "x.clamp(y, y.flip(0))",
    "x.maximum(y)",
    "x.atan2(y)",
    "x.lerp(y, 0.75)",
    "x % y",
    "x.fmod(y)",
    "x.div(y, rounding_mode='floor')",
    "x.div(y, rounding_mode='trunc')",
    "(x * 1).addcmul_(x, y, value=2)",
]


def evaluate(lib, formula, *arrays):
    leaves = [lib.tensor(array, requires_grad=True) for array in arrays]
    names = dict(zip("xy", leaves, strict=False), lib=lib, F=lib.nn.functional, math=math)
    result = eval(formula, names)
    result.backward(lib.full_like(result, -3))
    return [result.detach().numpy(), *(leaf.grad.numpy() for leaf in leaves)]


def assert_like_torch(formula, *arrays):
    expected, *expected_gradients = evaluate(torch, formula, *arrays)
    found, *gradients = evaluate(tb, formula, *arrays)
    slack = 20 * np.finfo(expected.dtype).eps
    finite = np.isfinite(arrays[0]) | ~np.isnan(expected)  # PyTorch has ∞ · 0 on some paths only
    assert found.dtype == expected.dtype
    np.testing.assert_allclose(found[finite], expected[finite], rtol=slack, atol=slack)
    slack *= 10  # a slope such as 1 − tanh² cancels, in PyTorch too, and is then multiplied up
    for array, gradient, wanted in zip(arrays, gradients, expected_gradients, strict=True):
        defined = ~np.isnan(array) & ~np.isnan(wanted)
        np.testing.assert_allclose(gradient[defined], wanted[defined], rtol=slack, atol=slack)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("formula", FORMULAS)
def test_one_operand(formula, dtype):
    assert_like_torch(formula, np.array(EDGES, dtype))
    assert_like_torch(formula, np.array(EDGES * 200, dtype))
    assert_like_torch(formula, LONG.astype(dtype))


@pytest.mark.parametrize("formula", PAIRED)
def test_every_pair_of_finite_edges(formula):
    assert_like_torch(formula, *map(np.array, np.meshgrid(EDGES[1:-2], EDGES[1:-2])))


@pytest.mark.parametrize(
    "layer",
    [
        *("LeakyReLU(0.2, True)", "ELU()", "GELU('tanh')", "SiLU(True)", "Softplus()"),
        *("Softmax(1)", "LogSoftmax()", "Hardtanh()", "ReLU6()", "LogSigmoid()", "Softsign()"),
    ],
)
def test_layers_print_alike(layer):
    assert repr(eval(layer, vars(tb.nn).copy())) == repr(eval(layer, vars(torch.nn).copy()))
