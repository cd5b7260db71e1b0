"""What a compiled call may change besides numbers, and how the library's tools see it."""

import numpy as np
import pytest

import tinygrad_bp as tb
from tinygrad_bp import nn, optim
from tinygrad_bp.compiler.calling import function as calling

pytestmark = pytest.mark.filterwarnings("error")


def strict(function):
    return tb.compile(function, fullgraph=True)


def plain(function):
    return function


def both(story):
    """Tell a story with and without compile, and compare the numbers that it returns."""
    told = []
    for wrap in strict, plain:
        tb.manual_seed(0)
        told.append(tb.cat([tb.as_tensor(x).detach().double().reshape(-1) for x in story(wrap)]))
    np.testing.assert_allclose(told[0].numpy(), told[1].numpy(), rtol=1e-4, atol=1e-6)


def test_steps_may_set_the_mode():
    def story(wrap):
        model = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3))

        @wrap
        def run(x, training):
            with tb.no_grad():
                return model.train(training)(x)

        for training in [True, True, False, True, False, False] * 3:
            yield run(tb.randn(4, 2), training)
            yield [layer.training for layer in model.modules()]
        assert wrap is plain or (run.traces, run.eager_calls) == (4, 0)

    both(story)


def test_train_after_eval_needs_no_new_trace():
    model = strict(nn.Sequential(nn.Linear(2, 2), nn.Dropout()))
    model(tb.ones(2))
    model.eval().train()(tb.ones(2))
    assert model.traces == 1


@pytest.mark.parametrize(
    "rule", [lambda old, given: given, lambda old, given: old * 0.9, lambda old, given: 0.1]
)
def test_a_step_may_set_its_learning_rate(rule):
    def story(wrap):
        weight = tb.ones(2, requires_grad=True)
        optimizer = optim.Adam([weight], lr=0.1)
        (group,) = optimizer.param_groups

        @wrap
        def step(lr):
            group["lr"], group["betas"] = rule(group["lr"], lr), (0.9, 0.999)
            optimizer.zero_grad()
            weight.square().sum().backward()
            optimizer.step()

        for number in range(1, 25):
            assert step(0.1 / number) is None and type(group["lr"]) is float
            yield from (weight.clone(), group["lr"], group["betas"])
            if number % 5 == 0:
                group.update(lr=0.3, betas=(0.5, 0.9))
        assert wrap is plain or step.eager_calls == 1

    both(story)


def test_a_buffer_may_be_replaced_by_a_like_one(monkeypatch):
    class Average(nn.Module):
        def __init__(self):
            self.register_buffer("mean", tb.zeros(2))

        def forward(self, x):
            self.mean = 0.9 * self.mean + 0.1 * x
            return x - self.mean

    def story(wrap):
        model, kept = wrap(Average()), []
        for number in range(9):
            yield model(tb.randn(2))
            if number < 4:
                kept.append(model.mean if number % 2 else model.mean[:1])
            if number == 6 and wrap is strict:
                monkeypatch.setattr(calling, "survey", None)  # none is needed any more
        yield from (*kept, model.state_dict()["mean"])

    both(story)


def test_an_argument_may_be_made_to_require_grad():
    def story(wrap):
        model = nn.Sequential(nn.Linear(2, 3), nn.Tanh())

        @wrap
        def attack(x):
            model(x.requires_grad_()).sum().backward()
            return x.grad.sign()

        @wrap
        def slope(x):
            x.requires_grad = True
            return tb.autograd.grad(model(x).sum(), x, create_graph=True)[0]

        for _ in range(3):
            x, y = tb.randn(2), tb.randn(4, 2)[1]
            yield from (attack(x), attack(x), x.grad, x.requires_grad)
            slope(y).square().sum().backward()
            yield from (y.grad, model[0].weight.grad.clone())

    both(story)


def test_an_old_gradient_is_there_for_a_branch_that_comes_later():
    def story(wrap):
        weight = tb.ones(2, requires_grad=True)
        weight.grad = tb.ones(2)

        @wrap
        def step(x):
            old, weight.grad = weight.grad.clone(), None
            (weight * x).sum().backward()
            if weight.grad.sum() > 10:
                weight.grad = old

        for size in 1, 2, 3, 50:
            step(tb.ones(2) * size)
        yield weight.grad

    both(story)


def test_new_data_for_an_argument_leaves_the_old_alone():
    @strict
    def advance(x):
        x.data = x + 1

    x = tb.zeros(2)
    x.label = "x"
    advance(x)
    x = tb.zeros(2)
    old = x.detach()
    advance(x)
    assert (old.tolist(), x.tolist()) == ([0, 0], [1, 1])


def test_an_argument_may_gain_an_attribute_that_getattr_asks_for():
    scaled, x = strict(lambda x: x * getattr(x, "scale", 1)), tb.ones(1)
    assert scaled(x).item() == 1
    x.scale = 3
    assert scaled(x).item() == 3


