"""NumPy code on tracers, compiled, and then run on other numbers than it was traced with."""

import numpy as np
import pytest

from tinygrad_bp.compiler.graph import Call
from tinygrad_bp.compiler.program import Program
from tinygrad_bp.compiler.refusal import Untraceable
from tinygrad_bp.compiler.tracing.trace import Trace
from tinygrad_bp.engine import Op


class Compiled:
    def __init__(self, function, *arrays):
        trace = Trace()
        inputs = [trace.input(array) for array in arrays]
        with trace:
            results = [trace.hold(result) for result in function(*inputs)]
        self.likes = [result.shadow for result in results]
        self.program = Program(trace.graph(results))
        self.calls = sum(isinstance(step.work, Call) for step in self.program.steps)

    def __call__(self, *arrays):
        outputs = [np.empty_like(like) for like in self.likes]
        arrays = [np.asarray(array) for array in arrays]
        self.program.bases[1:] = [array.ctypes.data for array in (*arrays, *outputs)]
        return outputs if self.program.run() else None


def data(seed):
    rng = np.random.default_rng(seed)
    a = rng.standard_normal((5, 19), np.float32)
    b = rng.standard_normal((7, 19), np.float32)[::-1]
    return a, b, rng.integers(-5, 5, 6)


def views(a, b, i):
    return a.T[2:, ::2] * 2, a.T.reshape(-1) + 1, b[1:6] - a, a[3, 4], a.diagonal().copy()


def reductions(a, b, i):
    return a.sum(), a.sum(0), b.max(1), a.argmax(1), b.argmin(), (a > 2).any(1), (a > 0).sum(0)


def products(a, b, i):
    return a @ b.T, a[0] @ b.T, a @ b[0], a[0] @ b[0], a[:, None, :] @ b.T, np.ones(5, "f") @ a


def gathers(a, b, i):
    cube = a[:, :18].reshape(5, 3, 6)
    return a[i], a[:, i], a[i, i], cube[i, :, i], cube[1:, None, i % 3], a[i[0]]


def writes_through_views(a, b, i):
    row = a[1]
    a[:, 2] = 0
    row *= 2
    a.T[3:5] += a.T[2:4]
    b[i] = a[0]
    b[b < -1] = 7
    return row + 1, b.sum(1)


def swap(a, b, i):
    old = a.copy()
    a[...] = b[:5]
    b[:5] = old
    return (old,)


def joins(a, b, i):
    return np.concatenate([a, a[:0], b * 2]), np.stack([a[0], b[0], a[0]], 1)


def fills(a, b, i):
    return np.full_like(a, 2, shape=(3, 2)) * a[0, 0], np.full_like(i, a[1, 1] * 9)


def casts(a, b, i):
    return (a * 9).astype(np.int64), i.astype(np.uint8), i / 3, a.astype(bool), (i > 0) * i, -i


def specials(a, b, i):
    nan = np.log(a)
    return np.maximum(nan, b[:5]), np.minimum(b[:5], nan), nan.max(1), nan.argmax(1), np.sign(nan)


def left_to_numpy(a, b, i):
    a *= 2
    return np.sin(a) + 1, np.cumsum(a.T, 1), np.sort(b, 1)[:, 0]


CASES = [views, reductions, products, gathers, writes_through_views, swap, joins, fills, casts]


@pytest.mark.parametrize("function", [*CASES, specials, left_to_numpy])
def test_machine_code_does_what_numpy_does(function):
    compiled = Compiled(function, *data(0))
    given, plain = data(1), data(1)
    with np.errstate(all="ignore"):
        expected = function(*plain)
    for ours, theirs in zip([*compiled(*given), *given], [*expected, *plain], strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5, strict=True)
    integer_remainders = function is gathers
    assert compiled.calls == (3 if function is left_to_numpy else integer_remainders)


def test_a_failed_check_comes_before_any_write():
    def function(a, b, i):
        a += 1
        return (a[i],)

    compiled = Compiled(function, *data(0))
    a, b, i = data(1)
    i[3] = 1 << 40
    assert compiled(a, b, i) is None
    np.testing.assert_array_equal(a, data(1)[0])


def test_a_branch_holds_only_while_it_goes_the_same_way():
    compiled = Compiled(lambda x, rate: [x * rate if rate else x], np.ones(3), 0.5)
    np.testing.assert_array_equal(compiled(np.ones(3), 0.25), [[0.25] * 3])
    assert compiled(np.ones(3), 0.0) is None


def test_a_comparison_of_numbers_is_pythons_own_bool():
    compiled = Compiled(lambda x: [x * 2 if (x.item() > 0) is True else x], np.ones(1))
    assert compiled(np.full(1, 3.0)) == [6]
    assert compiled(np.full(1, -3.0)) is None


@pytest.mark.parametrize("escape", [float, int, np.asarray, str, hash, lambda x: x.tolist()])
def test_data_cannot_leave_for_python(escape):
    with pytest.raises(Untraceable, match="turns a tensor's numbers into"):
        Compiled(lambda x: [escape(x.sum())], np.ones(3))


def test_a_refusal_that_is_caught_still_counts():
    def function(x):
        try:
            return [x * float(x.sum())]
        except BaseException:
            return [x]

    with pytest.raises(Untraceable):
        Compiled(function, np.ones(3))


def test_an_update_is_one_pass_in_place():
    def function(weight, velocity, gradient):
        velocity *= 0.9
        velocity += gradient
        weight -= 0.1 * velocity
        return []

    program = Compiled(function, *np.ones((3, 1000))).program
    assert len(program.steps) == 1
    assert len(program.steps[0].views) == 3


def test_a_long_float32_sum_keeps_its_digits():
    x = np.full((1 << 20, 2), 0.1, np.float32)
    total, columns = Compiled(lambda x: [x.sum(), x.sum(0)], x)(x)
    np.testing.assert_allclose([total / 2, *columns], 0.1 * (1 << 20), rtol=1e-6)


def test_an_op_that_needs_numpy_for_a_part_gets_plain_arrays_for_all():
    given = []

    def forward(x):
        given.append(type(x))
        return np.sin(x * 2) + np.cos(x)

    compiled = Compiled(lambda a, b, i: [Op("wave", forward)(a)], *data(0))
    given.clear()
    (result,) = compiled(*data(1))
    assert (compiled.calls, given) == (1, [np.ndarray])
    np.testing.assert_array_equal(result, forward(data(1)[0]))
