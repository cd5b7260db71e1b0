"""Reductions, shapes, indexing and matrices: values worked out by hand, views, and errors."""

import math
import pickle

import numpy as np
import pytest

import tinygrad_bp as tb

INF, NAN = math.inf, math.nan


def leaf(data):
    return tb.tensor(data, dtype=tb.float64, requires_grad=True)


def grid():
    return tb.arange(6.0).reshape(2, 3).clone()


GRADIENTS = {
    "prod with zeros": (lambda x: x.prod(1), [[2, 0, 5], [0, 3, 0]], [[0, 10, 0], [0, 0, 0]]),
    "prod that underflows": (lambda x: x.prod(), [1e-200, 1e-200], [1e-200, 1e-200]),
    "cumprod with a zero": (lambda x: x.cumprod(0), [2, 0, 5], [1, 12, 0]),
    "norm of zeros": (lambda x: x.norm(), [0, 0], [0, 0]),
    "3-norm of zeros": (lambda x: x.norm(3), [0, 0], [0, 0]),
    "half-norm with a zero": (lambda x: x.norm(0.5), [0, 4], [0, 1]),
    "largest size, tied": (lambda x: x.norm(INF), [-2, 1, 2], [-0.5, 0, 0.5]),
    "std of equal entries": (lambda x: x.std(), [0.1, 0.1, 0.1], [0, 0, 0]),
    "median, tied": (lambda x: x.median(), [1, 1, 3, 0], [0.5, 0.5, 0, 0]),
    "max along a dim, tied": (lambda x: x.max(0).values, [4, 1, 4], [1, 0, 0]),
    "a masked row": (lambda x: x.logsumexp(1)[0], [[0, 0], [-INF, -INF]], [[0.5, 0.5], [0, 0]]),
    "a singular determinant": (lambda x: x.det(), [[1, 2], [2, 4]], [[4, -2], [-2, 1]]),
    "equal singular values": (lambda x: x.norm("nuc"), [[1, 0], [0, 1]], [[1, 0], [0, 1]]),
    "gathered twice": (lambda x: x.gather(0, tb.tensor([1, 1])), [5, 6], [0, 2]),
    "scattered over": (lambda x: x.new_zeros(2).scatter(0, tb.tensor([0, 0]), x), [5, 7], [0, 1]),
    "a trace by einsum": (lambda x: tb.einsum("ii", x), [[1, 2], [3, 4]], [[1, 0], [0, 1]]),
}


@pytest.mark.parametrize("case", GRADIENTS)
def test_gradients_at_edges(case):
    function, data, expected = GRADIENTS[case]
    x = leaf(data)
    function(x).sum().backward()
    np.testing.assert_allclose(x.grad.numpy(), expected, rtol=1e-12)


def test_variance_divides_by_one_less_unless_told():
    x = tb.tensor([1.0, 3.0])
    assert x.var().item() == 2
    assert x.var(False) == x.var(unbiased=False) == x.var(0, False) == x.var(correction=0) == 1
    assert math.isnan(x[:1].std())


def test_ties_keep_their_order_and_nan_is_largest():
    x = tb.tensor([1.0, NAN, 0.0, 1.0])
    assert x.argsort().tolist() == [2, 0, 3, 1]
    assert x.argsort(descending=True).tolist() == [1, 0, 3, 2]
    assert x.topk(2).indices.tolist() == [1, 0]
    assert x.median(0).indices == x.argmax() == x.argmin() == 1
    assert (tb.arange(2000.0) % 2).argsort().tolist() == [*range(0, 2000, 2), *range(1, 2000, 2)]


def test_values_and_indices_print_as_in_pytorch():
    result = pickle.loads(pickle.dumps(tb.tensor([3, 1]).sort()))
    assert repr(result) == (
        "torch.return_types.sort(\nvalues=tensor([1, 3]),\nindices=tensor([1, 0]))"
    )


