"""A compiled function does to its tensors, and gives back, what the plain one does."""

import collections
import copy
import gc
import pickle
import sys
import threading
import warnings
import weakref

import numpy as np
import pytest

import tinygrad_bp as tb
from tinygrad_bp import nn, optim
from tinygrad_bp.compiler.calling import function as calling
from tinygrad_bp.compiler.calling import launch
from tinygrad_bp.nn import functional as F

pytestmark = pytest.mark.filterwarnings("error")

Pair = collections.namedtuple("Pair", "first second")


def strict(function):
    return tb.compile(function, fullgraph=True)


def assert_same(got, expected):
    if isinstance(expected, tb.Tensor):
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
        got, expected = got.detach().clone().numpy(), expected.detach().clone().numpy()
        np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-6)
    elif isinstance(expected, list | tuple):
        for pair in zip(got, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, float):
        assert type(got) is float and got == pytest.approx(expected, rel=1e-4, abs=1e-6)
    else:
        assert got == expected


def network():
    tb.manual_seed(0)
    return nn.Sequential(nn.Linear(2, 5), nn.Tanh(), nn.Linear(5, 3))


def batch(seed=0, rows=4):
    rng = np.random.default_rng(seed)
    return tb.tensor(rng.normal(size=(rows, 2)), dtype=tb.float32), tb.tensor(
        rng.integers(3, size=rows)
    )


def momentum(parameters):
    return optim.SGD(parameters, lr=0.1, momentum=0.9)


def usual_step(model, optimizer, x, y):
    optimizer.zero_grad()
    loss = F.cross_entropy(model(x), y)
    loss.backward()
    optimizer.step()
    return loss


class Run:
    """A network, its optimizer, and a step on them."""

    def __init__(self, step, make_optimizer, wrapper):
        self.model = model = network()
        self.optimizer = optimizer = make_optimizer(model.parameters())
        self.step = wrapper(lambda *args: step(model, optimizer, *args))

    def state(self):
        kept = [list(entry.values()) for entry in self.optimizer.state.values()]
        return [[p, p.grad] for p in self.model.parameters()] + kept


class Twins:
    """The same training twice over: compiled and plain."""

    def __init__(self, step=usual_step, make_optimizer=momentum, wrapper=strict):
        self.both = Run(step, make_optimizer, wrapper), Run(step, make_optimizer, lambda f: f)
        self.compiled = self.both[0].step

    def step(self, *args):
        assert_same(*[run.step(*args) for run in self.both])
        self.agree()

    def steps(self, count=4):
        for seed in range(count):
            self.step(*batch(seed))
        return self

    def agree(self):
        assert_same(*[run.state() for run in self.both])


@pytest.fixture(autouse=True, params=[1, 0], ids=["native shortcut", "no shortcut"])
def shortcut(request, monkeypatch):
    monkeypatch.setattr(launch, "SHORTCUT_AFTER", request.param)


@pytest.fixture
def surveys(monkeypatch):
    """A list that grows with each survey."""
    made, survey = [], calling.survey
    monkeypatch.setattr(calling, "survey", lambda *a, **k: made.append(1) or survey(*a, **k))
    return made


# Steps


def correction(parameters):
    return optim.CorrectionSGD(parameters, lr=0.1, correction=0.01)


@pytest.mark.parametrize("make_optimizer", [momentum, optim.Adam, correction])
def test_a_step_trains_as_the_plain_one_and_soon_needs_no_survey(make_optimizer, surveys):
    twins = Twins(make_optimizer=make_optimizer).steps()
    surveys.clear()
    for run in twins.both:
        run.optimizer.param_groups[0]["lr"] *= 0.5
    twins.steps()
    assert not surveys
    compiled = twins.compiled
    assert (compiled.traces, compiled.native_calls, compiled.eager_calls) == (1, 7, 1)


def accumulating(model, optimizer, x, y):
    F.cross_entropy(model(x), y).backward()


def clearing_last(model, optimizer, x, y):
    accumulating(model, optimizer, x, y)
    optimizer.step()
    optimizer.zero_grad()


def zeroing_and_clipping(model, optimizer, x, y):
    optimizer.zero_grad(set_to_none=False)
    accumulating(model, optimizer, x, y)
    nn.utils.clip_grad_value_(model.parameters(), 0.05)
    optimizer.step()


def by_hand(model, optimizer, x, y):
    model.zero_grad()
    loss = F.cross_entropy(model(x), y)
    loss.backward()
    for parameter in model.parameters():
        parameter.data = parameter.data - 0.1 * parameter.grad
    return loss.item()


