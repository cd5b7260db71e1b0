import gc
import threading
import weakref

import numpy as np

import tinygrad_bp as tb
from tests.faults import MUTATED, const, grad_of, leaf, refuses, right_or_error, same


def test_shared_intermediate():
    """A node used twice is back-propagated too early or too often."""
    x = leaf(1.0)
    y = x
    for _ in range(40):  # 2**40 paths: a per-path walk never ends
        y = y + y
    same(grad_of(y, x), 1099511627776)


def test_backward_twice():
    """A second backward must double the gradient or refuse."""
    x = leaf(3.0)
    y = (x * x) * 2
    y.backward(retain_graph=True)
    y.backward()
    same(x.grad, 24)
    right_or_error(lambda: grad_of(y, x), 36, "second time|retain_graph|freed")


def test_accumulate_over_batches():
    """Leaf gradients must add up over separate graphs."""
    w = leaf(1.0)
    for k in (2.0, 5.0):
        (w * k).backward()
    same(w.grad, 7)


def test_second_derivative():
    """The gradient of a gradient is silently the first one again."""
    x = leaf(2.0)
    (slope,) = tb.autograd.grad(x**3, x, create_graph=True)
    same(tb.autograd.grad(slope, x)[0], 12)


def test_long_chain():
    """A recursive graph walk dies near 1000 operations."""
    x = leaf(1.0)
    y = x
    for _ in range(5000):
        y = y + x
    same(grad_of(y, x), 5001)


def test_drop_long_chain():
    """Freeing a long unrolled computation must not recurse."""
    y = leaf(0.0)
    for _ in range(100_000):
        y = y + 1.0
    same(y, 100000)
    del y
    gc.collect()


def test_freed_without_gc():
    """An op that saves its own output forms a cycle and holds memory."""
    x = leaf([1.0, 2.0])
    gc.disable()
    try:
        for run_backward in (False, True):
            h = x.exp()
            loss = h.tanh().sum()
            if run_backward:
                loss.backward()
            watch = weakref.ref(h)
            del h, loss
            assert watch() is None, "intermediate outlives its last reference"
    finally:
        gc.enable()


def test_inplace_after_forward():
    """A saved value is overwritten before backward."""
    x = leaf([2.0, 3.0])
    h = x * 1
    y = h * h

    def act():
        nonlocal h
        h += 10
        return grad_of(y, x)

    right_or_error(act, [4, 6], MUTATED)


def test_inplace_through_view():
    """A saved value is overwritten through a slice of it."""
    x, c = leaf([1.0, 1.0]), const([2.0, 3.0])
    view = c[:1]
    y = x * c

    def act():
        view[0] = 50.0
        return grad_of(y, x)

    right_or_error(act, [2, 3], MUTATED)


def test_assign_into_buffer():
    """Filling a zeros array piece by piece is refused or loses the gradient."""
    x = leaf([2.0, 3.0])
    buf = tb.zeros(4, dtype=tb.float64)
    buf[1:3] = x * x
    same(grad_of(buf * const([1.0, 10.0, 100.0, 1000.0]), x), [40, 600])


def test_grads_not_shared():
    """add hands one array to both leaves, so editing one .grad edits both."""
    a, b, seed = leaf([1.0, 2.0]), leaf([3.0, 4.0]), const([1.0, 1.0])
    (a + b).backward(seed)
    a.grad *= 5
    same(b.grad, [1, 1])
    same(seed, [1, 1])


def test_numpy_scalar_on_left():
    """A NumPy scalar on the left swallows the tensor."""
    x = tb.tensor([1.0, 2.0], dtype=tb.float32, requires_grad=True)
    y = np.float64(3.0) * x + (np.float32(1.0) - x)
    assert isinstance(y, tb.Tensor) and y.dtype == tb.float32, f"got {y!r}"
    same(grad_of(y, x), [2, 2])


def test_no_grad_is_per_thread():
    """no_grad in one thread must not switch off another."""
    inside, finish = threading.Event(), threading.Event()

    def evaluate():
        with tb.no_grad():
            inside.set()
            finish.wait(10)

    worker = threading.Thread(target=evaluate)
    worker.start()
    try:
        assert inside.wait(10)
        x = leaf(1.0)
        y = x * 4
    finally:
        finish.set()
        worker.join()
    same(grad_of(y, x), 4)


def test_no_grad_nested():
    """Leaving an inner no_grad, or raising in one, restores the wrong mode."""
    x = leaf(1.0)

    @tb.no_grad()
    def dig(n):
        return dig(n - 1) if n else 1 / 0

    with tb.no_grad():
        refuses(lambda: dig(2), "zero")
        assert not (x * 2).requires_grad
    assert (x * 2).requires_grad


def test_numpy_buffer_reused():
    """A NumPy batch buffer is refilled before backward."""
    batch, w = np.array([2.0, 3.0]), leaf([1.0, 1.0])
    y = w * tb.from_numpy(batch)

    def act():
        batch[:] = 50.0
        return grad_of(y, w)

    right_or_error(act, [2, 3], MUTATED)


def test_exported_array_edited():
    """The array from .numpy() is edited before backward."""
    x = leaf([0.0])
    y = x.exp()
    shown = y.detach().numpy()

    def act():
        shown[:] = 50.0
        return grad_of(y, x)

    right_or_error(act, [1], MUTATED)


def test_data_edited():
    """Writes through .data escape the in-place check."""
    x = leaf([3.0])
    y = x * x

    def act():
        x.data[0] = 50.0
        return grad_of(y, x)

    right_or_error(act, [6], MUTATED)


def test_tensor_of_tensors():
    """tensor([a, b]) cuts the graph."""
    a = leaf(2.0)
    right_or_error(lambda: grad_of(tb.tensor([a, a]).sum() + a, a), 3, "stack|detach")


def test_ndarray_on_left():
    """ndarray * tensor should track, or say how to convert."""
    x = leaf([1.0, 2.0])
    right_or_error(lambda: grad_of(np.array([3.0, 4.0]) * x, x), [3, 4], r"from_numpy|tensor\(")
