"""Mistakes that the planted networks do not have, each made once and named."""

import numpy as np
import pytest

import tinygrad_bp as tb
from tests.op_samples import SAMPLES
from tinygrad_bp.drawing.families import PRODUCTS, REARRANGING

RANDOM = np.random.default_rng(0)
X, G = RANDOM.normal(size=(2, 4, 3))
MASK = (RANDOM.random((4, 3)) < 0.5) / 0.5
V, ORDER = X.ravel(), np.argsort(X.ravel())
U = G.ravel()
MASKLESS = G * np.cos(np.tanh(X) * MASK) * (1 - np.tanh(X) ** 2)

# words of the sentence: (the loss, its input, the wrong gradient)
MISTAKES = {
    "the mask that": (lambda x: np.sum(np.sin(np.tanh(x) * MASK) * G), X, MASKLESS),
    "goes to every entry": (lambda x: x.max(axis=1) @ G[:, 0], X, G[:, :1] * np.ones((4, 3))),
    "first branch": (lambda x: np.where(abs(x) < 1, x**2 / 2, abs(x) - 0.5).sum(), X, X),
    "second branch": (lambda x: np.where(abs(x) < 1, x**2 / 2, abs(x) - 0.5).sum(), X, np.sign(X)),
    "log-softmax": (lambda x: (x.log_softmax(1) * G).sum(), X, G),
    "left in the order": (lambda v: np.sort(v) @ U, V, U),
    "reordered a second time": (lambda v: v[np.argsort(v)] @ U, V, U[ORDER]),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_the_mistake_is_named(words):
    f, x, wrong = MISTAKES[words]
    assert words in str(tb.check(f, (x,), (wrong,)).mistake)


def test_the_ops_that_are_known_by_name_exist():
    assert {op.name for op in SAMPLES} >= PRODUCTS | REARRANGING
