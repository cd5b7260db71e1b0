"""A loop over a large tensor pays for the parts that it touches. Work is counted, not timed."""

import itertools
import random
import sys
import tracemalloc

import numpy as np
import pytest

import tinygrad_bp as tb
from tinygrad_bp.engine import ancestors, version
from tinygrad_bp.nn.functional import embedding
from tinygrad_bp.ops import indexing

ROWS, WIDTH = 64, 4096
WHOLE = ROWS * WIDTH * 8  # bytes


def large_allocations(job):
    """Between how many calls the job's memory rose by half of the whole tensor or more."""
    count = level = 0

    def look(*event):
        nonlocal count, level
        now, peak = tracemalloc.get_traced_memory()
        count += peak - level >= WHOLE / 2
        level = now
        tracemalloc.reset_peak()

    tracemalloc.start()
    sys.setprofile(look)
    try:
        job()
    finally:
        sys.setprofile(None)
        tracemalloc.stop()
    return count


def test_large_allocations_are_counted():
    x = tb.Value(np.ones((ROWS, WIDTH)))
    assert large_allocations(lambda: [(x * 2).shape for _ in range(9)]) == 9


@pytest.mark.parametrize(
    "part",
    [
        "x[i]",
        "x[[i]]",
        "x.T[:, i]",
        "x.view(-1, 2, WIDTH // 2)[i]",
        "x[:, :WIDTH][i]",
        "x[None].transpose(0, 1)[i]",
        "x.take(tb.arange(WIDTH) + i * WIDTH)",
        "embedding(tb.tensor([i]), x)",
    ],
)
def test_reading_in_a_loop(part):
    x = tb.Value(np.ones((ROWS, WIDTH)))
    names = {**globals(), "embedding": embedding, "x": x}
    loss = sum((eval(part, names, {"i": i}) * i).sum() for i in range(ROWS))
    assert large_allocations(loss.backward) <= 2
    np.testing.assert_array_equal(x.grad, np.arange(ROWS).repeat(WIDTH).reshape(ROWS, WIDTH))


@pytest.mark.parametrize(
    "write",
    [
        "x[i] = row",
        "x[i] = x[i - 1] * 0 + row",
        "x[i].add_(row)",
        "x.T[:, i] = row",
        "x.view(-1)[i * WIDTH : (i + 1) * WIDTH] = row",
        "x[:, :WIDTH][i] = row",
        "x[:, :WIDTH][i] += row",
    ],
)
def test_writing_in_a_loop(write):
    x, row = tb.zeros(ROWS, WIDTH).double(), tb.Value(np.ones(WIDTH))

    def job():
        for i in range(ROWS):
            exec(write, globals(), {"x": x, "row": row, "i": i})
        x.sum().backward()

    assert large_allocations(job) <= 4
    assert set(row.grad.tolist()) == {ROWS}


def test_overlapping_parts_do_not_pile_up():
    x = tb.Value(np.ones((ROWS, WIDTH)))
    loss = sum((x[i : i + ROWS // 2] * 2).sum() for i in range(ROWS // 2))
    tracemalloc.start()
    loss.backward()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * WHOLE  # all the parts together are 16 times the whole
    assert x.grad[:3, 0].tolist() == [2, 4, 6]


def test_views_of_views_go_to_any_depth():
    x = rest = tb.Value(np.ones((3000, 8)))
    loss = 0
    for _ in range(2000):
        loss, rest = loss + rest[0].sum(), rest[1:]
    loss.backward()
    assert x.grad[:, 0].tolist() == [1] * 2000 + [0] * 1000


def test_a_write_through_many_views_adds_few_nodes():
    w = tb.Value(np.ones(101))
    x = rest = w.clone()
    for _ in range(100):
        rest = rest[1:]
        assert rest[:1].fill_(0).shape == (1,)
    assert len(ancestors([x._node])) <= 102
    x.sum().backward()
    assert w.grad.tolist() == [1] + [0] * 100


def test_memory_that_went_to_numpy_is_checked_once_in_a_pass(monkeypatch):
    data, w = tb.ones(50, 3), tb.ones(3, requires_grad=True)
    loss = sum(row @ w for row in data)
    data.numpy()
    checked, checksum = [], version._checksum
    monkeypatch.setattr(version, "_checksum", lambda x: checked.append(x) or checksum(x))
    loss.backward()
    assert len(checked) == 1


def test_chained_indices_pick_what_the_two_would():
    x = np.arange(120).reshape(4, 5, 6)
    parts = [..., 0, -1, slice(None), slice(1, None, 2), slice(-3, 9), slice(2, 1)]
    indices = [index for index in itertools.product(parts, repeat=2) if index != (..., ...)]
    for first, second in itertools.product(indices, repeat=2):
        try:
            expected = x[first][second]
        except IndexError:
            continue
        np.testing.assert_array_equal(x[indexing.chained(x.shape, first, second)], expected)


VIEWS = ["v.T", "v[1:]", "v[:, ::2]", "v.reshape(v.shape[::-1])", "v[None][0]", "v[[0, -1, 0]]"]
USES = [
    "loss += (v[-1] * k).sum()",
    "loss += (v[[0, 0], -1] * k).sum()",
    "loss += (v * k).sum()",
    "loss += (embedding(tb.tensor([0]), v) * k).sum()",
    "v[0] = w[0, 0] * k",
    "v[:, -1] += w[1, 1] * k",
    "v *= 2",
    "v.retain_grad()",
    "v.register_hook(lambda g: g * 2)",
    "v = x",
    "v = x",
]


@pytest.mark.parametrize("seed", range(150))
def test_patches_give_the_gradient_that_whole_arrays_give(seed, monkeypatch):
    lines = random.Random(seed).choices([f"v = {view}" for view in VIEWS] + USES, k=14)
    gradients = []
    for large in 1, sys.maxsize:
        monkeypatch.setattr(indexing, "_LARGE", large)
        w = tb.Value(np.ones((40, 36)))
        x = w.clone()
        names = {"tb": tb, "embedding": embedding, "w": w, "x": x, "v": x, "loss": 0}
        for k, line in enumerate(lines, 1):
            names["k"] = k
            if names["v"].numel():
                exec(line, names)
        (names["loss"] + x[2, 2]).backward()
        gradients.append(w.grad)
    np.testing.assert_array_equal(*gradients, err_msg="\n".join(lines))
