"""Views and in-place updates: the right gradient, or an error that names the op."""

import numpy as np
import pytest

import tinygrad_bp as tb


def leaf(data):
    return tb.Value(np.array(data, float))


def gradient(result, x):
    result.sum().backward()
    return x.grad.tolist()


def test_views_share_memory_even_for_one_entry():
    x = tb.zeros(2, 2)
    x[0, 0].add_(1)
    x.T[1].fill_(2)
    x.view(4)[2] = 3
    x.numpy()[1, 1] = 4
    assert x.tolist() == [[1, 2], [3, 4]]


def test_in_place_arithmetic_is_differentiable():
    x = leaf([2.0, 3.0])
    h = x * 1
    h *= h
    h += x
    assert gradient(h.relu_(), x) == [5, 7]


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x.add_(x, alpha=2),
        lambda x: x.sub_(1),
        lambda x: x.mul_(x),
        lambda x: x.div_(0),
        lambda x: x.scatter_add_(0, tb.tensor([0, 0]), x),
    ],
)
def test_a_write_outside_the_graph_is_still_guarded(write):
    x = leaf([2.0, 3.0])
    with pytest.raises(RuntimeError, match="leaf"):
        write(x)
    with pytest.raises(RuntimeError, match="read-only"):
        write(tb.ones(1).expand(2))
    result = x.sin()
    write(x.data)
    with pytest.raises(RuntimeError, match="sin"):
        gradient(result, x)


def test_in_place_arithmetic_reads_an_overlapping_operand_first():
    x = tb.arange(5.0)
    x[1:].add_(x[:-1])
    assert x.tolist() == [0, 1, 3, 5, 7]


def test_a_buffer_filled_piece_by_piece():
    x, buffer = leaf([2.0, 3.0]), tb.zeros(4, dtype=tb.float64)
    buffer[1:3] = x * x
    buffer[2] = x[0]
    assert gradient(buffer * np.array([1, 10, 100, 1000]), x) == [140, 0]


def test_a_write_through_one_view_reaches_the_others():
    x, w = leaf([[1.0, 2.0], [3.0, 4.0]]), leaf(10.0)
    h = x * 1
    first_row = h[0]
    h.T[1].mul_(w)
    assert gradient(first_row, x) == [[1, 10], [0, 0]]
    assert w.grad.item() == 2


def test_a_view_of_a_constant_joins_the_graph_with_its_source():
    x, buffer = leaf([2.0, 3.0]), tb.zeros(2, dtype=tb.float64)
    last = buffer[1]
    buffer += x * x
    assert gradient(last, x) == [0, 6]


def test_of_two_values_written_to_one_place_only_the_last_counts():
    x, buffer = leaf([5.0, 7.0]), tb.zeros(2, dtype=tb.float64)
    buffer[[0, 0]] = x
    assert (buffer.tolist(), gradient(buffer, x)) == ([7, 0], [0, 1])


def test_a_leaf_changes_in_place_only_outside_the_graph():
    w = leaf([1.0, 2.0])
    for target in (w, w[0], w.view(2, 1).T):
        with pytest.raises(RuntimeError, match="leaf.*no_grad"):
            target += 1
    with tb.no_grad():
        w -= 0.5
    w.data -= 0.25
    assert (w.tolist(), w.is_leaf) == ([0.25, 1.25], True)


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.data.zero_(),
        lambda x: x.detach()[0].add_(1),
        lambda x: x.detach().numpy().fill(0),
        lambda x: np.copyto(x.detach(), 0),
        lambda x: np.asarray(x.data[1:]).fill(0),
    ],
)
def test_a_saved_value_that_changes_is_an_error_naming_the_op(change):
    x = leaf([2.0, 3.0])
    y = x.log()
    change(x)
    with pytest.raises(RuntimeError, match="input 1 of `log`.*modified in-place"):
        y.sum().backward()


def test_looking_at_a_saved_value_is_no_change():
    x = leaf([2.0, 4.0])
    y = x.log()
    assert x.detach().numpy().sum() == 6
    assert gradient(y, x) == [0.5, 0.25]


def test_a_value_that_no_rule_reads_may_change():
    x = leaf([2.0, 3.0])
    h = x * 2
    y = h * 3
    h.zero_()
    assert gradient(y, x) == [6, 6]


def test_numpy_arrays_and_indices_may_be_refilled_before_backward():
    batch, index, w = np.array([2.0, 3.0]), np.array([0, 0]), leaf([1.0, 1.0])
    y = w * tb.from_numpy(batch) + batch * w + w[index]
    batch[:], index[:] = 50, 1
    assert gradient(y, w) == [6, 6]


def test_new_data_leaves_an_earlier_graph_as_it_was():
    w = leaf([3.0])
    y = w * w
    w.data = tb.tensor([50.0], dtype=tb.float64)
    assert gradient(y, w) == [6]
    w.data = tb.ones(2)
    assert gradient(w * 2, w) == [2, 2]


@pytest.mark.parametrize(
    ("update", "words"),
    [
        (lambda x: x.add_(tb.ones(3, 2, dtype=tb.int64)), r"shape \(3, 2\)"),
        (lambda x: x.div_(2), "float32 result"),
        (lambda x: x.expand(3, 2).add_(1), "expand"),
        (lambda x: x.copy_(tb.ones(3)), r"shape \(3,\)"),
    ],
)
def test_an_update_that_does_not_fit_changes_nothing(update, words):
    x = tb.tensor([1, 2])
    with pytest.raises(RuntimeError, match=words):
        update(x)
    assert x.tolist() == [1, 2]


def test_a_hook_on_an_updated_view_leaves_its_source_alone():
    x = leaf([1, 2, 3])
    whole = x * 1
    whole[:2].mul_(2).register_hook(lambda g: g * 0)
    assert gradient(whole * whole, x) == [8, 16, 6]


def test_a_retained_gradient_outlives_an_update():
    whole = leaf([1, 2, 3]) * 1
    part = whole[:2]
    part.retain_grad()
    whole.mul_(2)
    assert gradient(part, part) == [1, 1]
    part.add_(1)
    assert part.grad.tolist() == [1, 1]


def test_logic_updates_a_mask_in_place():
    mask = tb.tensor([[True, True, False]])
    row = mask[0]
    row &= tb.tensor([True, False, True])
    row |= tb.tensor([False, False, True])
    row ^= tb.tensor([True, False, False])
    assert mask.tolist() == [[False, False, True]]


def test_assigned_numbers_arrive_whole_or_are_refused():
    x = tb.zeros(2, dtype=tb.float64)
    x[:] = (0.1, 0.2)
    assert x.tolist() == [0.1, 0.2]
    pixels = tb.zeros(1, dtype=tb.uint8)
    with pytest.raises(OverflowError, match="300"):
        pixels[0] = 300
    with pytest.raises(ValueError, match="NaN"):
        pixels[0] = float("nan")
    assert pixels.item() == 0


def test_a_view_outlives_an_in_place_change_of_its_sources_shape():
    x = leaf([[1, 2, 3], [4, 5, 6]])
    whole = x * 1
    row = whole[1]
    whole.unsqueeze_(0)
    row.mul_(2)
    whole.mul_(3)
    assert gradient(whole.sum() + row.sum(), x) == [[3, 3, 3], [12, 12, 12]]
