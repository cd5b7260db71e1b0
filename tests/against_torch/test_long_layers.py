"""The short cuts that layers and losses take, on long, empty, wild and scattered inputs."""

import numpy as np
import pytest
import torch

import tinygrad_bp as tb
from tinygrad_bp.nn.functional import attention
from tinygrad_bp.ops import blocks

SMOOTH = np.random.default_rng(0).normal(size=(10, 6, 20, 60))
WILD = SMOOTH.copy()
WILD[0, 0, 3, 4], WILD[1, 2, 0, 0], WILD[2, 5, 19, 59] = np.nan, np.inf, -np.inf

LAYOUTS = {
    "plain": lambda x: x,
    "batch last": lambda x: x.permute(1, 2, 3, 0).contiguous().permute(3, 0, 1, 2),
    "with gaps": lambda x: x[:, :, ::2, 1:],
    "repeated": lambda x: x[:1].expand(4, -1, -1, -1),
}

ACTIVATIONS = ["F.gelu(x)", "F.gelu(x, approximate='tanh')", "F.silu(x)", "F.logsigmoid(x)"]
ACTIVATIONS += ["F.softplus(x)"]
EXPRESSIONS = [
    *("F.elu(x)", "F.elu(x, 0.3)", "F.softplus(x, 2, 3)", "x.softmax(1)", "x.log_softmax(-1)"),
    *("x.flatten(0, 2)[:, :3].softmax(0)", "x.flatten(0, 2)[:, :3].log_softmax(1)"),
    "F.huber_loss(x, x.flip(1) / 2, 'none', 0.7)",
    "F.smooth_l1_loss(x, x.flip(1) / 2, reduction='none', beta=0.7)",
    "F.nll_loss(x[..., 0, 0], labels[:, 0, 0], ignore_index=2, reduction='none')",
    "F.cross_entropy(x, labels, w.detach().abs(), ignore_index=2, reduction='none')",
    *(f"F.pad(x, (2, 1, -1, 3), '{mode}')" for mode in ("reflect", "replicate", "circular")),
    *("F.adaptive_avg_pool2d(x, (7, 41))", "F.avg_pool2d(x, 3, 2, 1)"),
    *("F.layer_norm(x, x.shape[-1:])", "F.layer_norm(x, x.shape[-2:])", "F.group_norm(x, 2, w, w)"),
    "F.batch_norm(x, None, None, w, w, training=True)",
    "F.batch_norm(x, w.detach(), w.detach().abs(), w, w)",
]
CONVOLUTIONS = [
    "F.conv2d(x, kernels[:, :1], padding=(1, 3), dilation=(2, 1), groups=6)",
    "F.conv2d(x, kernels, stride=(2, 3), dilation=(3, 2), groups=2)",
    "F.conv_transpose2d(x, kernels, None, 1, (1, 2), groups=2)",
    "F.conv_transpose2d(x, kernels, None, (2, 5), 1, 1)",
]
ATTENTIONS = [
    "attend(x, x.flip(2), x)",
    "attend(x, x[:, :, :7], x[:1, :, :7], is_causal=True)",
    "attend(x[:, :, :9], x, x, is_causal=True, scale=0.1)",
    "attend(x, x, x, x[:, :1, None, :, 0])",
    "attend(x, x, x, x[0, 0, :, : x.shape[2]] > 1)",
]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "LARGE", 5000)
    monkeypatch.setattr(blocks, "BLOCK", 4096)
    monkeypatch.setattr(attention, "BLOCK_WEIGHTS", 1)
    monkeypatch.setattr(attention, "BLOCK_QUERIES", 4)


def evaluated(lib, expression, x):
    names = {
        "F": lib.nn.functional,
        "attend": lib.nn.functional.scaled_dot_product_attention,
        "x": x,
        "w": x[-1, :, 0, 0] if len(x) else x.new_ones(6),
        "kernels": lib.tensor(SMOOTH[:6, :3, :3, :4] / 6).to(x.dtype),
        "labels": x.detach().nan_to_num().argmin(1),
    }
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        return eval(expression, names)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("expression", ACTIVATIONS + EXPRESSIONS + CONVOLUTIONS + ATTENTIONS)
def test_results_and_two_derivatives(expression, layout):
    seen = []
    for lib in (tb, torch):
        x = lib.tensor(SMOOTH, requires_grad=True)
        result = evaluated(lib, expression, LAYOUTS[layout](x))
        (plain,) = lib.autograd.grad(result.sin().sum(), x, retain_graph=True)
        (first,) = lib.autograd.grad(result.sin().sum(), x, create_graph=True)
        (second,) = lib.autograd.grad(first.square().sum(), x)
        seen.append([each.detach().numpy() for each in (result, plain, first, second)])
    for actual, expected in zip(*seen, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-9 * abs(expected).max(), strict=True)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("expression", ACTIVATIONS)
def test_float32_activations(expression, layout):
    seen = []
    for lib, dtype in (tb, np.float32), (torch, np.float64):
        x = LAYOUTS[layout](lib.tensor((SMOOTH * 3).astype(np.float32).astype(dtype)))
        result = evaluated(lib, expression, x.requires_grad_())
        result.sum().backward()
        seen.append([result.detach().numpy(), x.grad.numpy()])
    for actual, expected in zip(*seen, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=2e-6)


@pytest.mark.parametrize("data", [WILD, SMOOTH[:0]], ids=["wild", "empty"])
@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_wild_and_empty_inputs(expression, data):
    ours, theirs = (evaluated(lib, expression, lib.tensor(data)).numpy() for lib in (tb, torch))
    finite = np.isfinite(theirs)
    np.testing.assert_array_equal(np.isfinite(ours), finite, strict=True)
    np.testing.assert_allclose(ours[finite], theirs[finite], atol=1e-9)


@pytest.mark.parametrize("batch", [1, 3, 140])
@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
def test_narrow_and_wide_recurrent_layers(kind, batch):
    seen = []
    for lib in (tb, torch):
        lib.manual_seed(0)
        layer = getattr(lib.nn, kind)(5, 30, dtype=lib.float64)
        output, _ = layer(lib.tensor(np.resize(SMOOTH, (4, batch, 5))))
        gradients = lib.autograd.grad(output.sin().sum(), list(layer.parameters()))
        seen.append([each.detach().numpy() for each in (output, *gradients)])
    for actual, expected in zip(*seen, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-10, strict=True)
