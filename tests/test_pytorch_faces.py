"""assert_close, anomaly mode, grad_fn, the losses' errors, and micrograd's private names."""

import math

import pytest

import tinygrad_bp as tb
import tinygrad_bp.nn.functional as F
from tinygrad_bp.testing import assert_close


def test_assert_close_passes_what_is_close_for_the_dtype():
    x = tb.tensor([1.0, 2.0], requires_grad=True)
    assert_close({"a": [x, 1.0]}, {"a": [x + 1e-6, 1.0]})
    with pytest.raises(AssertionError, match=r"at \['a'\]\[0\]: 2 of 2"):
        assert_close({"a": [x.double()]}, {"a": [x.double() + 1e-6]})


@pytest.mark.parametrize(
    ("other", "words"),
    [(tb.ones(3), "shapes"), (tb.ones(2).double(), "dtypes"), (tb.ones(2) * math.nan, "not close")],
)
def test_assert_close_says_what_differs(other, words):
    with pytest.raises(AssertionError, match=words):
        assert_close(tb.ones(2), other)


def test_anomaly_mode_names_the_op_although_the_loss_is_nan():
    x = tb.Value([-1.0])
    with tb.autograd.detect_anomaly(), pytest.raises(RuntimeError, match="`sqrt`"):
        x.sqrt().backward()
    x.sqrt().backward()
    assert math.isnan(x.grad.item())


def test_a_walk_over_grad_fn_meets_a_shared_step_once():
    x = tb.Value([1.0]).exp()
    (left, _), (right, _) = (x * x).grad_fn.next_functions
    assert left is right
    assert type(left).__name__ == "ExpBackward0"


def test_a_micrograd_program_can_walk_and_step_the_graph():
    a, b = tb.Value(2.0), tb.Value(-3.0)
    c = a * b
    d = c**2
    assert (a._op, c._op, d._op, d.relu()._op) == ("", "*", "**2", "ReLU")
    assert (a._prev, c._prev, d._prev) == (set(), {a, b}, {c})
    d.grad = 1.0
    for value in (d, c, a):
        value._backward()
    assert (c.grad, a.grad, b.grad) == (-12, 36, -24)


def test_certain_right_answers_cost_nothing_and_have_no_slope():
    x = tb.Value([math.inf, -math.inf])
    loss = F.binary_cross_entropy_with_logits(x, [1, 0], pos_weight=tb.tensor(3.0))
    loss.backward()
    assert (loss.item(), x.grad.tolist()) == (0, [0, 0])
    assert F.kl_div(tb.tensor([0, -math.inf]), tb.tensor([1.0, 0]), reduction="sum") == 0


@pytest.mark.parametrize(
    "loss",
    [
        F.huber_loss,
        F.smooth_l1_loss,
        F.binary_cross_entropy,
        F.binary_cross_entropy_with_logits,
        F.kl_div,
    ],
)
def test_no_loss_compares_a_column_with_a_row(loss):
    with pytest.raises(RuntimeError, match=r"\(3, 1\).*\(3,\)"):
        loss(tb.ones(3, 1), tb.ones(3))


def test_logits_given_to_bce_are_refused_with_the_fix():
    with pytest.raises(RuntimeError, match="-2 to 3.*BCEWithLogitsLoss"):
        tb.nn.BCELoss()(tb.tensor([-2.0, 3.0]), tb.ones(2))
