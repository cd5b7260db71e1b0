"""Scalars: micrograd's habits, IEEE arithmetic, and graphs that mix them with Tensors."""

import copy
import math
import pickle

import numpy as np
import pytest

import tinygrad_bp as tb
from tinygrad_bp import Value


def test_value_comes_in_two_kinds():
    scalar, tensor = Value(2, label="a"), Value([[1, 2]], label="b")
    assert isinstance(scalar, Value) and isinstance(tensor, Value)
    assert (type(scalar.data), scalar.grad, scalar.label) == (float, 0, "a")
    assert (tensor.dtype, tensor.requires_grad, tensor.label) == (tb.float64, True, "b")
    assert Value(np.ones(2, np.float32)).dtype is tb.float32


def test_every_operator_and_its_reflection():
    a, b = Value(3.0), Value(2.0)
    y = (1 + a) * (5 - b) + 2 * a / b - 6 / a + a**b + 2**b - abs(-a)
    y.backward()
    assert y.data == 23
    assert a.grad == pytest.approx(3 + 1 + 2 / 3 + 6 - 1)
    assert b.grad == pytest.approx(-4 - 1.5 + 9 * math.log(3) + 4 * math.log(2))


def test_a_second_pass_adds_to_leaves_and_starts_the_rest_afresh():
    x = Value(3.0)
    h = x * x
    y = h * h + h
    y.backward()
    y.backward()
    assert (y.grad, h.grad, x.grad) == (1, 19, 228)


def test_backward_uses_the_numbers_of_the_forward_pass():
    x = Value(3.0)
    y = x * x + x**2
    x.data = 50.0
    y.backward()
    assert x.grad == 12


def test_edges_follow_ieee_arithmetic():
    assert (1 / Value(0.0)).data == Value(1000.0).exp().data == math.inf
    assert Value(0.0).log().data == -math.inf
    assert math.isnan((Value(-4.0) ** 0.5).data)
    x = Value(0.0)
    sum(c * x**k for k, c in enumerate([5, 7, 9])).backward()
    assert x.grad == 7


def test_a_nan_gradient_names_its_op_and_changes_no_leaf():
    x, w = Value(0.0), Value(1.0)
    w.grad = 5.0
    with pytest.raises(RuntimeError, match="NaN, which began in `mul`"):
        ((x * x).sqrt() + w).backward()
    assert (x.grad, w.grad) == (0, 5)


def test_comparisons_give_bools_and_sets_go_by_identity():
    a, b = Value(1.0), Value(2.0)
    assert (a < b, a >= 2, a == 1, a != None) == (True, False, True, True)  # noqa: E711
    assert max(a, b) is b
    assert len({a, Value(1.0)}) == 2


def test_math_functions_are_refused_but_formats_work():
    with pytest.raises(TypeError, match=r"\.exp\(\).*\.item\(\)"):
        math.exp(Value(1.0))
    assert f"{Value(0.12345):.2f}" == "0.12"


def test_numpy_numbers_functions_and_object_arrays():
    x = Value(3.0)
    row = np.array([x, Value(1.0)])
    y = np.float64(2) * x + x ** np.int64(2) + np.log(x) + (row * x).sum()
    assert type(y) is tb.Scalar
    y.backward()
    assert x.grad == pytest.approx(2 + 6 + 1 / 3 + 7)


def test_the_kinds_mix_in_one_graph():
    s, t = Value(2.0), tb.tensor([1.0, 2.0], requires_grad=True)
    h = s * s
    y = (h * t).sum() + tb.stack([s, h]).sum()
    y.backward()
    assert (h * t).dtype is tb.float32
    assert (h.grad, s.grad, t.grad.tolist()) == (4, 17, [4, 4])


def test_a_frozen_scalar_gets_no_gradient():
    a, b = Value(2.0).requires_grad_(False), Value(3.0)
    (a * b).backward()
    assert (a.grad, b.grad) == (0, 2)
    with pytest.raises(RuntimeError, match="does not require grad"):
        a.backward()


@pytest.mark.parametrize(
    "line", ["c * 2", "2 + c", "c * c", "c - 1", "c.exp()", "np.float32(2) * c"]
)
def test_what_comes_of_detached_scalars_alone_needs_no_gradient(line):
    x = Value(3.0)
    result = eval(line, {"c": x.detach(), "np": np})
    assert not result.requires_grad
    assert float(result) == eval(line, {"c": x, "np": np}).data
    with pytest.raises(RuntimeError, match="does not require grad"):
        result.backward()
    (result * x).backward()
    assert x.grad == result.data


def test_copies_are_leaves_of_their_own():
    x = Value(1.5, label="x")
    x.grad = 2.0
    for twin in (copy.deepcopy(x), pickle.loads(pickle.dumps(x))):
        (twin * 3).backward()
        assert (twin.data, twin.grad, twin.label, x.grad) == (1.5, 5, "x", 2)


def test_a_number_stacked_with_scalars_keeps_its_precision():
    assert tb.stack([Value(2.0), 0.1]).tolist() == [2.0, 0.1]


def test_numpys_mean_of_a_list_keeps_the_graph():
    a, b = Value(1.0), Value(3.0)
    np.mean([a, b]).backward()
    assert a.grad == 0.5