def averaging_gradients(model, optimizer, x, y):
    parameters = list(model.parameters())
    found = tb.autograd.grad(F.cross_entropy(model(x), y), parameters)
    for parameter, new in zip(parameters, found, strict=True):
        parameter.grad = new if parameter.grad is None else (new + parameter.grad) / 2


@pytest.mark.parametrize(
    "step", [accumulating, clearing_last, zeroing_and_clipping, by_hand, averaging_gradients]
)
def test_other_ways_with_gradients(step, surveys):
    twins = Twins(step).steps(5)
    surveys.clear()
    twins.steps(2)
    assert not surveys
    for run in twins.both:
        run.optimizer.zero_grad()
    twins.steps(2)
    assert twins.compiled.eager_calls <= 2


@pytest.mark.parametrize("hold", [lambda t: t, lambda t: t.detach(), lambda t: t.detach()[0]])
@pytest.mark.parametrize(
    ("step", "make_optimizer", "find"),
    [
        (usual_step, momentum, lambda run: run.model[0].weight.grad),
        (by_hand, momentum, lambda run: run.model[0].weight.data),
        (usual_step, correction, lambda run: run.state()[-1][0]),
    ],
)
def test_what_someone_holds_is_not_overwritten(step, make_optimizer, find, hold):
    twins = Twins(step, make_optimizer).steps()
    held = hold(find(twins.both[0]))
    before = held.clone()
    twins.steps(3)
    assert tb.equal(held, before)


def test_a_gradient_that_nobody_holds_is_recycled():
    twins = Twins().steps()
    old = weakref.ref(twins.both[0].model[0].weight.grad)
    twins.steps(1)
    assert twins.both[0].model[0].weight.grad is old()


def clearing_after_the_loss(model, optimizer, x, y):
    loss = F.cross_entropy(model(x), y)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def setting_gradients_last(model, optimizer, x, y):
    parameters = list(model.parameters())
    found = tb.autograd.grad(model(x).square().sum(), parameters)
    loss = F.cross_entropy(model(x), y)
    for parameter, new in zip(parameters, found, strict=True):
        parameter.grad = new
    return loss.item()


@pytest.mark.parametrize("step", [usual_step, clearing_after_the_loss, setting_gradients_last])
def test_a_bad_label_raises_and_leaves_all_as_eager_does(step):
    twins = Twins(step).steps()
    for run in twins.both:
        with pytest.raises(IndexError):
            run.step(batch(9)[0], tb.tensor([0, 1, 7, 2]))
    twins.agree()
    twins.steps()


def test_a_graph_from_before_a_step_is_refused():
    run = Twins().steps().both[0]
    x, y = batch()
    stale = run.model(x).sum()
    run.step(x, y)
    with pytest.raises(RuntimeError, match="modified"):
        stale.backward()


def test_a_used_up_loss_is_detached_and_earlier_ones_stay():
    run = Twins().steps().both[0]
    first = run.step(*batch())
    number = first.item()
    assert run.step(*batch(1)).item() != number == first.item()
    assert not first.requires_grad


def test_each_way_of_a_branch_is_traced_once():
    @strict
    def rectified(x):
        return x if x.sum() > 0 else x * -2

    for number in [1.0, -1.0, 2.0, -3.0, -4.0, 5.0]:
        assert rectified(tb.tensor([number])).item() == max(number, -2 * number)
    assert (rectified.traces, rectified.eager_calls) == (2, 0)


# Arguments and results


def test_nested_arguments_and_results(surveys):
    @strict
    def mix(pair, *, scale):
        total = pair["x"][0] * scale + pair["y"]
        return Pair({"sum": total, "n": 3}, [total.sum().item(), None, total])

    for seed in range(3):
        x, y = batch(seed)[0], batch(seed + 1)[0].numpy()
        first, second = mix({"x": [x], "y": y}, scale=2)
        assert_same([first["sum"], first["n"]], [x * 2 + y, 3])
        assert_same(second[:2], [(x * 2 + y).sum().item(), None])
        assert second[2] is first["sum"]
    assert len(surveys) == 1
    assert_same(mix({"y": y, "x": [x]}, scale=3).first["sum"], x * 3 + y)


