"""Adam and its kin, optimizers of users' own, schedulers and gradient clipping."""

import copy
import math
import pickle

import numpy as np
import pytest

import tinygrad_bp as tb
from tinygrad_bp import optim
from tinygrad_bp.nn import utils
from tinygrad_bp.optim import lr_scheduler
from tinygrad_bp.optim.optimizer import required

ADAPTIVE = [optim.Adam, optim.AdamW, optim.RMSprop, optim.Adagrad, optim.Adadelta]


def descend(optimizer, steps=1):
    params = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    for _ in range(steps):
        for parameter in params:
            parameter.grad = 2 * parameter.data
        optimizer.step()
    return params


@pytest.mark.parametrize("start", [1.0, [1.0]], ids=["scalar", "tensor"])
@pytest.mark.parametrize(
    ("make", "end"),
    [
        (lambda w: optim.Adam(w, lr=0.1, weight_decay=5), 0.9),
        (lambda w: optim.AdamW(w, lr=0.1, weight_decay=5), 0.4),
        (lambda w: optim.RMSprop(w, lr=0.1, alpha=0.75), 0.8),
        (lambda w: optim.Adagrad(w, lr=0.1, initial_accumulator_value=12), 0.95),
        (lambda w: optim.Adadelta(w, rho=0.25, eps=1), 0),
    ],
)
def test_first_step(start, make, end):
    (w,) = descend(make([tb.Value(start)]))
    assert w.item() == pytest.approx(end)
    assert w.grad == 2


@pytest.mark.parametrize("make", ADAPTIVE)
def test_bundles_and_blocks_change_no_bit(make):
    whole = np.random.default_rng(0).normal(size=(200, 300))
    (large,) = descend(make([tb.Value(whole).T.detach()], weight_decay=0.1), 3)
    rows = descend(make([tb.Value(row) for row in whole], weight_decay=0.1), 3)
    assert large.T.tolist() == [row.tolist() for row in rows]


@pytest.mark.parametrize(
    "edit",
    [
        lambda state: state.clear(),
        lambda state: state.update(step=0, exp_avg=tb.zeros(1), exp_avg_sq=tb.zeros(1)),
        lambda state: [entry.zero_() for entry in state.values()],
    ],
)
def test_state_can_be_reset_by_hand(edit):
    optimizer = optim.Adam([tb.Value([1.0]), tb.Value([1.0])], lr=0.1)
    reset, other = descend(optimizer, 3)
    before = reset.item()
    edit(optimizer.state[reset])
    descend(optimizer)
    assert reset.item() == pytest.approx(before - 0.1)
    assert (optimizer.state[reset]["step"], optimizer.state[other]["step"]) == (1, 4)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda o: pickle.loads(pickle.dumps(o))])
def test_a_copy_carries_on_by_itself(clone):
    optimizer = optim.Adam([tb.Value([1.0, 2.0]), tb.Value(3.0)], lr=0.1)
    descend(optimizer, 2)
    ends = [descend(each, 2) for each in (clone(optimizer), optimizer)]
    assert repr(ends[0]) == repr(ends[1])


def test_state_follows_a_change_of_dtype():
    layer = tb.nn.Linear(2, 2)
    optimizer = optim.Adam(layer.parameters())
    descend(optimizer)
    layer.double()
    descend(optimizer)
    assert optimizer.state[layer.weight]["exp_avg"].dtype == tb.float64


class SignDescent(optim.Optimizer):
    """Written as PyTorch's tutorials write one."""

    def __init__(self, params, lr=required):
        super().__init__(params, {"lr": lr})

    @tb.no_grad()
    def step(self, closure=None):
        self.state["calls"] = self.state.get("calls", 0) + 1
        for group in self.param_groups:
            for p in group["params"]:
                self.state[p]["columns"] = p.grad.sum(0)
                p.add_(p.grad / p.grad.abs(), alpha=-group["lr"])


def test_an_optimizer_in_pytorchs_style():
    optimizer = SignDescent([tb.Value([[1.0, -2.0]])], lr=0.25)
    (w,) = descend(optimizer, 2)
    assert w.tolist() == [[0.5, -1.5]]
    resumed = SignDescent([w], lr=1)
    resumed.load_state_dict(optimizer.state_dict())
    assert (resumed.state["calls"], resumed.state[w]["columns"].tolist()) == (2, [1.5, -3.5])
    with pytest.raises(ValueError, match="needs a value for lr"):
        SignDescent([w])