def test_changing_indices_afterwards_leaves_the_gradient_alone():
    x, index = leaf([1.0, 5.0]), tb.tensor([1])
    values, indices = x.max(0)
    total = values + x.gather(0, index) + x.index_select(0, index)
    indices.zero_()
    index.zero_()
    total.backward()
    assert x.grad.tolist() == [0, 3]


@pytest.mark.parametrize(
    "first_column",
    [
        lambda x: x.split(1, 1)[0],
        lambda x: x.split([1, 2], -1)[0],
        lambda x: x.chunk(3, 1)[0],
        lambda x: x.unbind(1)[0],
        lambda x: x.narrow(1, 0, 1),
        lambda x: x.select(1, 0),
        lambda x: x.ravel()[::3],
        lambda x: x.movedim(1, 0)[0],
    ],
)
def test_a_write_to_a_view_reaches_its_source_and_the_gradient(first_column):
    x = grid().requires_grad_()
    y = x + 1
    first_column(y).mul_(10)
    y.sum().backward()
    assert y.tolist() == [[10, 2, 3], [40, 5, 6]]
    assert x.grad.tolist() == [[10, 1, 1], [10, 1, 1]]


@pytest.mark.parametrize(
    "copy",
    [
        lambda x: x.flip(()),
        lambda x: x.roll(0),
        lambda x: x.repeat(1, 1),
        lambda x: x.repeat_interleave(1, 1),
        lambda x: x.index_select(1, tb.arange(3)),
        lambda x: x[:, [2, 0]],
        lambda x: x.diag(),
        lambda x: x.cumsum(0),
        lambda x: x[0, 0].cumsum(0),
    ],
)
def test_a_copy_is_contiguous_and_shares_nothing(copy):
    x = grid()
    copy(x).view(-1).fill_(9)
    assert x.tolist() == grid().tolist()


def test_a_view_of_a_result_in_another_layout_is_a_read_only_copy():
    x = grid()
    result = x.t() * 1  # lies in memory as x does
    assert result.view(-1).tolist() == result[None].view(-1).tolist() == [0, 3, 1, 4, 2, 5]
    with pytest.raises(RuntimeError, match="read-only"):
        result.view(-1)[0] = 1
    with pytest.raises(RuntimeError, match="Use .reshape"):
        x.t().view(-1)


def test_changing_shape_in_place_keeps_memory_and_history():
    x = leaf([[1.0, 2.0], [3.0, 4.0]])
    y = x * 1
    row = y[1]
    assert row.unsqueeze_(1) is row
    row *= tb.tensor([[10.0], [100.0]])
    assert row.squeeze_().tolist() == [30, 400]
    y.sum().backward()
    assert x.grad.tolist() == [[1, 1], [10, 100]]
    assert grid().unsqueeze_(0).shape == (1, 2, 3)


def test_an_older_view_still_writes_to_a_tensor_whose_shape_has_changed():
    x, buffer = leaf([1.0, 2.0]), tb.zeros(2, 2, dtype=tb.float64)
    row = buffer[0]
    buffer.t_().unsqueeze_(0)
    row += x
    (buffer * tb.tensor([[1, 10], [100, 1000]])).sum().backward()
    assert x.grad.tolist() == [1, 100]


