"""Convolution, pooling and padding beside PyTorch, on random geometries and awkward numbers."""

import random

import numpy as np
import pytest
import torch

import tinygrad_bp as tb

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")


def outcome(lib, build, x):
    """The results and gradients of a layer or function, as arrays."""
    lib.manual_seed(0)
    layer = build(lib.nn)
    parameters = list(layer.double().parameters()) if isinstance(layer, lib.nn.Module) else []
    x = lib.tensor(x, requires_grad=True)
    results = layer(x)
    y, *indices = results if isinstance(results, tuple) else [results]
    y.backward(lib.tensor(np.random.default_rng(0).normal(size=tuple(y.shape))))
    return [t.detach().numpy() for t in (y, *indices, x.grad, *(p.grad for p in parameters))]


def agree(build, x):
    """Whether PyTorch takes the input. If it does, we must give the same."""
    try:
        expected = outcome(torch, build, x)
    except (RuntimeError, ValueError):
        return False
    for ours, theirs in zip(outcome(tb, build, x), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-10, strict=True)
    return True


def numbers(draw, low, high, rank=2):
    return tuple(draw.randint(low, high) for _ in range(rank))


def images(draw, rank=2, among=None):
    batch = draw.choice([(), (0,), (1,), (3,), (9,)])
    shape = (*batch, 4, *numbers(draw, 3, 9, rank))
    rng = np.random.default_rng(draw.randrange(1000))
    return rng.normal(size=shape) if among is None else rng.choice(among, shape)


def convolution(draw):
    rank = draw.choice([1, 2])
    settings = {name: numbers(draw, 1, 3, rank) for name in ("kernel_size", "stride", "dilation")}
    settings |= {"padding": numbers(draw, 0, 3, rank), "groups": draw.choice([1, 2, 4])}
    if draw.random() < 0.4:
        name = f"ConvTranspose{rank}d"
        settings["padding"] = numbers(draw, 0, 1, rank)  # more could crop the whole result
        settings["output_padding"] = [draw.randrange(step) for step in settings["stride"]]
    else:
        name = f"Conv{rank}d"
        settings["padding_mode"] = draw.choice(["zeros", "reflect", "replicate", "circular"])
        if draw.random() < 0.3:
            settings |= {"padding": "same", "stride": 1}
    return lambda nn: getattr(nn, name)(4, 4, **settings), images(draw, rank)


def max_pool(draw):
    rank = draw.choice([1, 2])
    window = [numbers(draw, *span, rank) for span in ((1, 4), (1, 3), (0, 1), (1, 2))]
    ceil_mode = draw.random() < 0.5
    x = images(draw, rank, draw.choice([[0.0, 1.0], [-np.inf, -np.inf, 0], [np.nan, np.inf, 1, 2]]))
    return lambda nn: getattr(nn, f"MaxPool{rank}d")(*window, True, ceil_mode), x


def avg_pool(draw):
    size = numbers(draw, 1, 4)
    window = (size, numbers(draw, 1, 3), [draw.randint(0, length // 2) for length in size])
    options = (draw.random() < 0.5, draw.random() < 0.5, draw.choice([None, None, 3]))
    return lambda nn: nn.AvgPool2d(*window, *options), images(draw)


def adaptive_pool(draw):
    size = draw.choice([1, numbers(draw, 1, 11), (None, 2)])
    return lambda nn: nn.AdaptiveAvgPool2d(size), images(draw, among=[*range(40), np.inf])


def pad(draw):
    mode = draw.choice(["constant", "reflect", "replicate", "circular"])
    # We refuse to wrap around more entries than cropping has left.
    widths = numbers(draw, *((-1, 2) if mode == "circular" else (-2, 3)), rank=4)
    return lambda nn: lambda x: nn.functional.pad(x, widths, mode), images(draw)


@pytest.mark.parametrize("case", [convolution, max_pool, avg_pool, adaptive_pool, pad])
def test_random_geometries(case):
    assert sum(agree(*case(random.Random(seed))) for seed in range(300)) > 150


@pytest.mark.parametrize(
    "build",
    [
        lambda nn: nn.Conv1d(4, 6, 3, padding="same", bias=False, padding_mode="reflect"),
        lambda nn: nn.Conv2d(4, 6, (3, 2), 2, 1, 2, groups=2),
        lambda nn: nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, groups=2, dilation=2),
        lambda nn: nn.MaxPool1d(2),
        lambda nn: nn.MaxPool2d((3, 2), 2, ceil_mode=True),
        lambda nn: nn.AvgPool2d(2),
        lambda nn: nn.AdaptiveAvgPool2d((1, None)),
        lambda nn: nn.ZeroPad2d(1),
    ],
)
def test_repr_and_seeded_weights(build):
    seen = []
    for lib in (tb, torch):
        lib.manual_seed(0)
        layer = build(lib.nn)
        seen.append((repr(layer), {name: p.tolist() for name, p in layer.state_dict().items()}))
    assert seen[0] == seen[1]
