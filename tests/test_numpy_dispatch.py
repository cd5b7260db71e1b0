"""Tensors in NumPy's functions, and as data in the libraries that stand on NumPy."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import tinygrad_bp as tb
from tinygrad_bp.value.numpy_functions import UFUNCS

NUMBERS = np.array([[0.5, 0.3, 0.9], [0.2, 0.7, 0.4]])

CALLS = [
    lambda x: NUMBERS * x - NUMBERS / x,
    lambda x: NUMBERS.T @ x,
    lambda x: np.sum(x, axis=-1, keepdims=True),
    lambda x: np.mean(x) + np.max(x, 0) + np.min(x),
    lambda x: np.add.reduce(x),
    lambda x: np.where(x > 0.45, x, 0.0),
    lambda x: np.clip(x, 0.25, 0.6),
    lambda x: np.dot(x, NUMBERS[0]) + np.vdot(x, x),
    lambda x: np.outer(x[0], x[1]),
    lambda x: np.squeeze(np.expand_dims(np.reshape(x, (3, 2)), 0)),
    lambda x: np.transpose(x) + np.swapaxes(x, 0, 1),
    lambda x: np.broadcast_to(np.ravel(x), (2, 6)),
    lambda x: np.concatenate([x, NUMBERS], axis=1),
    lambda x: np.stack([np.copy(x), x], axis=-1),
    *(lambda x, f=f: f(*[x, x[0] + 0.01][: f.nin]) for f in UFUNCS),
]


@pytest.mark.parametrize("call", CALLS)
def test_a_recorded_call_has_numpys_value_and_its_slope(call):
    x = tb.Value(NUMBERS)
    result = call(x)
    np.testing.assert_allclose(result.detach(), call(NUMBERS))
    result.sum().backward()
    step = 1e-6 * NUMBERS[::-1]
    change = (call(NUMBERS + step) - call(NUMBERS - step)).sum() / 2
    assert np.vdot(x.grad, step) == pytest.approx(change, rel=1e-6, abs=1e-14)


@pytest.mark.parametrize(
    "call", [np.fft.fft, np.cbrt, np.asarray, lambda x: NUMBERS.copy().__iadd__(x)]
)
def test_what_cannot_be_recorded_is_refused(call):
    with pytest.raises((TypeError, RuntimeError), match="cut"):
        call(tb.Value(NUMBERS))


def test_a_list_of_tracked_tensors_is_not_data():
    with pytest.raises(RuntimeError, match="stack"):
        tb.tensor([tb.Value(NUMBERS)] * 2)
    with pytest.raises(TypeError, match="stack"):
        tb.tensor([tb.Value(1.0)])


def test_untracked_tensors_are_plain_data():
    x = tb.tensor(NUMBERS)
    assert np.median(x) == np.median(NUMBERS)
    assert np.var(x) == np.var(NUMBERS)
    assert pd.DataFrame(x).to_numpy().tolist() == NUMBERS.tolist()
    assert LinearRegression().fit(x.T, x[0] * 2).coef_ == pytest.approx([2, 0])


def test_questions_about_a_tracked_tensor_are_answered():
    x = tb.Value(NUMBERS)
    assert (np.shape(x), np.argmax(x), bool(np.isnan(x).any())) == ((2, 3), 2, False)


def test_lists_are_read_as_numpy_reads_them():
    x = tb.Value([1.0, 2.0])
    assert np.multiply(x, [0.1, 0.1]).tolist() == [0.1, 0.2]
    assert np.where([True, False], x, [0.1, 0.1]).tolist() == [1.0, 0.1]
    assert np.outer(x, [0.1]).tolist() == [[0.1], [0.2]]


def test_calls_that_cannot_be_recorded_say_why():
    x = tb.Value([1.0, 2.0])
    with pytest.raises(TypeError, match="np.reshape with these arguments.*order"):
        np.reshape(x, 2, order="F")
    with pytest.raises(TypeError, match="stack"):
        np.array([tb.Value(1.0), tb.Value(2.0)]) * x
