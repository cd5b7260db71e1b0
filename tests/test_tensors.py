"""Making tensors, their dtypes and indices, and the errors for shapes that do not fit."""

import copy
import pickle

import numpy as np
import pytest

import tinygrad_bp as tb
import tinygrad_bp.nn.functional as F


@pytest.mark.parametrize(
    ("make", "dtype"),
    [
        (lambda: tb.tensor([1.0, 2]), tb.float32),
        (lambda: tb.tensor([[1, np.float64(2)]]), tb.float64),
        (lambda: tb.tensor([tb.tensor(1.0), 2.0]), tb.float32),
        (lambda: tb.tensor(np.ones(2)), tb.float64),
        (lambda: tb.Tensor([2, 3]), tb.float32),
        (lambda: tb.arange(3) / 2, tb.float32),
        (lambda: tb.arange(3).sin(), tb.float32),
        (lambda: tb.arange(3) * tb.ones(3), tb.float32),
        (lambda: np.float64(2) * tb.ones(3) + tb.tensor(1.0, dtype=tb.float64), tb.float32),
        (lambda: tb.ones(3) + tb.ones(3).double(), tb.float64),
        (lambda: (tb.ones(3) > 0).sum(), tb.int64),
        (lambda: tb.where(tb.ones(3) > 0, 1.0, 0), tb.float32),
        (lambda: np.ones((2, 3)) @ tb.ones(3), tb.float32),
    ],
)
def test_dtypes(make, dtype):
    assert make().dtype is dtype


def test_integers_in_an_index_apply_before_arrays():
    x = tb.arange(24).reshape(2, 3, 4)
    assert x[1, :, [0, 2]].tolist() == [[12, 14], [16, 18], [20, 22]]
    assert x[x > 21].tolist() == [22, 23]


def test_edges_have_the_right_gradients():
    def slope(function, at):
        x = tb.Value(at)
        function(x).sum().backward()
        return x.grad.tolist()

    assert slope(lambda x: x.max(), [4.0, 1.0, 4.0]) == [0.5, 0, 0.5]
    assert slope(lambda x: x**0 + x**1 + x**2, [0.0]) == [1]
    assert slope(lambda x: x ** tb.tensor([0.0, 3.0]), [0.0, -2.0]) == [0, 12]
    assert slope(lambda x: x.sigmoid(), [-1000.0, 0.0, 1000.0]) == [0, 0.25, 0]
    assert slope(lambda x: F.cross_entropy(x, tb.tensor([1])), [[1e3, -1e3]]) == [[1, -1]]


def test_copies_keep_the_gradient_and_share_nothing():
    w = tb.Value([1.0], label="w")
    (w * 4).backward()
    for twin in (copy.deepcopy(w), pickle.loads(pickle.dumps(w))):
        (twin * 1).backward()
        twin.data += 1
        assert (twin.item(), twin.grad.item(), twin.label) == (2, 5, "w")
    assert (w.item(), w.grad.item()) == (1, 4)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: tb.ones(2, 3) + tb.ones(2), r"add got \(2, 3\) and \(2,\).*broadcast"),
        (lambda: tb.ones(2, 3) @ tb.ones(2, 3), r"matmul got \(2, 3\) and \(2, 3\)"),
        (lambda: tb.ones(2) @ tb.ones(2).double(), r"float32 and float64.*\.float\(\)"),
        (lambda: tb.ones(2, 3).T.view(6), "reshape"),
        (lambda: tb.ones(2).sum(1), "dimension 1 is out of range"),
        (lambda: tb.ones(2)[tb.ones(1)], r"\.long\(\)"),
        (lambda: tb.ones(2) * [1, 2], r"tensor\(\.\.\.\)"),
        (lambda: tb.tensor([1, 2], requires_grad=True), "floating-point"),
        (lambda: tb.tensor([[1], [2, 3]]), "equal length"),
        (lambda: tb.eye(-1), "negative length"),
        (lambda: tb.arange("3"), "arange takes numbers"),
        (lambda: tb.full((2,), np.nan, dtype=tb.int64), "int64 cannot hold nan"),
        (lambda: tb.full((2,), 300, dtype=tb.uint8), "uint8 cannot hold 300"),
        (lambda: tb.multinomial([0.5, 0.5], 1), "multinomial expects a tensor, not list"),
        (lambda: tb.flatten(np.ones(2)), "flatten expects a tensor, not ndarray"),
        (lambda: tb.ones(2).round(decimals=0.5), "decimals must be an integer"),
        (lambda: tb.ones(2, device="cuda"), "CPU only"),
        (lambda: F.mse_loss(tb.ones(3, 1), tb.ones(3)), r"\(3, 1\).*\(3,\).*reshape\(-1, 1\)"),
        (lambda: F.l1_loss(tb.ones(3), tb.ones(3, 1)), r"\(3,\).*\(3, 1\)"),
        (lambda: F.cross_entropy(tb.ones(1, 3), tb.tensor([-1])), "label -1.*0 to 2"),
        (lambda: F.cross_entropy(tb.ones(1, 3), tb.tensor([3])), "label 3.*0 to 2"),
        (lambda: F.cross_entropy(tb.ones(2, 3), tb.ones(2)), r"target\.long\(\)"),
    ],
)
def test_mistakes_are_named(mistake, words):
    with pytest.raises((RuntimeError, TypeError, ValueError, IndexError), match=words):
        mistake()


def test_making_a_tensor_of_a_tracked_one_cuts_no_graph():
    x = tb.tensor(2.0, requires_grad=True)
    (tb.Tensor(x) * 3).backward()
    assert x.grad.item() == 3
    with pytest.raises(TypeError, match="cut its fill value"):
        tb.full((2,), x)


def test_a_shallow_copy_has_its_own_gradient():
    x = tb.ones(1, requires_grad=True)
    x.sum().backward()
    copy.copy(x).sum().backward()
    assert x.grad.item() == 1
