"""Convolution, pooling and padding: values worked out by hand, memory, and errors."""

import math
import tracemalloc

import numpy as np
import pytest

import tinygrad_bp as tb
import tinygrad_bp.nn.functional as F
from tinygrad_bp import nn
from tinygrad_bp.ops import windows


def row(*numbers):
    return tb.tensor([[numbers]], dtype=tb.float32, requires_grad=True)


def flat(tensor):
    return tensor.flatten().tolist()


def test_convolution_and_its_gradients():
    x, weight = row(1, 2, 3, 4), row(1, 10)
    bias = tb.tensor([0.5], requires_grad=True)
    y = F.conv1d(x, weight, bias)
    y.sum().backward()
    assert flat(y) == [21.5, 32.5, 43.5]
    assert (flat(x.grad), flat(weight.grad), flat(bias.grad)) == ([1, 11, 11, 10], [6, 9], [3])


def test_same_padding_puts_the_odd_zero_last():
    assert flat(F.conv1d(row(1, 2, 3), row(1, 10), padding="same")) == [21, 32, 3]


def test_a_transposed_convolution_stamps_its_kernel():
    y = F.conv_transpose1d(row(1, 2), row(1, 10, 100), stride=2, output_padding=1)
    assert flat(y) == [1, 10, 102, 20, 200, 0]


def test_bands_of_rows_give_what_the_whole_image_gives(monkeypatch):
    tb.manual_seed(0)
    layer = nn.Conv2d(4, 6, 3, stride=(2, 1), padding=1, groups=2).double()
    x = tb.randn(3, 4, 9, 5, dtype=tb.float64, requires_grad=True)

    def results():
        y = F.avg_pool2d(F.max_pool2d(layer(x), 3, 1, 1), 2, 1)
        return [y.detach(), *tb.autograd.grad(y.sin().sum(), [x, layer.weight])]

    whole = results()
    monkeypatch.setattr(windows, "BAND_ENTRIES", 1)
    monkeypatch.setattr(windows, "BAND_PATCHES", 30)
    for banded, expected in zip(results(), whole, strict=True):
        np.testing.assert_allclose(banded.numpy(), expected.numpy(), atol=1e-12)


@pytest.mark.parametrize("layer", [nn.Conv2d(2, 2, 9), nn.MaxPool2d(9, 1), nn.AvgPool2d(9, 1)])
def test_memory_does_not_grow_with_the_kernel(layer):
    x = tb.ones(16, 2, 96, 96, requires_grad=True)
    tracemalloc.start()
    layer(x).sum().backward()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10 * x.numel() * 4  # all the patches at once would be 68 times the input


def test_results_can_be_viewed_and_changed_in_place():
    x = tb.randn(3, 1, 12, 12)
    for layer in (nn.Conv2d(1, 4, 3), nn.ReLU(), nn.MaxPool2d(2), nn.ReLU(inplace=True)):
        x = layer(x)
        for shape in ((3, -1), (-1, 5), (-1,)):
            assert x.view(shape).tolist() == x.detach().numpy().reshape(shape).tolist()
    x.sum().backward()
    x.view(3, -1)[1] = 7
    assert set(flat(x[1])) == {7}


@pytest.mark.parametrize(
    ("numbers", "winner"),
    [((1, 3, 3), 1), ((math.nan, 9, math.nan), 2), ((-math.inf,) * 3, 0), ((0, math.inf, 1), 1)],
)
def test_one_entry_wins_a_max_pool(numbers, winner):
    x = row(*numbers)
    y, index = F.max_pool1d(x, 5, padding=1, return_indices=True)
    y.backward(tb.ones(1, 1, 1))
    np.testing.assert_equal(y.item(), numbers[winner])
    assert index.item() == winner
    assert flat(x.grad) == [place == winner for place in range(3)]


def test_means():
    x = row(2, 4, 6, 8, 10)
    assert flat(F.avg_pool1d(x, 2, ceil_mode=True)) == [3, 7, 10]
    assert flat(F.avg_pool1d(x, 2, padding=1)) == [1, 5, 9]
    assert flat(F.avg_pool1d(x, 2, padding=1, count_include_pad=False)) == [2, 5, 9]
    assert F.avg_pool1d(row(60000, 60000).half(), 2).item() == 60000
    assert flat(F.adaptive_avg_pool1d(x, 3)) == [3, 6, 9]
    assert flat(F.adaptive_avg_pool1d(row(2, 4, math.inf, 8, 10), 3)) == [3, math.inf, 9]


@pytest.mark.parametrize(
    ("mode", "padded", "gradient"),
    [
        ("constant", [0, 0, 1, 2, 3], [1, 1, 1]),
        ("reflect", [3, 2, 1, 2, 3], [1, 2, 2]),
        ("replicate", [1, 1, 1, 2, 3], [3, 1, 1]),
        ("circular", [2, 3, 1, 2, 3], [1, 2, 2]),
    ],
)
def test_padding(mode, padded, gradient):
    x = row(1, 2, 3)
    y = F.pad(x, (2, 0), mode)
    y.sum().backward()
    assert (flat(y), flat(x.grad)) == (padded, gradient)
    assert flat(F.pad(x, (-1, 0), mode)) == [2, 3]


@pytest.mark.parametrize(
    ("layer", "shape", "message"),
    [
        (nn.Conv2d(1, 6, 5), (2, 3, 8, 8), r"Conv2d\(1, 6.*\(2, 3, 8, 8\).*in_channels=3"),
        (nn.Conv2d(1, 6, 5), (32, 8, 8), r"x.unsqueeze\(1\)"),
        (nn.Conv2d(3, 6, 5), (2, 8, 8, 3), r"x.movedim\(-1, 1\)"),
        (nn.Conv2d(1, 6, 5), (32, 64), r"\(32, 64\).*x.reshape\(-1, channels, height, width\)"),
        (nn.Conv2d(1, 6, 5), (2, 1, 4, 4), r"Conv2d\(1, 6.*\(2, 1, 4, 4\).*\(5, 5\).*more padding"),
        (nn.Conv2d(1, 6, 3).double(), (2, 1, 4, 4), r"float32 and float64.*\.float\(\)"),
        (nn.ConvTranspose2d(2, 6, 3), (1, 6, 4, 4), "ConvTranspose2d.*6 channels.*takes 2"),
        (nn.MaxPool2d(2), (2, 1, 1, 1), r"MaxPool2d\(2\).*\(2, 1, 1, 1\).*fewer layers"),
        (nn.MaxPool1d(2, padding=1, dilation=2), (1, 1, 1), "steps right over"),
        (nn.AvgPool2d(2, padding=2), (1, 4, 4), "at most half its kernel"),
        (nn.Conv1d(1, 1, 1, padding=3, padding_mode="reflect"), (1, 1, 3), "too short"),
        (nn.ZeroPad2d(-2), (3, 3), "crops more"),
    ],
)
def test_an_input_that_does_not_fit(layer, shape, message):
    with pytest.raises(RuntimeError, match=message):
        layer(tb.zeros(shape))


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"groups": 3}, ValueError, "divides both"),
        ({"padding": "same", "stride": 2}, ValueError, "kernel_size // 2"),
        ({"padding": "full"}, ValueError, "'same' or 'valid'"),
        ({"padding": 3 / 2}, TypeError, "whole numbers for padding"),
        ({"padding_mode": "wrap"}, ValueError, "circular"),
        ({"stride": 0}, RuntimeError, "at least 1"),
    ],
)
def test_settings_that_make_no_sense(settings, error, message):
    with pytest.raises(error, match=message):
        nn.Conv2d(4, 4, 3, **settings)
