"""The short cuts that only long inputs take, on ties, infinities, NaN and awkward layouts."""

import numpy as np
import pytest
import torch

import tinygrad_bp as tb

RANDOM = np.random.default_rng(0)
SMOOTH = RANDOM.normal(size=(70, 90)).astype(np.float32)
TIED = np.round(SMOOTH * 3)
WILD = np.where(RANDOM.random(SMOOTH.shape) < 0.01, np.resize([np.nan, np.inf, -np.inf], 90), TIED)
DATA = {"smooth": SMOOTH, "tied": TIED, "wild": WILD.astype(np.float32), "huge": SMOOTH * 1e9}
INDEX = RANDOM.integers(0, 90, SMOOTH.shape)

EXACT = [
    *(f"x {symbol} {b}" for symbol in ("%", "//") for b in ("0.1", "-3", "x[0]", "float('inf')")),
    *("x.fmod(0.1)", "x.fmod(x.flip(0))", "x.sign()", "x.nan_to_num()", "x.tril(2)", "x.triu(-1)"),
    *("x.clamp(min=0.5)", "x.clamp(max=-1)", "x.clamp(min=float('nan'))"),
    *("x.median(0)", "x.median(1)", "x.sort(dim=0, descending=True, stable=True)"),
    *("x.topk(4).values", "x.topk(4, 0, False).values", "x.view(-1, 3).amax(0)"),
    *("x.gather(1, i)", "x.T.gather(0, i.T)", "x[i % 70, i]", "x[i % 70, -i]", "x.take(i)"),
    *("x.take_along_dim(i[:1], 1)", "x[:1].take_along_dim(-i, 1)", "x.scatter(1, i, x.flip(0))"),
    *("x.topk(20).values", "x.topk(17, 0, False).values", "x.topk(1, 1, False).values"),
    *("i.topk(4).values", "i.median(1).values", "i.tril(3)", "(i > 40).triu()"),
    *("x.where(i > 40, x[0])", "x[:1].where(i > 40, -1.0)", "x.masked_fill(i[0] > 40, 2)"),
    *("i.unique(return_inverse=True, return_counts=True)", "x.nan_to_num().half().unique()"),
]
ROUNDED = [
    *(f"x.view(-1, 3).{name}(0)" for name in ("sum", "mean", "var", "logsumexp")),
    *("x.view(70, 30, 3).sum(1, True)", "x.view(-1, 5).std(1)", "x.view(-1, 3).norm(dim=0)"),
    *("x.sum(1)", "x.mean(0, True)", "x.view(7, 10, 90).var((0, 2))", "x[:, ::2].norm(dim=1)"),
    *("x.view(-1, 3).cumsum(1)", "x.view(-1, 3).prod(1)", "x.view(-1, 3).cross(x[:1, :3], 1)"),
    *("x.view(1, -1).repeat(2, 1).sum(1)", "x.view(-1, 1).repeat(1, 9).mean(0, True)"),
    *("linear(x[:3], x.repeat(6, 1))", "linear(x[:4].view(2, 2, 90), x.repeat(6, 1), x[0, 0])"),
    *("x.view(3, -1).cumprod(0)", "x.scatter_add(1, i, x)", "x.clone().scatter_add_(1, i, x)"),
    *("x.gather(1, i)", "x.scatter(1, i.argsort(stable=True), x)", "x[i[0, :20] % 7]"),
    *("x.lerp(x.flip(0), x.sigmoid())", "x.abs() ** 0.5", "x[0].diag()", "x.topk(4).values"),
]


def results(library, expression, x):
    names = {"x": x, "i": library.tensor(INDEX), "linear": library.nn.functional.linear}
    result = eval(expression, names)
    return list(result) if isinstance(result, tuple) else [result]


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("expression", EXACT)
def test_exact_results(expression, data):
    ours, theirs = (results(lib, expression, lib.tensor(DATA[data])) for lib in (tb, torch))
    for actual, expected in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(actual.numpy(), expected.numpy(), strict=True)


@pytest.mark.parametrize("expression", ROUNDED)
def test_results_and_gradients(expression):
    seen = []
    for library in (tb, torch):
        x = library.tensor(SMOOTH.astype(float), requires_grad=True)
        (result,) = results(library, expression, x)
        assert result.is_contiguous()
        result.sin().sum().backward()
        seen.append((result.detach().numpy(), x.grad.numpy()))
    for actual, expected in zip(*seen, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-12, strict=True)


@pytest.mark.parametrize("expression", ["x % 3", "x % -3", "x.fmod(3)", "x[0] % 3", "x // 30"])
def test_signs_of_zeros(expression):
    ours, theirs = (results(lib, expression, lib.tensor(TIED))[0].numpy() for lib in (tb, torch))
    np.testing.assert_array_equal(np.signbit(ours), np.signbit(theirs))


@pytest.mark.parametrize("scale", [1e-20, 1e-4, 1, 30])
@pytest.mark.parametrize("name", ["expm1", "log1p"])
def test_precision_near_zero_and_far_from_it(name, scale):
    x = np.append(SMOOTH * scale, [0, -1, np.inf, -np.inf, np.nan]).astype(np.float32)
    ours, theirs = (getattr(lib.tensor(x), name)().numpy() for lib in (tb, torch))
    np.testing.assert_allclose(ours, theirs, rtol=1e-6, strict=True)


@pytest.mark.parametrize("dim", [0, 1])
def test_long_sums_keep_their_digits(dim):
    tenths = tb.full((100_003, 10) if dim == 0 else (10, 100_003), 0.1)
    np.testing.assert_allclose(tenths.mean(dim).numpy(), 0.1, rtol=3e-7)


def test_half_precision_columns_are_rounded_once():
    tenths = tb.full((2000, 20), 0.1, dtype=tb.float16)
    assert tenths.sum(0).tolist() == [(tenths[0, 0] * 2000).item()] * 20


def test_scatter_add_in_place_outside_a_graph():
    ours, theirs = (
        results(lib, "x.scatter_add_(1, i, x.flip(0))", lib.tensor(TIED))[0] for lib in (tb, torch)
    )
    assert ours.tolist() == theirs.tolist()


@pytest.mark.parametrize("n", [0, 1, 2, 3, 17, 100_003])
def test_randperm(n):
    ours, theirs = (
        lib.randperm(n, generator=lib.Generator().manual_seed(n)).tolist() for lib in (tb, torch)
    )
    assert ours == theirs
