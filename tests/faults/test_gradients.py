import math
import warnings
from functools import partial

import numpy as np

import tinygrad_bp as tb
from tests.faults import const, grad_of, leaf, refuses, right_or_error, same


def test_repeated_indices():
    """An element picked twice gets only one share."""
    x = leaf([1.0, 2.0, 3.0])
    same(grad_of(x[[2, 0, 2, 2]] * const([1.0, 10.0, 100.0, 1000.0]), x), [10, 0, 1101])


def test_broadcast_both_sides():
    """Gradients must be summed over added and stretched axes."""
    col, row = leaf([[1.0], [2.0]]), leaf([10.0, 20.0, 30.0])
    (col * row).sum().backward()
    same(col.grad, [[60], [60]])
    same(row.grad, [3, 3, 3])
    v = leaf([1.0, 2.0])
    same(grad_of(v.expand(3, 2), v), [3, 3])


def test_permute_negative_axes():
    """argsort of negative axes is not the inverse permutation."""
    x = leaf(np.zeros((2, 2, 2)))
    w = const(np.arange(8.0).reshape(2, 2, 2))
    same(grad_of(x.permute(0, -1, 1) * w, x), [[[0, 2], [1, 3]], [[4, 6], [5, 7]]])


def test_matmul_vector_and_batch():
    """1-D and broadcast operands each need their own matmul rule."""
    m, v = leaf([[[1.0, 2.0]], [[3.0, 4.0]]]), leaf([5.0, 7.0])
    (m @ v).sum().backward()
    same(v.grad, [4, 6])
    same(m.grad, [[[5, 7]], [[5, 7]]])


def test_max_ties():
    """Tied maxima must share one unit of gradient."""
    x = leaf([4.0, 1.0, 4.0])
    same(grad_of(x.max(), x), [0.5, 0, 0.5])


def test_clamp_nonunit_upstream():
    """A rule that squares the incoming gradient passes every sum()-only test."""
    x = leaf([-2.0, 0.5, 2.0])
    same(grad_of(x.clamp(-1, 1) * -3, x), [0, -3, 0])


def test_pow_zero_base():
    """x**0 at 0 gives 0*inf, also inside higher derivatives."""
    x = leaf([0.0])
    same(grad_of(x**0 + x**1 + x**2, x), [1])


def test_pow_negative_base():
    """log(base) is computed although the exponent needs no gradient."""
    x = leaf([-2.0])
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        same(grad_of(x ** const([3.0]), x), [12])


def test_norm_at_zero():
    """The norm of a zero vector has a NaN gradient."""
    x = leaf([0.0, 0.0])
    same(grad_of(x.norm() ** 2, x), [0, 0])


def test_prod_with_zeros():
    """Dividing the product by each factor fails on zeros."""
    x = leaf([[2.0, 0.0, 5.0], [0.0, 3.0, 0.0]])
    same(grad_of(x.prod(dim=1), x), [[0, 10, 0], [0, 0, 0]])


def test_sigmoid_extremes():
    """sigmoid overflows and its gradient turns NaN."""
    x = leaf([-1000.0, 0.0, 1000.0])
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        y = x.sigmoid()
        same(y, [0, 0.5, 1])
        same(grad_of(y, x), [0, 0.25, 0])


def test_cross_entropy_huge_logits():
    """log(softmax) of far-apart logits is infinite."""
    x = leaf([[1000.0, -1000.0]])
    same(x.softmax(1), [[1, 0]])
    same(x.log_softmax(1), [[0, -2000]])
    loss = tb.nn.functional.cross_entropy(x, tb.tensor([1]))
    same(loss, 2000)
    same(grad_of(loss, x), [[1, -1]])


def test_bce_extremes():
    """BCE returns inf for confident inputs."""
    F = tb.nn.functional
    x = leaf([-800.0, 800.0, -800.0])
    loss = F.binary_cross_entropy_with_logits(x, const([0.0, 0.0, 1.0]), reduction="none")
    same(loss, [0, 800, 800])
    same(grad_of(loss, x), [0, 1, -1])
    same(F.binary_cross_entropy(const([0.0, 1.0]), const([0.0, 1.0])), 0)


def test_float32_stays_float32():
    """Integer counts and constants promote float32 to float64."""
    x = tb.tensor([[1.0, 2.0], [4.0, 4.0]], dtype=tb.float32, requires_grad=True)
    y = (x * tb.tensor([1, 2]) / 123456).mean() + x.max()
    y.backward()
    assert y.dtype == tb.float32 and x.grad.dtype == tb.float32, f"got {y.dtype}, {x.grad.dtype}"


def test_integer_leaf():
    """An integer leaf truncates its gradient."""

    def act():
        x = tb.tensor([1, 2], requires_grad=True)
        return grad_of(x * 0.5, x)

    right_or_error(act, [0.5, 0.5], "float")


def test_negative_class_label():
    """Label -1 wraps round to the last class under NumPy indexing."""
    x, t = leaf([[1.0, 2.0, 3.0]]), tb.tensor([-1])
    refuses(lambda: tb.nn.functional.cross_entropy(x, t), "bound|range|class")


def test_assign_repeated_indices():
    """An overwritten value still receives gradient."""
    x, buf = leaf([5.0, 7.0]), tb.zeros(2, dtype=tb.float64)

    def act():
        buf[[0, 0]] = x
        return grad_of(buf, x)

    right_or_error(act, [0, 1], "duplicate|repeat")


def test_where_unused_branch():
    """NaN leaks from the branch that where did not choose."""
    x = leaf([-4.0, 0.0, 4.0])
    right_or_error(lambda: grad_of(tb.where(x > 0, x.sqrt(), x), x), [1, 1, 0.25], "nan")


def test_fully_masked_row():
    """An all -inf row that the loss never reads gives NaN gradients."""
    x = leaf([[0.0, 0.0], [0.0, 0.0]])
    scores = x + const([[0.0, 0.0], [-math.inf, -math.inf]])
    right_or_error(
        lambda: grad_of(scores.softmax(1)[0, 0], x), [[0.25, -0.25], [0, 0]], r"\bnan\b|mask|-inf"
    )


def test_mse_column_against_row():
    """(N,1) against (N,) compares every pair (torch only warns)."""
    pred, target = leaf([[1.0], [2.0], [3.0]]), const([1.0, 2.0, 3.0])
    for loss in (tb.nn.functional.mse_loss, tb.nn.functional.l1_loss):
        right_or_error(partial(loss, pred, target), 0, "shape|size")


def test_bce_infinite_logit():
    """A perfect infinite logit gives NaN."""
    bce = tb.nn.functional.binary_cross_entropy_with_logits
    x, t = const([math.inf, -math.inf]), const([1.0, 0.0])
    right_or_error(lambda: bce(x, t), 0, r"\binf\b|finite")