def test_many_parts_of_a_large_tensor_add_up():
    x = tb.zeros(100, 64, requires_grad=True)
    rows = sum(i * row.sum() for i, row in enumerate(x.unbind()))
    (rows + x.chunk(2, 1)[1].sum() + x[[3, 3]].sum()).backward()
    expected = np.arange(100.0)[:, None] + (np.arange(64) >= 32)
    expected[3] += 2
    np.testing.assert_array_equal(x.grad.numpy(), expected)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda x: x.view(-2, 3), "negative length"),
        (lambda x: tb.eye(-1), "negative length"),
        (lambda x: tb.arange(math.inf), "finite numbers"),
        (lambda x: x.take(x), r"\.long\(\)"),
        (lambda x: x.take_along_dim(tb.tensor([0]), 1), "as many dimensions"),
        (lambda x: x.split([1, 1], 1), "add up to 3"),
        (lambda x: x.split(0), "positive length"),
        (lambda x: x.chunk(0), "positive number"),
        (lambda x: x.narrow(1, 2, 2), r"shape \(2, 3\)"),
        (lambda x: x.repeat(2), "repeat_interleave"),
        (lambda x: x.repeat_interleave(tb.tensor([1, 2]), 1), "or 3 of them"),
        (lambda x: x.gather(1, tb.tensor([[-1]])), "index -1, which is out of bounds"),
        (lambda x: x.gather(1, tb.tensor([0, 1])), "unsqueeze"),
        (lambda x: x.gather(1, x), r"\.long\(\)"),
        (lambda x: x.scatter(1, tb.tensor([[0, 1]]), x[:, :1]), "at least as long"),
        (lambda x: x.masked_select(x), "bools"),
        (lambda x: x.topk(4), "k=4"),
        (lambda x: x.bincount(), "vector of integers"),
        (lambda x: x.long().norm(), r"\.float\(\)"),
        (lambda x: x.det(), "square"),
        (lambda x: (x.T @ x * 0).inverse(), "singular"),
        (lambda x: x.mm(x[0]), "two matrices"),
        (lambda x: tb.cat([x.sum(), x.sum()]), "use stack"),
        (lambda x: tb.stack([x, x[0]]), "equal shapes"),
        (lambda x: tb.einsum("ij,jk", x, x), "j has both length 3 and length 2"),
        (lambda x: tb.einsum("ij->k", x), "be in an input"),
        (lambda x: x.requires_grad_().unsqueeze_(0), "leaf"),
    ],
)
def test_a_mistake_is_named(mistake, words):
    with pytest.raises(RuntimeError, match=words):
        mistake(grid())


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda x: tb.sum([1, 2]), "sum expects a tensor, not list"),
        (lambda x: tb.mean(np.ones(2)), "mean expects a tensor, not ndarray"),
        (lambda x: x.gather(0, [[0]]), "gather expects a tensor, not list"),
        (lambda x: x[:, :2].matrix_power(0.5), "must be an integer, not 0.5"),
        (lambda x: x[: 3 / 2], "write //"),
        (lambda x: tb.full((2,), [1, 2]), "one number"),
        (lambda x: x > 0 & x < 1, "brackets"),
    ],
)
def test_a_wrong_type_is_named(mistake, words):
    with pytest.raises(TypeError, match=words):
        mistake(grid())


def test_a_table_with_float_and_bool_columns_is_a_tensor():
    assert tb.tensor(np.array([[1.5, True]], object)).tolist() == [[1.5, 1.0]]


def test_a_run_of_writes_leaves_the_gradients_that_were_asked_for_intact():
    x, seen = tb.ones(2048, requires_grad=True), []
    buffer = tb.zeros(4, 2048)
    buffer[0] = x
    buffer[1] = buffer[0] * 2
    buffer.register_hook(seen.append)
    buffer[2] = buffer[1] * 3
    buffer[[3, 3]] = tb.stack([x * 100, buffer[2] * 4])
    buffer[0] = 5
    buffer.retain_grad()
    (buffer[1].sum() + buffer[3].sum()).backward()
    assert x.grad.unique().tolist() == [26]
    assert seen[0][:, 0].tolist() == [0, 13, 0, 0]
    assert buffer.grad[:, 0].tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("length", [100, 256, 500, 1000, 3000])
def test_a_row_of_equal_terms_adds_up_with_little_rounding(length):
    for term in 0.1, 0.3, 0.7, 0.001:
        x = tb.full((40, length), term)
        np.testing.assert_allclose(x.sum(1).numpy(), x[0, 0].item() * length, rtol=5e-7)
