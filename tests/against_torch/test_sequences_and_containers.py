"""Seeded embeddings, dropout, recurrent layers and containers, beside PyTorch's."""

import numpy as np
import pytest
import torch

import tinygrad_bp as tb


def assert_same(program):
    """`program(lib)` returns a list of tensors and texts."""
    results = []
    for lib in (tb, torch):
        lib.manual_seed(0)
        results.append(program(lib))
    for ours, theirs in zip(*results, strict=True):
        if isinstance(theirs, torch.Tensor):
            ours, theirs = ours.detach().numpy(), theirs.detach().numpy()
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6, strict=True)
        else:
            assert ours == theirs


def flat(result):
    return [x for part in result for x in flat(part)] if isinstance(result, tuple) else [result]


def trained(lib, layer, x, result):
    """What the layer gave, and its first and second derivatives."""
    outputs, leaves = flat(result), [x, *layer.parameters()]
    loss = sum((output * lib.rand(output.shape)).sum() for output in outputs)
    first = lib.autograd.grad(loss, leaves, retain_graph=True)
    recorded = lib.autograd.grad(loss, leaves, create_graph=True)
    second = lib.autograd.grad(sum((g * g).sum() for g in recorded), leaves)
    return [repr(layer), list(layer.state_dict()), *outputs, *first, *second]


@pytest.mark.parametrize("shape", [(4, 3, 2), (4, 1, 2), (1, 3, 2), (4, 2)])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("RNN", {}),
        ("RNN", {"nonlinearity": "relu", "bias": False, "num_layers": 2, "dropout": 0.3}),
        ("GRU", {"batch_first": True}),
        ("GRU", {"num_layers": 3, "dropout": 0.3, "bidirectional": True, "batch_first": True}),
        ("LSTM", {"num_layers": 2, "dropout": 0.3}),
        ("LSTM", {"num_layers": 2, "proj_size": 3, "bidirectional": True}),
    ],
)
def test_recurrent_layers(kind, options, shape):
    def program(lib):
        layer = getattr(lib.nn, kind)(2, 5, **options).double()
        x = lib.rand(shape).double().requires_grad_()
        _, state = layer(x)
        return trained(lib, layer, x, layer(x, state))

    assert_same(program)


@pytest.mark.parametrize("shape", [(3, 2), (1, 2), (2,)])
@pytest.mark.parametrize("kind", ["RNNCell", "GRUCell", "LSTMCell"])
def test_recurrent_cells(kind, shape):
    def program(lib):
        cell = getattr(lib.nn, kind)(2, 5).double()
        x = lib.rand(shape).double().requires_grad_()
        return trained(lib, cell, x, cell(x, cell(x)))

    assert_same(program)


@pytest.mark.parametrize("shape", [(4, 3, 2), (4, 2)])
@pytest.mark.parametrize("options", [{}, {"batch_first": True}, {"bidirectional": True}])
@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
def test_recurrent_results_print_the_same_grad_fn(kind, options, shape):
    def program(lib):
        result = getattr(lib.nn, kind)(2, 5, **options)(lib.rand(shape))
        return [repr(x).partition("grad_fn")[2] for x in flat(result)]

    assert_same(program)


@pytest.mark.parametrize("p", [0, 0.3, 1])
@pytest.mark.parametrize("inplace", [False, True])
@pytest.mark.parametrize("kind", ["Dropout", "Dropout2d"])
def test_dropout_draws_the_same_masks(kind, inplace, p):
    def program(lib):
        layer = getattr(lib.nn, kind)(p, inplace)
        x = lib.rand(2, 3, 4, 5, requires_grad=True)
        results = [layer(y) for y in (x * 1, (x * 1).permute(2, 0, 3, 1), (x * 1)[:, 1:, :, ::2])]
        sum(y.sum() for y in results).backward()
        stretched = getattr(lib.nn, kind)(p)(lib.ones(4).expand(2, 2, 3, 4))
        return [repr(layer), *results, x.grad, stretched, lib.rand(1)]

    assert_same(program)


@pytest.mark.parametrize(("count", "width", "uses"), [(5, 3, 9), (500, 4, 9), (3, 256, 60)])
@pytest.mark.parametrize(
    "options", [{}, {"padding_idx": -1, "scale_grad_by_freq": True}, {"max_norm": 1.5}]
)
def test_embedding(options, count, width, uses):
    def program(lib):
        layer = lib.nn.Embedding(count, width, **options)
        output = layer(lib.randint(count, (uses, 2)).T)
        output.backward(lib.rand(output.shape))
        return [repr(layer), output, layer.weight, layer.weight.grad]

    assert_same(program)


def test_containers_print_and_name_their_members_alike():
    def program(lib):
        nn = lib.nn
        layers = nn.ModuleList([nn.Linear(1, 1) for _ in range(3)])
        layers += [nn.Flatten(), nn.Unflatten(1, (2, 3)), None, nn.Identity(3)]
        layers.insert(3, nn.ModuleList([nn.Sequential(nn.ReLU())] * 2))
        del layers[0]
        weights = nn.ParameterList([lib.ones(2, 3), nn.Parameter(lib.ones(2).double())])
        named = nn.ParameterDict({"b": lib.ones(2), "a": lib.ones(1, 2).double()})
        model = nn.ModuleDict({"z": layers, "y": weights, "x": named, "w": nn.ModuleList()})
        return [repr(model), list(model.state_dict()), repr(layers[1:4]), repr(weights[1:])]

    assert_same(program)
