import gc
import math
import pickle

import numpy as np

from tests.faults import MUTATED, right_or_error, same
from tinygrad_bp import Value


def test_shared_intermediate():
    """A reused node is counted wrongly."""
    x = Value(3.0)
    h = x * x
    (h * h + h).backward()
    same(x.grad, 114)


def test_backward_twice():
    """Two passes must give twice the slope or refuse."""
    x = Value(3.0)
    y = x * x * 2 + 1
    y.backward()

    def act():
        y.backward()
        return x.grad

    right_or_error(act, 24, "second time|retain_graph|freed|twice")


def test_long_sum():
    """sum() over a data set is a long chain."""
    w = Value(1.0)
    sum(w * 2 for _ in range(5000)).backward()
    same(w.grad, 10000)


def test_drop_long_chain():
    """Freeing a long chain must not recurse."""
    y = Value(0.0)
    for _ in range(100_000):
        y = y + 1.0
    same(y.data, 100000)
    del y
    gc.collect()


def test_pow_zero():
    """A polynomial's constant term at 0."""
    x = Value(0.0)
    sum(c * x**k for k, c in enumerate([5, 7, 9])).backward()
    same(x.grad, 7)


def test_value_exponent():
    """Value ** Value and 2 ** Value."""
    a, b = Value(3.0), Value(2.0)
    (a**b + 2**b).backward()
    same([a.grad, b.grad], [6, 12.660099320252768])


def test_root_of_negative():
    """Python's ** goes complex; want NaN or an error."""
    try:
        got = (Value(-4.0) ** 0.5).data
    except (ValueError, ArithmeticError):
        return
    assert not isinstance(got, complex) and math.isnan(got), f"got {got}"


def test_tanh_sigmoid_extremes():
    """Versions written with exp overflow."""
    for at, want in ((1000.0, 2), (-1000.0, -1)):
        x = Value(at)
        y = x.tanh() + x.sigmoid()
        y.backward()
        same([y.data, x.grad], [want, 0])


def test_numpy_operands():
    """NumPy numbers on either side or as exponent."""
    x = Value(3.0)
    y = np.float64(2.0) * x + x ** np.int64(2)
    assert isinstance(y, Value)
    y.backward()
    same(x.grad, 8)


def test_comparisons():
    """max() over Values, as a stable softmax needs."""
    a, b = Value(1.0), Value(2.0)
    (max(a, b) * 3).backward()
    same(b.grad, 3)


def test_data_changed():
    """.data is updated between forward and backward."""
    x = Value(3.0)
    y = x * x

    def act():
        x.data = 50.0
        y.backward()
        return x.grad

    right_or_error(act, 6, MUTATED)


def test_pickle():
    """Closures on every node block pickling."""
    same(pickle.loads(pickle.dumps(Value(1.5))).data, 1.5)


def test_no_cycles():
    """Each node's closure points back at the node."""
    x = Value(1.0)
    gc.collect()
    gc.disable()
    try:
        for _ in range(100):
            (x * x + 1).backward()
        found = gc.collect()
    finally:
        gc.enable()
    assert found == 0, f"{found} objects left for the cycle collector"
