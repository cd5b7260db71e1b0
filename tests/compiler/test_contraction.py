"""The kernel of products and convolutions, against NumPy, for several kinds of CPU."""

import ctypes
import math

import numpy as np
import pytest

from tinygrad_bp.compiler.native.contraction import Axis, Contraction, cost
from tinygrad_bp.compiler.native.jit import addresses
from tinygrad_bp.compiler.native.target import host

KERNEL = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)
GUARD = 64
TARGETS = [
    host()._replace(vector_bytes=32, registers=16, threads=2),
    host()._replace(vector_bytes=64, registers=32, threads=4),
    host()._replace(vector_bytes=16, registers=32, threads=3),
    host()._replace(vector_bytes=16, registers=16, threads=1),
]
if "sse2" in host().features:
    TARGETS[-1] = TARGETS[-1]._replace(cpu="x86-64", features="")


def product(rows, terms, columns, transposed=""):
    """The axes of a matrix product, with the named operands stored column by column."""
    a = (1, rows) if "a" in transposed else (terms, 1)
    b = (1, terms) if "b" in transposed else (columns, 1)
    out = (1, rows) if "o" in transposed else (columns, 1)
    return Axis(rows, a[0], 0, out[0]), Axis(terms, a[1], b[0], 0), Axis(columns, 0, b[1], out[1])


def convolution(channels, filters, size, window, batch, stride=1, groups=1):
    """The axes of weights times images, with the batch last."""
    side = (size - window) // stride + 1
    image, result, weights = size * size * batch, side * side * batch, window * window
    return (
        Axis(groups, filters * channels * weights, channels * image, filters * result),
        Axis(filters, channels * weights, 0, result),
        Axis(channels, weights, image, 0),
        Axis(window, window, size * batch, 0),
        Axis(window, 1, batch, 0),
        Axis(side, 0, stride * size * batch, side * batch),
        Axis(side, 0, stride * batch, batch),
        Axis(batch, 0, 1, 1),
    )


def gradient_of_a(axes):
    return tuple(Axis(length, out, b, a) for length, a, b, out in axes)


def gradient_of_b(axes):
    return tuple(Axis(length, a, out, b) for length, a, b, out in axes)


def random_axes(rng, overlapping):
    """Axes that each operand lays out in an order of its own, with gaps, reversals and windows."""
    count = rng.integers(0, 6)
    lengths = rng.choice([1, 2, 3, 4, 5, 7, 8, 9, 16, 19, 33, 70, 341, 1301], count).tolist()
    while math.prod(lengths) > 150_000:
        lengths[rng.integers(count)] = int(rng.integers(2, 8))
    strides = np.zeros((count, 3), int)
    for operand in range(3):
        stride = 1
        for axis in rng.permutation(count):
            if rng.random() < 0.3:
                continue
            stride *= 1 + (rng.random() < 0.1)
            strides[axis, operand] = -stride if operand < 2 and rng.random() < 0.1 else stride
            is_window = (operand < 2 or overlapping) and rng.random() < 0.2
            stride *= 1 if is_window else lengths[axis]
    return tuple(Axis(length, *row) for length, row in zip(lengths, strides.tolist(), strict=True))


def positions(axes, operand):
    """Where each index lies in an operand's guarded buffer."""
    steps = np.ix_(*(np.arange(axis.length) * axis.strides[operand] for axis in axes))
    offsets = np.ravel(sum(steps, start=0))
    return offsets - offsets.min() + GUARD


def run_part(kernel, target, starts, part):
    size = kernel.scratch_bytes(target)
    scratch = np.full(size + 3 * GUARD, 255, np.uint8)
    skip = GUARD + -scratch.ctypes.data % 64
    bases = np.array([*starts, scratch.ctypes.data + skip], np.int64)
    operands = np.array([[slot, 0] for slot in range(4)], np.int64)
    function = KERNEL(addresses([kernel], target)[kernel])
    assert function(bases.ctypes.data, operands.ctypes.data, part) == 0
    share = size // kernel.parts(target)
    scratch[skip + part * share :][:share] = 255
    assert (scratch == 255).all(), "a part wrote outside its own scratch"


