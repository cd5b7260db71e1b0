"""Batch, layer, group and RMS normalisation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tinygrad_bp as tb
import tinygrad_bp.nn.functional as F
from tinygrad_bp import nn
from tinygrad_bp.ops import rows


def test_each_layer_averages_over_its_own_axes():
    x = tb.tensor([[1.0, 7.0, 0.0, 4.0], [3.0, 1.0, 2.0, 2.5]])
    assert_allclose(nn.BatchNorm1d(4)(x).detach(), [[-1, 1, -1, 1], [1, -1, 1, -1]], atol=1e-4)
    assert_allclose(F.group_norm(x, 2), [[-1, 1, -1, 1], [1, -1, -1, 1]], atol=1e-4)
    assert_allclose(F.layer_norm(x, [4])[0], np.array([-2, 4, -3, 1]) / 7.5**0.5, atol=1e-4)
    assert_allclose(F.rms_norm(x[:, :2], [2])[0], [0.2, 1.4], atol=1e-4)


@pytest.mark.parametrize(("momentum", "mean", "variance"), [(0.5, 3.5, 4.75), (None, 4, 5)])
def test_running_statistics(momentum, mean, variance):
    layer = nn.BatchNorm1d(1, momentum=momentum)
    layer(tb.tensor([[1.0], [3.0]]))
    layer(tb.tensor([[4.0], [8.0]]))
    output = layer.eval()(tb.tensor([[10.0]]))
    assert [buffer.item() for buffer in layer.buffers()] == [mean, variance, 2]
    assert output.item() == pytest.approx((10 - mean) / variance**0.5, rel=1e-5)


def test_a_batch_of_one_is_refused_and_leaves_no_trace():
    layer = nn.BatchNorm1d(2)
    with pytest.raises(ValueError, match=r"more than 1 value.*\(1, 2\).*eval"):
        layer(tb.ones(1, 2))
    assert [buffer.tolist() for buffer in layer.buffers()] == [[0, 0], [1, 1], 0]


def test_training_between_a_prediction_and_its_backward_changes_nothing():
    layer = nn.BatchNorm1d(1).eval()
    output = layer(tb.tensor([[3.0]]))
    layer.train()(tb.tensor([[10.0], [50.0]]))
    output.backward()
    assert layer.weight.grad.item() == pytest.approx(3, rel=1e-4)


@pytest.mark.parametrize("norm", [F.layer_norm, F.rms_norm])
def test_changes_to_the_result_or_to_shared_memory_leave_the_gradient_right(norm):
    def gradient(disturb):
        array = np.array([[1.0, 2.0, 4.0]])
        x = tb.from_numpy(array).requires_grad_()
        y = norm(x, [3])
        if disturb:
            y += 5
            array[:] = 9
        y[0, 0].backward()
        return x.grad.tolist()

    assert gradient(disturb=True) == gradient(disturb=False)


def test_a_large_mean_or_float16_costs_no_accuracy():
    signs = tb.tensor([-1.0, 1.0] * 200)
    assert_allclose(F.layer_norm(signs[None] + 1e4, [400])[0], signs, atol=1e-3)
    assert_allclose(F.layer_norm((signs * 1000).half(), [400]), signs, atol=1e-3)


@pytest.mark.parametrize(
    ("layer", "shape"),
    [(nn.LayerNorm(4), (0, 4)), (nn.BatchNorm1d(4), (0, 4)), (nn.GroupNorm(2, 4), (2, 4, 0))],
)
def test_empty_input(layer, shape):
    layer(tb.zeros(shape, requires_grad=True)).sum().backward()
    assert layer.weight.grad.tolist() == [0] * 4


@pytest.mark.parametrize(
    ("layer", "x", "message"),
    [
        (nn.LayerNorm(4), tb.ones(4, 3), r"normalized_shape=\(4,\).*\(4, 3\)"),
        (nn.LayerNorm(3), tb.ones(4, 3).double(), r"float64.*float32.*x\.float"),
        (nn.RMSNorm(3), tb.ones(4, 3).long(), r"x\.float\(\)"),
        (nn.BatchNorm1d(4), tb.ones(2, 3, 4), r"3 channels.*\(4,\).*transpose"),
        (nn.BatchNorm2d(3), tb.ones(3, 4, 4), r"\(N, C, H, W\).*unsqueeze"),
        (nn.GroupNorm(2, 4, affine=False), tb.ones(2, 3), "3 channels.*2 groups"),
    ],
)
def test_errors_name_the_shapes_and_the_fix(layer, x, message):
    with pytest.raises((RuntimeError, ValueError), match=message):
        layer(x)


@pytest.mark.parametrize("axes", [(0,), (1,), (3,), (0, 1), (0, 2), (0, 3), (2, 3), (0, 2, 3), ()])
@pytest.mark.parametrize("shape", [(3, 4, 5, 50), (1, 6, 50, 1), (2, 0, 3, 4)])
def test_short_cuts_agree_with_numpy(shape, axes):
    a, b = np.random.default_rng(0).normal(size=(2, *shape[::-1])).transpose(0, 4, 3, 2, 1)
    assert_allclose(rows.total(a, axes), a.sum(axes, keepdims=True), strict=True)
    assert_allclose(rows.inner(a, b, axes), (a * b).sum(axes, keepdims=True), strict=True)
    assert_allclose(rows.largest(a, 3), a.max(3, keepdims=True), strict=True)
