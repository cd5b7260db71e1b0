"""The backward pass on Tensors: accumulation, freeing, higher orders, hooks and NaN."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tinygrad_bp as tb
from tinygrad_bp.engine import Dropped, Node, Op, backpropagate


def leaf(data):
    return tb.Value(np.array(data, float))


def test_a_value_used_many_times_is_visited_once():
    x = y = leaf(1.0)
    for _ in range(40):  # 2⁴⁰ paths
        y = y + y
    y.backward()
    assert x.grad.item() == 2**40


def test_leaves_add_up_over_passes_and_a_freed_graph_is_refused():
    x = leaf(3.0)
    y = x * x * 2
    y.backward(retain_graph=True)
    y.backward()
    assert x.grad.item() == 24
    with pytest.raises(RuntimeError, match="second time.*retain_graph"):
        y.backward()
    assert x.grad.item() == 24


def test_a_graph_that_saved_nothing_can_run_again():
    x = leaf([1.0, 2.0])
    y = (x + 1).sum()
    y.backward()
    y.backward()
    assert x.grad.tolist() == [2, 2]


@pytest.mark.parametrize("length", [2, 1000])
def test_gradients_share_no_memory(length):
    a, b, seed = leaf([1.0] * length), leaf([1.0] * length), tb.ones(length, dtype=tb.float64)
    (a + b).backward(seed)
    a.grad *= 5
    assert b.grad.tolist() == seed.tolist() == [1] * length


def test_training_leaves_nothing_for_the_cycle_collector():
    w, s = leaf([1.0, 2.0]), tb.Value(2.0)
    gc.collect()
    gc.disable()
    try:
        for run_backward in (False, True):
            h = (w * (s * s + 1).tanh()).exp() * 1
            h[0] += 1
            if run_backward:
                h.sum().backward()
            del h
        assert gc.collect() == 0
    finally:
        gc.enable()


def test_backward_frees_large_buffers_and_keeps_a_small_graph_whole():
    large, small = leaf(np.ones(257)).exp(), leaf(np.ones(256)).exp()
    (large.sum() + small.sum()).backward()
    assert isinstance(large._node.values[0], Dropped)
    assert large._node.last_gradient is None
    assert small._node.values[0].tolist() == small.tolist()
    assert small._node.last_gradient.tolist() == [1] * 256


def test_a_large_graph_keeps_no_values():
    y = first = leaf([1.0]).tanh()
    for _ in range(1000):
        y = y + 1
    y.backward()
    assert isinstance(first._node.values[0], Dropped)
    assert first._node.last_gradient is None


def test_backward_says_why_it_cannot_start():
    with pytest.raises(RuntimeError, match=r"scalar outputs.*\(2,\)"):
        (leaf([1.0, 2.0]) * 2).backward()
    with pytest.raises(RuntimeError, match="does not require grad"):
        tb.ones(1).backward()
    with pytest.raises(RuntimeError, match=r"\(3,\).*\(2,\)"):
        (leaf([1.0, 2.0]) * 2).backward(tb.ones(3))


def test_grad_leaves_dot_grad_alone_and_goes_to_any_order():
    x = leaf(2.0)
    y = x**4
    found = []
    for _ in range(4):
        (y,) = tb.autograd.grad(y, x, create_graph=True)
        found.append(y.item())
    assert found == [32, 48, 48, 24]
    assert x.grad is None


def test_grad_frees_only_the_part_of_the_graph_that_it_uses():
    x, unused = leaf(2.0), leaf(1.0)
    h = x * x
    assert tb.autograd.grad(h * h, h)[0].item() == 8
    assert tb.autograd.grad(h, [x, unused], allow_unused=True) == (4, None)
    with pytest.raises(RuntimeError, match="input 0 was not used"):
        tb.autograd.grad(x * 2, unused)


def test_hooks_see_and_replace_gradients_until_removed():
    x = leaf([1.0, 2.0])
    h = x * 3
    h.retain_grad()
    handle = h.register_hook(lambda gradient: gradient * 10)
    h.sum().backward(retain_graph=True)
    handle.remove()
    h.sum().backward()
    assert (h.grad.tolist(), x.grad.tolist()) == ([11, 11], [33, 33])


def test_a_caller_can_replace_a_span_of_nodes():
    x = leaf(0.0)
    a = 1 / (1 + (-x).exp())

    def straight_through(node, gradient):
        return [(x._node, gradient)] if node is a._node else Node.send_back(node, gradient)

    visited = dict(backpropagate({(a * 3)._node: np.float64(1)}, straight_through))
    assert (len(visited), visited[x._node]) == (3, 3)


def test_a_nan_gradient_of_a_finite_loss_names_its_op_and_changes_no_grad():
    x, w = leaf([-4.0, 4.0]), leaf(1.0)
    with pytest.raises(RuntimeError, match="NaN, which began in `sqrt`"):
        (tb.where(x > 0, x.sqrt(), x).sum() * w).backward()
    assert x.grad is None and w.grad is None


def test_a_nan_loss_gives_nan_gradients():
    x = leaf([-4.0])
    x.sqrt().backward()
    assert np.isnan(x.grad.item())


def test_relu_shuts_out_an_infinite_gradient():
    x = leaf([-1.0] * 999 + [4.0])
    x.relu().sqrt().sum().backward()
    assert x.grad.tolist() == [0] * 999 + [0.25]


def test_no_grad_nests_and_survives_errors():
    @tb.no_grad()
    def dig(depth):
        return dig(depth - 1) if depth else 1 / 0

    x = leaf(1.0)
    with tb.no_grad():
        with pytest.raises(ZeroDivisionError):
            dig(2)
        assert not (x * 2).requires_grad
        with tb.enable_grad():
            assert (x * 2).requires_grad
    with tb.set_grad_enabled(False):
        assert not (tb.Value(1.0) * 2).requires_grad
    assert (x * 2).requires_grad


def test_no_grad_is_per_thread():
    seen = []
    with tb.no_grad():
        thread = threading.Thread(target=lambda: seen.append((leaf(1.0) * 2).requires_grad))
        thread.start()
        thread.join()
    assert seen == [True]


def test_a_hook_can_be_removed_after_a_change_of_dtype():
    x = leaf([1])
    handle = x.register_hook(lambda g: g * 2)
    x.data = x.data.float()
    handle.remove()
    x.sum().backward()
    assert x.grad.tolist() == [1]


def test_an_alpha_that_equals_one_gets_its_gradient():
    alpha = leaf(1)
    leaf([0]).add(leaf([3]), alpha=alpha).sum().backward()
    assert alpha.grad.item() == 3


def test_no_grad_on_a_generator_holds_only_while_it_runs():
    @tb.no_grad()
    def modes():
        yield tb.is_grad_enabled()
        yield tb.is_grad_enabled()

    assert [(inside, tb.is_grad_enabled()) for inside in modes()] == [(False, True)] * 2


def test_threads_lose_none_of_a_shared_gradient():
    w = leaf(np.zeros(100_000))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: w.sum().backward(), range(400)))
    assert w.grad.min() == 400


def test_a_leaf_frozen_after_the_forward_pass_gets_no_gradient():
    a, b = leaf(2.0), leaf(3.0)
    y = a * b
    a.requires_grad = False
    y.backward()
    assert (a.grad, b.grad) == (None, 2)


def test_long_float32_sums_keep_their_digits():
    x, bias = tb.full((1_000_000, 2), 0.1), tb.zeros(2, requires_grad=True)
    (x * bias).sum().backward()
    assert x.sum(0).tolist() == bias.grad.tolist() == [100_000, 100_000]


def test_an_op_whose_reads_are_wrong_is_told_so():
    with pytest.raises(ValueError, match="reads='q' must name.*'y', 'x'"):
        Op("square", np.square, lambda g, y, x: 2 * x * g, reads="q")
    for rule in lambda g, y, x: 2 * x * g, lambda g, y, x: g * np.abs(x):
        with pytest.raises(TypeError, match="name it in its op's `reads`"):
            Op("square", np.square, rule, reads="y")(leaf(np.ones(300))).sum().backward()
