"""What PyTorch's own samples leave out: keywords, printing, large inputs, infinities and NaN."""

import math

import numpy as np
import pytest
import torch

import tinygrad_bp as tb

RANDOM = np.random.default_rng(0)

SPELLINGS = [
    "L.split(tensor=x, split_size_or_sections=3, dim=1)",
    "x.split(split_size=[1, 2])",
    "L.chunk(input=x, chunks=2, axis=1)",
    "L.concat([x, L.tensor([])], axis=1)",
    "x.repeat(repeats=(2, 1))",
    "L.tile(x, dims=(2,))",
    "L.repeat_interleave(L.tensor([2, 1]))",
    "x.flip(0, 1)",
    "x.roll(shifts=1, dims=0)",
    "x[None, :, None].squeeze(0, 2)",
    "x.var(1, False, True)",
    "x.std(axis=0, keepdims=True, unbiased=False)",
    "L.norm(input=x, p=1, dim=1)",
    "L.linalg.norm(x, axis=1)",
    "L.linalg.inv(A=x[:, :3])",
    "x.scatter(dim=1, index=L.tensor([[0], [2]]), value=1)",
    "L.einsum('...j,kj', [x, x])",
    "L.meshgrid(x[0], x[:, 0], indexing='xy')",
    "L.unique(x.round().detach(), return_counts=True)",
    "L.bincount(L.tensor([0, 2, 2]), weights=x[:, 0].detach())",
]
PRINTED = [
    *("x.max(1)", "x.min(0, True)", "x.sort()", "x.topk(2)", "x.median(1)", "x.median()"),
    *("x.max()", "x.amax(1)", "x.var()", "x.std(1)", "x.norm()", "x.prod()", "x.prod(1)"),
    *("x.cumsum(0)", "x.logsumexp(1)", "x.split(2)", "x.chunk(2)", "x.unbind()", "x.t()"),
    *("x.unsqueeze(0)", "x.squeeze()", "x.squeeze(0)", "x.transpose(0, 1)", "x.repeat(1, 2)"),
    *("x.flip(0)", "x.tril()", "x.trace()", "x[0].diag()", "x.mm(x.T)", "x.mv(x[0])"),
    *("x[0].dot(x[1])", "x.gather(1, L.tensor([[0]]))", "x[:, :3].det()", "x[:, :3].inverse()"),
]
LARGE = [
    *("x.sort(0, True)", "x.topk(5)", "x.topk(5, 0, False)", "x.median(1)", "x.cumprod(1)"),
    *(
        "x[:, L.arange(70) % 9]",
        "x[L.arange(80) // 2, L.arange(80) % 3]",
        "x.T[L.tensor([[1, -1]])]",
    ),
    *("L.cat(x.chunk(3, 1)[::-1], 1)", "L.stack(x.unbind(1))", "x.repeat_interleave(3, 1)"),
]
ALONG_A_DIM = [
    *("sum", "mean", "prod", "max", "min", "amax", "argmax", "argmin", "var", "std", "median"),
    *("logsumexp", "cumsum", "cumprod", "sort", "argsort", "norm", "count_nonzero"),
]


def outcomes(expression, data, tracked=True):
    for library in (tb, torch):
        x = library.tensor(data, requires_grad=tracked)
        yield x, eval(expression, {"L": library, "x": x})


def assert_alike(expression, data, tracked=True):
    seen = []
    for x, result in outcomes(expression, data, tracked):
        parts = list(result) if isinstance(result, tuple) else [result]
        losses = [part.sin().sum() for part in parts if part.requires_grad]
        if losses:
            sum(losses).backward()
            parts.append(x.grad)
        seen.append([part.detach().numpy() for part in parts])
    for ours, theirs in zip(*seen, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12, strict=True)


@pytest.mark.parametrize("expression", SPELLINGS)
def test_spellings(expression):
    assert_alike(expression, RANDOM.normal(size=(3, 4)))


@pytest.mark.parametrize("expression", LARGE)
def test_large_inputs(expression):
    assert_alike(expression, RANDOM.normal(size=(80, 90)))


@pytest.mark.parametrize("name", ALONG_A_DIM)
def test_infinities_nan_and_ties(name):
    inf, nan = math.inf, math.nan
    rows = [[1, inf, 2], [-inf, -inf, -inf], [inf, -inf, 0], [nan, 1, nan], [2, 2, 2], [0, 0, 1]]
    assert_alike(f"x.{name}(dim=-1)", np.array(rows), tracked=False)


@pytest.mark.parametrize("expression", PRINTED)
def test_printing(expression):
    (_, ours), (_, theirs) = outcomes(expression, np.random.default_rng(1).normal(size=(3, 4)))
    assert repr(ours) == repr(theirs)