def test_results_share_memory_as_in_eager():
    weight = tb.ones(2, 2, requires_grad=True)

    @strict
    def views(x):
        y = x + 1
        return x, x[1], weight, weight.T, weight.T.detach(), y, y[0]

    for _ in range(2):
        x = tb.zeros(2, 2)
        same, row, own, turned, detached, y, y_row = views(x)
        assert same is x and own is weight
        row += 5
        y_row += 5
        assert x.tolist() == [[0, 0], [5, 5]] and y.tolist() == [[6, 6], [1, 1]]
        assert detached.data_ptr() == weight.data_ptr() and not detached.requires_grad
    turned[0, 1].backward()
    assert weight.grad.tolist() == [[0, 0], [1, 0]]


def test_a_float_argument_goes_live_once_it_changes():
    scaled = strict(lambda x, factor: x * factor)
    for factor in [1.0, 1.0, 2.0, 3.5, -0.25]:
        assert scaled(tb.ones(2), factor).tolist() == [factor] * 2
    assert scaled.traces == 2


def test_overlapping_arguments_give_the_eager_result():
    def shift(target, source):
        target += 1
        return source * 2

    compiled = tb.compile(shift)
    compiled(tb.zeros(3), tb.zeros(3))
    x = tb.zeros(3)
    assert compiled(x, x).tolist() == [2, 2, 2]
    assert compiled(x, x.detach()).tolist() == [4, 4, 4]
    x = tb.zeros(6)
    assert compiled(x[:3], x[3:]).tolist() == [0, 0, 0]
    assert compiled.eager_calls == 0
    with pytest.warns(UserWarning, match="shares memory"):
        assert compiled(x[:3], x[1:4]).tolist() == [4, 4, 0]


def test_an_argument_on_the_memory_of_written_state():
    total = tb.zeros(4)

    @tb.compile
    def add(x):
        total.add_(1)
        return x * 1

    add(tb.zeros(2))
    with pytest.warns(UserWarning, match="shares memory"):
        assert add(total[1:3]).tolist() == [2, 2]


# Models


def test_backward_goes_through_a_compiled_model(surveys):
    gradients = []
    for model in strict(network()), network():
        model[0].bias.register_hook(lambda gradient: gradient * 2)
        for seed in range(3):
            x, y = batch(seed)
            F.cross_entropy(model(x.requires_grad_() * 2), y).backward()
        gradients.append([x.grad, *(p.grad for p in model.parameters())])
    assert_same(*gradients)
    assert len(surveys) == 1


def test_an_unused_result_gives_no_gradient():
    a, b = tb.ones(2, requires_grad=True), tb.ones(2, requires_grad=True)
    both = strict(lambda: (a * a, (a * b).exp()))
    both()[0].sum().backward()
    assert a.grad.tolist() == [2, 2] and b.grad is None
    sum(both()).sum().backward()
    assert_same([a.grad, b.grad], [4 + tb.ones(2).exp(), tb.ones(2).exp()])


def test_misuse_of_a_compiled_graph_is_an_error():
    model, x = strict(network()), batch()[0]
    with pytest.raises(RuntimeError, match="create_graph"):
        model(x).sum().backward(create_graph=True)
    loss = model(x).sum()
    loss.backward(retain_graph=True)
    loss.backward()
    with pytest.raises(RuntimeError, match="second time"):
        loss.backward()
    loss = model(x).sum()
    x += 1
    with pytest.raises(RuntimeError, match="modified"):
        loss.backward()


def test_a_result_may_be_changed_in_place_before_backward():
    x = tb.ones(2, requires_grad=True)
    y = strict(tb.tanh)(x)
    y *= 3
    y.sum().backward()
    assert_same(x.grad, 3 / tb.ones(2).cosh() ** 2)


def test_numpy_cannot_spoil_what_backward_reads():
    gradients = []
    for model in strict(network()), network():
        x = np.arange(16, dtype=np.float32).reshape(4, 4)[:, ::2] / 16
        loss = model(x).sum()
        x[...] = 0
        loss.backward()
        gradients.append(model[0].weight.grad)
    assert_same(*gradients)


def test_backward_into_an_outside_graph_runs_eagerly():
    x = tb.ones(2, requires_grad=True)
    with pytest.warns(UserWarning, match="outside"):
        tb.compile(lambda y: y.sum().backward())(x * 3)
    assert x.grad.tolist() == [3, 3]


def test_a_compiled_module_is_still_the_module():
    plain, x = network(), batch()[0]
    model = strict(plain)
    assert isinstance(model, nn.Sequential) and model[0] is plain[0] and len(model[:2]) == 2
    assert repr(model) == repr(plain)
    assert model.eval() is model and not plain.training
    outer = nn.Sequential(model)
    assert list(outer.state_dict()) == [f"0.{key}" for key in plain.state_dict()]
    for twin in copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert_same(twin(x), plain(x))
        assert twin.native_calls == 1 and twin[0].weight is not plain[0].weight
    assert_same(strict(outer)(x), plain(x))
    assert model.traces == 0


