"""Softmax at its edges, scaled dot-product attention and MultiheadAttention."""

from math import inf, log, nan

import pytest
from numpy.testing import assert_allclose

import tinygrad_bp as tb
import tinygrad_bp.nn.functional as F
from tinygrad_bp import nn

attend = F.scaled_dot_product_attention


@pytest.mark.parametrize("copies", [1, 100])
def test_softmax_of_infinite_and_far_apart_scores(copies):
    x = tb.tensor([[0, -inf], [1e3, -1e3], [-1e3, -1e3], [-inf, -inf], [inf, 0], [0, nan]] * copies)
    expected = [[1, 0], [1, 0], [0.5, 0.5], *[[nan, nan]] * 3]
    assert_allclose(x.softmax(1), expected * copies)
    assert_allclose(x.log_softmax(1)[:3], [[0, -inf], [0, -2e3], [log(0.5)] * 2])


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (0, 3)])
@pytest.mark.parametrize(("function", "value"), [(F.softmax, 1), (F.log_softmax, 0)])
def test_softmax_of_one_number_or_none(shape, function, value):
    x = tb.full(shape, 7.0, requires_grad=True)
    y = function(x, -1)
    y.sum().backward()
    assert y.tolist() == tb.full(shape, value).tolist()
    assert x.grad.tolist() == tb.zeros(shape).tolist()


def test_attention_is_the_formula():
    tb.manual_seed(0)
    q, k, v = tb.randn(2, 3, 4), tb.randn(2, 5, 4), tb.randn(2, 5, 6)
    assert_allclose(attend(q, k, v), (q @ k.mT / 2).softmax(-1) @ v, atol=1e-6)
    assert_allclose(attend(q, k, v, scale=1), (q @ k.mT).softmax(-1) @ v, atol=1e-6)


def test_causal_attention_with_equal_scores_is_a_running_mean():
    values = tb.tensor([[2.0], [4.0], [9.0]])
    assert_allclose(attend(tb.ones(3, 2), tb.ones(3, 2), values, is_causal=True), [[2], [3], [5]])


@pytest.mark.parametrize("offset", [-1e3, -100, 0, 87.5, 1e3])
def test_scores_too_large_or_small_for_exp(offset):
    keys = tb.tensor([[offset], [offset + 1.0]])
    assert attend(tb.ones(1, 1), keys, tb.tensor([[0.0], [1.0]])).item() == pytest.approx(0.7310586)


def test_a_query_that_may_look_nowhere_gets_zeros_and_no_gradient():
    x = tb.tensor([[1.0, 2.0], [3.0, 4.0]], requires_grad=True)
    y = attend(x, x, x, tb.tensor([[True, False], [False, False]]))
    y.sum().backward()
    assert y.tolist() == [[1, 2], [0, 0]]
    assert x.grad.tolist() == [[1, 1], [0, 0]]


def test_padding_is_as_good_as_absent_even_if_it_is_a_whole_sequence():
    tb.manual_seed(0)
    layer, x = nn.MultiheadAttention(4, 2, batch_first=True), tb.randn(2, 3, 4)
    padding = tb.tensor([[False, False, True], [True, True, True]])
    output, weights = layer(x, x, x, key_padding_mask=padding)
    alone, _ = layer(x[0], x[0, :2], x[0, :2])
    assert_allclose(output[0].detach(), alone.detach(), atol=1e-6)
    assert_allclose(weights.sum(-1).detach(), [[1, 1, 1], [0, 0, 0]], atol=1e-6)
    output.sum().backward()
    assert layer.in_proj_weight.grad.isfinite().all()


def test_check_passes_on_a_float32_model():
    tb.manual_seed(0)
    norm, layer = nn.BatchNorm1d(4), nn.MultiheadAttention(4, 2)
    model = nn.ModuleList([norm, layer])
    x, weights, hidden = tb.randn(5, 4), tb.randn(5, 4), tb.ones(5, 5).triu(1).bool()

    def loss(*_):
        h = norm(x)
        return (layer(h, x, h, attn_mask=hidden)[0] * weights).sum()

    assert tb.check(loss, model).ok
    assert norm.num_batches_tracked.item() <= 1


def test_errors_name_the_shapes_and_the_fix():
    layer, x = nn.MultiheadAttention(4, 2), tb.ones(2, 3, 4)
    with pytest.raises(RuntimeError, match=r"key_padding_mask.*\(2, 3\).*\(3, 2\).*batch_first"):
        layer(x, x, x, key_padding_mask=tb.zeros(2, 3))
    with pytest.raises(RuntimeError, match=r"\(2, 1, 4\).*batch_first=False"):
        layer(x[:, :1], x, x)
    with pytest.raises(RuntimeError, match="pass that too"):
        layer(x, x, x, is_causal=True)
    with pytest.raises(ValueError, match="divisible"):
        nn.MultiheadAttention(4, 3)
    with pytest.raises(RuntimeError, match=r"mask\.bool\(\)"):
        attend(x, x, x, tb.ones(3, 3).long())
    with pytest.raises(RuntimeError, match=r"key \(2, 4, 3\)"):
        attend(x, x.mT, x)
    with pytest.raises(RuntimeError, match=r"\(2, 2\).*mask that broadcasts"):
        attend(x, x, x, tb.ones(2, 2))


def test_heads_that_are_views_get_the_gradients_of_copies():
    tb.manual_seed(0)
    x, upstream = tb.randn(2, 5, 3, 2, 4, requires_grad=True), tb.randn(2, 2, 5, 4)
    views = [x[:, :, part].transpose(1, 2) for part in range(3)]
    q, k, v = (view.contiguous() for view in views)
    (by_hand,) = tb.autograd.grad((q @ k.mT / 2).softmax(-1) @ v, x, upstream)
    assert_allclose(tb.autograd.grad(attend(*views), x, upstream)[0], by_hand, atol=1e-5)