@pytest.mark.parametrize(
    ("saved", "words"),
    [
        (lambda: optim.SGD([tb.Value([1.0])]), "does not fit Adam"),
        (lambda: optim.Adam([tb.Value([1.0, 2.0])], lr=1), r"shape \(2,\)"),
        (lambda: optim.Adam([tb.Value([1.0]), tb.Value([1.0])]), r"groups of \[2\]"),
    ],
)
def test_a_failed_load_changes_nothing(saved, words):
    optimizer, other = optim.Adam([tb.Value([1.0])]), saved()
    descend(optimizer), descend(other)
    before = repr(optimizer.state_dict())
    with pytest.raises(ValueError, match=words):
        optimizer.load_state_dict(other.state_dict())
    assert repr(optimizer.state_dict()) == before


@pytest.mark.parametrize(
    ("make", "rates"),
    [
        (lambda o: lr_scheduler.StepLR(o, 2, 0.5), [1, 1, 0.5, 0.5, 0.25]),
        (lambda o: lr_scheduler.MultiStepLR(o, [1, 3, 3], 0.5), [1, 0.5, 0.5, 0.125, 0.125]),
        (lambda o: lr_scheduler.ExponentialLR(o, 0.5), [1, 0.5, 0.25, 0.125, 0.0625]),
        (lambda o: lr_scheduler.LinearLR(o, 0.25, total_iters=3), [0.25, 0.5, 0.75, 1, 1]),
        (lambda o: lr_scheduler.CosineAnnealingLR(o, 2), [1, 0.5, 0, 0.5, 1]),
        (lambda o: lr_scheduler.CosineAnnealingWarmRestarts(o, 2), [1, 0.5, 1, 0.5, 1]),
        (lambda o: lr_scheduler.OneCycleLR(o, 25, 5, pct_start=0.6), [1, 13, 25, 12.50005, 1e-4]),
    ],
)
def test_schedules(make, rates):
    optimizer = optim.SGD([tb.Value(1.0)], lr=1)
    scheduler = make(optimizer)
    for rate in rates:
        assert optimizer.param_groups[0]["lr"] == pytest.approx(rate)
        scheduler.step()


def test_a_plateau_lowers_the_rate():
    scheduler = lr_scheduler.ReduceLROnPlateau(optim.SGD([tb.Value(1.0)], lr=1), patience=1)
    for loss, rate in [(tb.Value(3.0), 1), (tb.Value([2.0]), 1), (2, 1), (math.nan, 0.1)]:
        scheduler.step(loss)
        assert scheduler.get_last_lr() == [rate]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda w: optim.Adam(w, betas=(0.9, 1)), "betas"),
        (lambda w: optim.Adam(w, differentiable=True), "never recorded"),
        (lambda w: optim.Adadelta(w, rho=2), "rho"),
        (lambda w: optim.Adam(w).load_state_dict({"weight": w[0]}), "optimizer.state_dict"),
        (lambda w: lr_scheduler.StepLR(optim.SGD(w), 0), "step_size"),
        (lambda w: lr_scheduler.StepLR(optim.SGD(w), 1).load_state_dict({}), "does not fit"),
        (lambda w: lr_scheduler.OneCycleLR(optim.SGD(w), 1), "total_steps"),
        (lambda w: utils.clip_grad_norm_(w, -1), "0 or more"),
        (lambda w: utils.vector_to_parameters(tb.zeros(2), w), "1 entries"),
    ],
)
def test_mistakes_are_named(make, words):
    with pytest.raises((ValueError, NotImplementedError), match=words):
        make([tb.Value([1.0])])


def test_clipping_scalars_and_tensors_together():
    a, b, unused = tb.Value(1.0), tb.Value([1.0]), tb.Value([1.0])
    (3 * a + 4 * b).backward()
    assert utils.clip_grad_norm_([a, b, b, unused], 2.5).item() == 5
    assert (a.grad, b.grad.item()) == pytest.approx((1.5, 2))
    utils.clip_grad_value_([a, b], 1)
    assert (a.grad, b.grad.item()) == (1, 1)
    a.grad = math.inf
    with pytest.raises(RuntimeError, match="non-finite"):
        utils.clip_grad_norm_(a, 1, error_if_nonfinite=True)


def test_parameters_as_one_vector():
    a, b = tb.Value(1.0), tb.Value([[2.0], [3.0]])
    vector = utils.parameters_to_vector([a, b])
    (vector * vector).sum().backward()
    assert (a.grad, b.grad.tolist()) == (2, [[4], [6]])
    utils.vector_to_parameters(-vector, [a, b])
    assert (a.data, b.tolist()) == (-1, [[-2], [-3]])


def test_a_compiled_step_reads_a_tensor_rate_afresh():
    w, lr = tb.zeros(2, requires_grad=True), tb.tensor(0.0)
    sgd = tb.optim.SGD([w], lr=lr)

    def learn(x):
        sgd.zero_grad()
        (w * x).sum().backward()
        sgd.step()

    step = tb.compile(learn, fullgraph=True)
    for rate in 1, 2, 4, 8:
        lr.fill_(rate)
        step(tb.ones(2))
    assert w.tolist() == [-15, -15]
