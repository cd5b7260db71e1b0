"""SGD and CorrectionSGD, on numbers that can be followed by hand."""

import pytest

import tinygrad_bp as tb
from tinygrad_bp.optim import SGD, CorrectionSGD


def descend(w, optimizer, slopes):
    for slope in slopes:
        optimizer.zero_grad()
        (w * slope).backward()
        optimizer.step()
    return w.item()


@pytest.mark.parametrize("start", [1.0, [1.0]], ids=["scalar", "tensor"])
@pytest.mark.parametrize(
    ("make", "end"),
    [
        (lambda w: SGD(w, lr=0.1), 1 - 0.1 * (1 + 2)),
        (lambda w: SGD(w, lr=0.1, momentum=0.5), 1 - 0.1 * (1 + 2.5)),
        (lambda w: SGD(w, lr=0.1, momentum=0.5, dampening=0.5), 1 - 0.1 * (1 + 1.5)),
        (lambda w: SGD(w, lr=0.1, momentum=0.5, nesterov=True), 1 - 0.1 * (1.5 + 3.25)),
        (lambda w: SGD(w, lr=0.1, weight_decay=1), 1 - 0.1 * (2 + 2.8)),
        (lambda w: CorrectionSGD(w, lr=0.1, correction=0.5), 1 - 0.1 * (1 + 2) - 0.5),
    ],
)
def test_two_steps(start, make, end):
    w = tb.Value(start)
    assert descend(w, make([w]), [1, 2]) == pytest.approx(end)
    assert w.grad == 2


def test_groups_have_their_own_settings_and_no_gradient_means_no_step():
    a, b, unused = (tb.Value([1.0]) for _ in range(3))
    optimizer = SGD([{"params": a, "lr": 0.5}, {"params": [b, unused]}], lr=0.25, weight_decay=1)
    (a + b).backward()
    optimizer.step()
    assert (a.item(), b.item(), unused.item()) == (0, 0.5, 1)


def test_a_step_between_forward_and_backward_is_noticed():
    w = tb.Value([1.0])
    loss = w * w
    descend(w, SGD([w], lr=0.1), [1])
    with pytest.raises(RuntimeError, match="modified in-place"):
        loss.backward()


def test_loaded_state_carries_on_where_it_left_off():
    w = tb.Value([1.0])
    optimizer = SGD([w], lr=0.1, momentum=0.5)
    twin = tb.Value([descend(w, optimizer, [1])])
    resumed = SGD([twin])
    resumed.load_state_dict(optimizer.state_dict())
    assert descend(twin, resumed, [2]) == descend(w, optimizer, [2])


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda w: SGD([w, w]), "more than once"),
        (lambda w: SGD([{"params": [w]}, {"params": [w]}]), "more than once"),
        (lambda w: SGD([w * 2]), "non-leaf"),
        (lambda w: SGD(w), r"\[w\]"),
        (lambda w: SGD([]), "empty"),
        (lambda w: SGD([w], lr=-1), "lr must be 0 or more"),
        (lambda w: SGD([w], nesterov=True), "Nesterov"),
    ],
)
def test_mistakes_are_named(make, words):
    with pytest.raises((ValueError, TypeError), match=words):
        make(tb.Value([1.0]))