def test_a_method_compiles_once_for_like_instances():
    class Scale(nn.Module):
        def __init__(self, factor):
            super().__init__()
            self.factor = tb.tensor(factor)

        @tb.compile(fullgraph=True, mode="max-autotune", dynamic=False)
        def forward(self, x):
            return x * self.factor

    assert [Scale(factor)(tb.ones(1)).item() for factor in (2.0, 3.0)] == [2, 3]
    assert Scale.forward.traces == 1


def test_what_compile_takes(monkeypatch):
    assert tb.compile(network, disable=True) is network
    with pytest.raises(TypeError, match="class Linear"):
        tb.compile(nn.Linear)
    with pytest.raises(TypeError, match="fulgraph"):
        tb.compile(network, fulgraph=True)
    monkeypatch.delitem(sys.modules, "tinygrad_bp.compiler.native")
    monkeypatch.delattr(tb.compiler, "native")
    monkeypatch.setitem(sys.modules, "llvmlite", None)
    with pytest.raises(ImportError, match="needs llvmlite.*pip install"):
        tb.compile(network)


# Running eagerly


def test_a_refusal_warns_once_at_the_line_and_is_seldom_tried_again(surveys):
    @tb.compile
    def listed(x):
        return (x + 1).tolist()

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert all(listed(tb.zeros(1)) == [1] for _ in range(100))
    (warning,) = caught
    assert warning.filename == __file__
    assert warning.lineno == listed.__wrapped__.__code__.co_firstlineno + 2
    assert len(surveys) <= 5


def test_fullgraph_raises_before_anything_has_changed():
    weight, log = tb.ones(2, requires_grad=True), []

    @strict
    def step():
        weight.sum().backward()
        weight.data.sub_(1)
        log.append(1)

    with pytest.raises(RuntimeError, match="changes `log`"):
        step()
    assert (weight.tolist(), weight.grad, log) == ([1, 1], None, [])


def test_a_state_that_keeps_changing_is_refused():
    def counting(model, optimizer, x, y):
        state = optimizer.state[model[0].weight]
        state["count"] = state.get("count", 0) + 1

    with pytest.warns(UserWarning, match="on every call"):
        Twins(counting, wrapper=tb.compile).steps(8)


def test_the_number_of_traces_is_bounded(monkeypatch):
    monkeypatch.setattr(calling, "MOST_TRACES", 2)
    double = tb.compile(lambda x: x * 2)
    with pytest.warns(UserWarning, match="2 times"):
        for size in 1, 2, 3, 1:
            assert double(tb.ones(size)).tolist() == [2] * size
    assert (double.traces, double.native_calls, double.eager_calls) == (2, 3, 1)


# Many calls


def test_threads_share_compiled_functions():
    plain = network()
    functions, results = [strict(plain), strict(plain)], {}

    def work(seed):
        with tb.no_grad():
            results[seed] = [functions[seed % 2](batch(seed)[0]) for _ in range(50)]

    threads = [threading.Thread(target=work, args=(seed,)) for seed in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for seed in range(4):
        assert_same(results[seed], [plain(batch(seed)[0])] * 50)


def test_calls_leave_nothing_behind():
    step, model = Twins().steps().compiled, strict(network())
    x, y = batch()
    model(x).sum().backward()
    gc.collect()
    gc.disable()
    try:
        blocks = sys.getallocatedblocks()
        for _ in range(1000):
            step(x[:], y)
            model(x).sum().backward()
        assert sys.getallocatedblocks() - blocks < 500
    finally:
        gc.enable()


def test_over_takes_many_steps_and_stops_short_of_a_bad_one():
    twins = Twins().steps()
    xs, ys = (np.stack([batch(seed)[part].numpy() for seed in range(4)]) for part in (0, 1))
    ys[3, 0] = 7
    order = np.array([0, 1, 2] * 10 + [3, 0])
    done, losses = twins.compiled.over([xs, ys], order[:30])
    assert done == 30
    assert_same(losses.tolist(), [twins.both[1].step(*batch(n)).item() for n in order[:30]])
    twins.agree()
    assert twins.compiled.over([xs, ys], order[28:])[0] == 2
    with pytest.raises(IndexError):
        twins.compiled.over([xs, ys], order[30:])
