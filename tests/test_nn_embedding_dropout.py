"""Embeddings, one-hot rows and dropout."""

import pytest

import tinygrad_bp as tb
from tinygrad_bp import nn
from tinygrad_bp.nn import functional as F


@pytest.mark.parametrize(("count", "width", "repeats"), [(3, 3, 1), (99, 2, 1), (3, 64, 200)])
def test_each_use_of_a_row_adds_to_its_gradient(count, width, repeats):
    layer = nn.Embedding(count, width, padding_idx=1)
    tokens = tb.tensor([2, 0, 2, 1] * repeats)
    output = layer(tokens)
    tokens.zero_()
    output.sum().backward()
    assert output[3].tolist() == [0] * width
    expected = [repeats, 0, 2 * repeats] + [0] * (count - 3)
    assert layer.weight.grad.T.tolist() == [expected] * width


def test_max_norm_shortens_only_the_rows_that_are_used():
    layer = nn.Embedding.from_pretrained(tb.tensor([[3.0, 4], [0, 0.5], [6, 8]]), max_norm=1)
    assert not layer(tb.tensor([0, 1, 0])).requires_grad
    assert layer.weight.flatten().tolist() == pytest.approx([0.6, 0.8, 0, 0.5, 6, 8])


@pytest.mark.parametrize("index", [-1, 3])
def test_an_index_out_of_range_is_named(index):
    with pytest.raises(IndexError, match=f"index {index} is out of range"):
        nn.Embedding(3, 2)(tb.tensor([0, index]))
    with pytest.raises(RuntimeError, match=f"class {index} is out of range"):
        F.one_hot(tb.tensor([0, index]), 3)


def test_embedding_refuses_what_it_cannot_honour():
    with pytest.raises(RuntimeError, match=r"\.long\(\)"):
        nn.Embedding(3, 2)(tb.ones(2))
    with pytest.raises(NotImplementedError, match="sparse"):
        nn.Embedding(3, 2, sparse=True)
    with pytest.raises(ValueError, match="padding_idx=3"):
        nn.Embedding(3, 2, padding_idx=3)


def test_one_hot():
    assert F.one_hot(tb.tensor([[2], [0]])).tolist() == [[[0, 0, 1]], [[1, 0, 0]]]
    assert F.one_hot(tb.tensor(1), 3).tolist() == [0, 1, 0]
    assert F.one_hot(tb.zeros(0).long(), 3).shape == (0, 3)


def test_dropout_scales_what_it_keeps_and_masks_the_gradient_alike():
    tb.manual_seed(0)
    x = tb.ones(2000, requires_grad=True)
    output = F.dropout(x, 0.75)
    output.sum().backward()
    assert set(output.tolist()) == {0, 4}
    assert output.mean().item() == pytest.approx(1, abs=0.1)
    assert x.grad.tolist() == output.tolist()


def test_dropout2d_drops_whole_channels():
    tb.manual_seed(0)
    assert set(nn.Dropout2d()(tb.ones(4, 5, 2, 3)).sum((2, 3)).flatten().tolist()) == {0, 12}


def test_dropout_at_its_limits():
    x, model = tb.ones(2), nn.Sequential(nn.Sequential(nn.Dropout(1.0)))
    assert model(x).tolist() == [0, 0]
    assert model.eval()(x) is x
    assert F.dropout(tb.tensor(1.0)).item() in (0, 2)
    assert F.dropout(tb.ones(0, 2)).shape == (0, 2)
    with pytest.raises(ValueError, match="between 0 and 1"):
        nn.Dropout(20)