def test_a_hook_on_a_weight_that_the_step_unfreezes():
    def story(wrap):
        weight, factor = tb.ones(2, requires_grad=True), [2]
        weight.register_hook(lambda gradient: gradient * factor[0])
        weight.requires_grad_(False)

        @wrap
        def step():
            weight.grad = None
            weight.requires_grad_().sum().backward()
            weight.requires_grad_(False)

        for factor[0] in 2, 2, 2, 3:
            step()
            yield weight.grad

    both(story)


def test_an_operator_that_is_replaced_later(monkeypatch):
    total, x = strict(lambda x: x + x), tb.tensor([3.0])
    assert total(x).item() == 6
    monkeypatch.setattr(tb.Tensor, "__add__", lambda a, b: a * b)
    assert total(x).item() == 9


def test_a_float_argument_that_is_overwritten_with_its_own_value():
    @tb.compile
    def reset(rates):
        rates[0] = 1.0
        return tb.ones(1) * rates[1]

    with pytest.warns(UserWarning, match="runs eagerly"):
        for rates in [1.0, 1.0], [1.0, 2.0], [5.0, 3.0]:
            assert reset(rates).item() == rates[1] and rates[0] == 1


def test_a_list_from_outside_comes_back_itself():
    sizes = [1, 2]
    with pytest.warns(UserWarning, match="did not make"):
        assert tb.compile(lambda: sizes)() is sizes


def test_refusals_say_what_to_write(monkeypatch):
    with pytest.raises(RuntimeError, match="isinstance"):
        strict(lambda x: type(x) is tb.Tensor)(tb.ones(1))
    with pytest.raises(RuntimeError, match=r"\.item\(\)"):
        strict(lambda x: float(x))(tb.ones(1))
    monkeypatch.setattr(calling, "MOST_TRACES", 2)
    shift = strict(lambda x, size, count: x + count)
    with pytest.raises(RuntimeError, match="int argument `count`"):
        for count in range(3):
            shift(tb.ones(1), 1, count)


def test_the_checker_sees_the_plain_function():
    data = np.array([1.0, -2.0])

    def loss(w):
        hidden = np.tanh(w * data)
        return np.sum(hidden**2)

    reports = [
        str(tb.check(f, ([0.3, 0.1],), {"hidden": [1.0, 1.0]})) for f in (loss, strict(loss))
    ]
    assert reports[0] == reports[1]
    inner = strict(loss)
    assert tb.check(lambda w: inner(w), ([0.3, 0.1],)).verdict == "pass"


def test_the_tools_take_a_compiled_model():
    network, x = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 1)), tb.ones(2)
    model, optimizer = strict(network), optim.SGD(network.parameters(), lr=0.1)

    @strict
    def step():
        optimizer.zero_grad()
        model(x).sum().backward()
        optimizer.step()

    for _ in range(3):
        step()
    assert tb.check(lambda: model(x).sum(), model).verdict == "pass"
    assert tb.check_step(lambda: model(x).sum(), model, step, 0.1).verdict == "pass"
    step()
    assert (step.traces, step.native_calls) == (1, 3)
    point = tb.ones(2, dtype=tb.float64, requires_grad=True)
    assert tb.autograd.gradcheck(model.double(), point)
    assert tb.autograd.gradgradcheck(model, point)
    pytest.importorskip("graphviz")
    assert tb.draw_network(model, [1, 2]).source == tb.draw_network(network, [1, 2]).source


def test_a_tensor_replaced_before_every_call_gets_one_warning():
    state = {"scale": tb.ones(2)}
    scaled = strict(lambda x: x * state["scale"])
    with pytest.warns(UserWarning, match="keep being replaced") as warned:
        for number in range(100):
            state["scale"] = tb.full((2,), float(number))
            assert scaled(tb.ones(2)).tolist() == [number, number]
    assert [warning.filename for warning in warned] == [__file__]
    assert (scaled.traces, scaled.eager_calls) == (1, 0)


def test_a_tensor_replaced_now_and_then_gets_none():
    state = {"scale": tb.ones(2)}
    scaled = strict(lambda x: x * state["scale"])
    for number in range(100):
        state["scale"] = tb.full((2,), float(number))
        assert [scaled(tb.ones(2)).sum().item() for _ in range(5)] == [2 * number] * 5


def test_a_loop_that_writes_rows_does_not_copy_the_whole_for_each():
    def passes_over_the_whole(length):
        @strict
        def recur(rows):
            states = tb.zeros(length, 8)
            for number, row in enumerate(rows):
                states[number] = (states[number - 1] + row).tanh()
            states.sum().backward()

        recur(tb.randn(length, 8, requires_grad=True))
        steps = recur._launches[0].wiring.starter.program.steps
        return sum(np.prod(step.work.shape) > 8 for step in steps)

    assert passes_over_the_whole(20) == passes_over_the_whole(5)