def check(axes, dtype, accumulate, target):
    """Small whole numbers make every sum exact, and NaN lies wherever nothing should be read."""
    rng = np.random.default_rng(0)
    places = [positions(axes, operand) for operand in range(3)]
    a, b, out = buffers = [np.full(place.max() + 1 + GUARD, np.nan, dtype) for place in places]
    for buffer, place in zip(buffers, places, strict=True):
        buffer[place] = rng.integers(-3, 4, place.size)
    is_result = ~np.isnan(out)
    expected = np.bincount(places[2], a[places[0]] * b[places[1]], out.size)
    expected += np.where(is_result, out * accumulate, 0.5)
    out[~is_result] = 0.5
    if not accumulate:
        out[is_result] = np.nan

    kernel = Contraction(tuple(axes), np.dtype(dtype), accumulate)
    starts = [buffer[place[0] :].ctypes.data for buffer, place in zip(buffers, places, strict=True)]
    writers = np.zeros(out.size, int)
    for part in reversed(range(kernel.parts(target))):
        before = out.copy()
        run_part(kernel, target, starts, part)
        writers += (before != out) & ~np.isnan(out)
    np.testing.assert_array_equal(out, expected, err_msg=str(kernel))
    assert writers.max() <= 1, "two parts wrote one entry"


@pytest.mark.parametrize("seed", range(64))
def test_random_axes(seed):
    rng = np.random.default_rng(seed)
    accumulate = bool(rng.random() < 0.4)
    dtype = np.float32 if rng.random() < 0.6 else np.float64
    check(random_axes(rng, accumulate), dtype, accumulate, TARGETS[seed % 4])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("axes", "dtype"),
    [
        (product(1, 2, 5, "b"), np.float32),
        (product(309, 10, 18, "b"), np.float32),
        (product(61, 67, 37, "b"), np.float64),
        (product(17, 701, 35, "a"), np.float32),
        (product(7, 2903, 9, "b"), np.float32),
        (product(461, 151, 9), np.float64),
        (product(37, 45, 41, "o"), np.float64),
    ],
)
def test_matrix_products(axes, dtype, target):
    check(axes, dtype, False, target)


@pytest.mark.parametrize(
    "axes",
    [
        convolution(3, 7, 9, 3, 16),
        convolution(5, 16, 11, 3, 7, stride=2),
        convolution(8, 16, 12, 3, 1, stride=2),
        convolution(1, 1, 10, 3, 9, groups=6),
    ],
)
def test_convolutions_and_their_gradients(axes):
    check(axes, np.float32, False, TARGETS[0])
    check(gradient_of_a(axes), np.float32, False, TARGETS[0])
    check(gradient_of_b(axes), np.float32, True, TARGETS[0])


@pytest.mark.parametrize("seed", range(32))
def test_plans_that_look_slow_are_right_too(seed, monkeypatch):
    rng = np.random.default_rng([1, seed])
    accumulate = seed % 3 == 0
    axes = random_axes(rng, accumulate)
    monkeypatch.setattr(cost, "estimate", lambda plan: rng.uniform(1, 2) * 1e9 / plan.parts)
    check(axes, np.float32 if seed % 5 else np.float64, accumulate, TARGETS[seed % 4])


def multiply(a, b, transposed=""):
    out = np.empty((len(a), b.shape[1]), a.dtype)
    kernel = Contraction(product(*a.shape, b.shape[1], transposed), a.dtype)
    stored = [a, b.T.copy() if transposed else b, out]
    for part in range(kernel.parts(host())):
        run_part(kernel, host(), [array.ctypes.data for array in stored], part)
    return out


@pytest.mark.parametrize("transposed", ["", "b"])
def test_long_sums_stay_accurate(transposed):
    # Added one by one in float32, these terms would be off by a part in a thousand.
    a, b = np.full((2, 200_000), 0.1, np.float32), np.ones((200_000, 8), np.float32)
    np.testing.assert_allclose(multiply(a, b, transposed), 20_000, rtol=1e-5)


@pytest.mark.parametrize("transposed", ["", "b"])
def test_infinity_reaches_only_its_own_row(transposed):
    a, b = np.ones((7, 333), np.float32), np.ones((333, 11), np.float32)
    a[4, -7] = np.inf
    expected = np.full((7, 11), 333.0)
    expected[4] = np.inf
    np.testing.assert_array_equal(multiply(a, b, transposed), expected)


def test_only_large_products_are_shared_among_threads():
    float32 = np.dtype(np.float32)
    assert Contraction(product(8, 10, 18), float32).parts(TARGETS[0]) == 1
    assert Contraction(product(64, 784, 128), float32).parts(TARGETS[0]) == 2
