"""What a compiler could get silently wrong. Each story must end as it does without `compile`.

`native` stories may never fall back. Those under `warns` must, with one warning.
"""

import contextlib
import copy
import math
import random
import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np

import tinygrad_bp as tb
import tinygrad_bp.nn.functional as F
from tests.compiler.twins import either_way, native, outcome, step_of, warns
from tinygrad_bp import nn, optim
from tinygrad_bp.optim import lr_scheduler

SCALE = 2.0


def batch(rows=5):
    return tb.randn(rows, 3), tb.randint(2, (rows,))


class Training:
    """A classifier, its optimizer and the compiled step, which has already run natively."""

    def __init__(self, twin, *layers, make_optimizer=None):
        self.twin = twin
        self.model = nn.Sequential(nn.Linear(3, 2), *layers)
        make_optimizer = make_optimizer or (lambda weights: optim.SGD(weights, 0.1, momentum=0.9))
        self.optimizer = make_optimizer(self.model.parameters())
        self.step = twin.compile(step_of(self.model, F.cross_entropy, self.optimizer))
        self.run()

    def run(self):
        """Steps that may trace, and then one that may not."""
        return [self.step(*batch()) for _ in range(2)], self.run_natively()

    def run_natively(self):
        return self.twin.natively(self.step, *batch()), self.model, self.optimizer


# ---- Settings that change without a new trace ----


@native
def test_a_learning_rate_changed_by_hand(twin):
    training = Training(twin)
    for rate in (0.5, 0.0, 0.003):
        training.optimizer.param_groups[0]["lr"] = rate
        yield training.run_natively()


@native
def test_a_scheduler(twin):
    training = Training(twin, make_optimizer=lambda weights: optim.AdamW(weights, lr=0.1))
    scheduler = lr_scheduler.ExponentialLR(training.optimizer, 0.5)
    yield training.run()
    for _ in range(4):
        scheduler.step()
        yield training.run_natively()


@native
def test_one_cycle_moves_the_momentum_too(twin):
    for make_optimizer in (None, optim.Adam):
        training = Training(twin, make_optimizer=make_optimizer)
        scheduler = lr_scheduler.OneCycleLR(training.optimizer, max_lr=0.3, total_steps=8)
        yield training.run()
        for _ in range(6):
            scheduler.step()
            yield training.run_natively()


@native
def test_weights_loaded_or_changed_in_place(twin):
    training = Training(twin)
    saved = copy.deepcopy((training.model.state_dict(), training.optimizer.state_dict()))
    yield training.run_natively()
    training.model.load_state_dict(saved[0])
    yield training.run_natively()
    training.optimizer.load_state_dict(saved[1])
    yield training.run_natively()
    training.model[0].weight.data.mul_(0.5)
    training.model[0].bias.detach().numpy()[:] = 3
    yield training.run_natively()
    training.model[0].weight.data = tb.randn(2, 3)
    yield training.run_natively()


# ---- Changes to the model and the optimizer ----


@native
def test_weight_decay_switched_on(twin):
    training = Training(twin)
    for decay in (0.0, 0.5):
        training.optimizer.param_groups[0]["weight_decay"] = decay
        yield training.run()


@native
def test_train_and_eval_with_dropout_and_batch_norm(twin):
    training = Training(twin, nn.Dropout(0.3), nn.BatchNorm1d(2))
    training.model.train()
    yield training.run()
    training.model.eval()
    yield training.run()
    training.model.train()
    yield training.run_natively()


@native
def test_a_step_that_calls_train_itself(twin):
    model = nn.Sequential(nn.Linear(3, 2), nn.Dropout(0.3))
    learn = step_of(model, F.cross_entropy, optim.SGD(model.parameters(), lr=0.1))

    def step(x, y):
        model.train()
        return learn(x, y)

    step = twin.compile(step)
    for _ in range(3):
        yield [step(*batch()) for _ in range(3)], model, model.training
        model.eval()


@native
def test_seeding_restarts_dropout(twin):
    drop = twin.compile(nn.Dropout(0.5))
    for seed in (1, 2, 1):
        tb.manual_seed(seed)
        yield drop(tb.ones(40)), tb.rand(3), drop(tb.ones(40))


@native
def test_a_parameter_frozen_and_thawed(twin):
    training = Training(twin)
    for trainable in (False, True):
        training.model[0].bias.requires_grad_(trainable)
        yield training.run()


@native
def test_a_parameter_replaced(twin):
    training = Training(twin)
    old = training.model[0].bias
    training.model[0].bias = nn.Parameter(tb.ones(2))  # which the optimizer does not know
    yield training.run(), old
    training.optimizer.add_param_group({"params": [training.model[0].bias], "lr": 0.7})
    yield training.run(), old


@native
def test_a_layer_added_or_replaced(twin):
    model = nn.Sequential(nn.Tanh())
    forward = twin.compile(model)
    yield forward(tb.randn(3))
    model.append(nn.ReLU())
    yield forward(tb.randn(3))
    model[0] = nn.Sigmoid()
    yield forward(tb.randn(3))


@native
def test_a_forward_hook_added_and_removed(twin):
    training = Training(twin)
    handle = training.model[0].register_forward_hook(lambda module, inputs, output: output * 3)
    yield training.run()
    handle.remove()
    yield training.run()


@either_way
def test_a_gradient_hook_added_and_removed(twin):
    training = Training(twin)
    handle = training.model[0].weight.register_hook(lambda gradient: gradient * 3)
    yield [training.step(*batch()) for _ in range(2)], training.model
    handle.remove()
    yield training.step(*batch()), training.model


@native
def test_a_method_replaced_on_the_class(twin):
    class Layer(nn.Module):
        def forward(self, x):
            return x + 1

    forward = twin.compile(Layer())
    yield forward(tb.ones(2))
    Layer.forward = lambda self, x: x * 5
    yield forward(tb.ones(2))


@native
def test_gradients_add_up_without_zero_grad(twin):
    model = nn.Linear(3, 2)
    accumulate = twin.compile(lambda x, y: F.cross_entropy(model(x), y).backward())
    for clear in (lambda: None, lambda: model.zero_grad(set_to_none=False), model.zero_grad):
        for _ in range(2):
            yield accumulate(*batch()), model
        clear()


@native
def test_no_grad_around_a_compiled_model(twin):
    model = nn.Linear(3, 2)
    forward = twin.compile(model)
    for tracking in (True, False, True):
        with tb.set_grad_enabled(tracking):
            output = forward(tb.randn(4, 3))
        if tracking:
            output.square().sum().backward()
        yield output, output.requires_grad, model


@native
def test_two_forward_calls_before_one_backward(twin):
    model = nn.Sequential(nn.Linear(3, 2), nn.Tanh())
    forward = twin.compile(model)
    for _ in range(2):
        first, second = forward(tb.randn(4, 3)), forward(tb.randn(4, 3))
        (first * second).sum().backward()
        yield first, second, model


# ---- What Python reads ----


@native
def test_a_global(twin):
    scale = twin.compile(lambda x: x * SCALE)
    yield scale(tb.ones(2))
    with mock.patch.object(sys.modules[__name__], "SCALE", 7.0):
        yield scale(tb.ones(2))
    yield scale(tb.ones(2))


@native
def test_a_closure_variable(twin):
    factor = 2
    scale = twin.compile(lambda x: x * factor)
    for new in (2, 2.0, 0.0, -0.0, tb.tensor(4)):
        factor = new
        result = scale(tb.arange(1, 3))
        yield result, 1 / result


@native
def test_an_attribute_a_list_item_and_a_dict_entry(twin):
    settings = SimpleNamespace(shift=1.0, factors=[2.0, 3.0], named={"power": 2})
    apply = twin.compile(
        lambda x: (x + settings.shift) ** settings.named["power"] * sum(settings.factors)
    )
    yield apply(tb.ones(2))
    settings.shift = 5.0
    yield apply(tb.ones(2))
    settings.factors[1] = -4.0
    yield apply(tb.ones(2))
    settings.factors.append(10.0)
    yield apply(tb.ones(2))
    settings.named["power"] = 3
    yield apply(tb.ones(2))


@native
def test_a_numpy_array_changed_in_place(twin):
    table = np.ones(3, np.float32)
    scale = twin.compile(lambda x: x * tb.tensor(table))
    yield scale(tb.ones(3))
    table[1] = 9
    yield scale(tb.ones(3))


@native
def test_a_float_argument_that_changes_on_every_call(twin):
    scale = twin.compile(lambda x, factor: x * factor)
    for factor in range(100):
        yield scale(tb.ones(2), factor / 7)
    yield twin.natively(scale, tb.ones(2), 1e9)


@native
def test_a_float_argument_of_numpys(twin):
    scale = twin.compile(lambda x, factor: (x * factor, factor - x, factor / 2))
    for factor in [*np.linspace(0, 1, 30), 0.3, 0.4]:
        yield scale(tb.ones(2), factor)
    yield twin.natively(scale, tb.ones(2), np.float64(7))


@native
def test_a_float_argument_that_is_minus_zero(twin):
    signed = twin.compile(lambda x, sign: x * math.copysign(1, sign))
    for sign in (1.0, 0.0, -0.0, 0.0):
        yield signed(tb.ones(2), sign)


@native
def test_a_float_argument_that_integers_cannot_hold(twin):
    fill = twin.compile(lambda x, value: x.masked_fill(x > 1, value))
    for value in (1.0, 2.0, math.inf, 1e30, 3.0):
        yield outcome(fill, tb.arange(4), value)


@native
def test_a_context_that_does_nothing(twin):
    context = contextlib.nullcontext()

    @twin.compile
    def double(x):
        with context:
            return x * 2

    yield double(tb.randn(2))


@native
def test_a_float_argument_that_turns_a_branch_of_the_backward_pass(twin):
    power = twin.compile(lambda x, exponent: x**exponent)
    for exponent in (1.5, 2.5, 0.0, 3.5):
        x = tb.tensor([0.0, 2.0], requires_grad=True)
        power(x, exponent).sum().backward()
        yield x


@native
def test_a_change_that_first_comes_at_call_1000(twin):
    settings = {"factor": 2.0}
    apply = twin.compile(lambda x, shift: x * settings["factor"] + shift)
    x = tb.ones(2)
    yield sum(apply(x, 1.0) for _ in range(999))
    settings["factor"] = 3.0
    yield apply(x, 1.0)
    yield apply(x, 4.0)


@native
def test_the_default_dtype(twin):
    shift = twin.compile(lambda x: x + tb.ones(2) / 3)
    yield shift(tb.arange(2))
    tb.set_default_dtype(tb.float64)
    yield shift(tb.arange(2))


# ---- Arguments and results ----


@native
def test_a_new_shape_or_dtype(twin):
    centre = twin.compile(lambda x: x * 2 - x.sum(0))
    for x in (tb.randn(4, 3), tb.randn(3, 4), tb.randn(4, 3).double(), tb.randint(9, (4, 3))):
        yield centre(x)
    yield twin.natively(centre, tb.randn(4, 3))


@native
def test_arguments_that_are_not_contiguous(twin):
    apply = twin.compile(lambda x: x.reshape(-1) * tb.arange(9))
    big = tb.randn(6, 6)
    for x in (tb.randn(3, 3), tb.randn(3, 3).t(), big[::2, 1::2], tb.randn(3).expand(3, 3)):
        yield apply(x)
    yield twin.natively(apply, big[1::2, ::2])


def add_then_multiply(a, b):
    a += 1
    return a * b


@native
def test_one_tensor_as_two_arguments(twin):
    apply = twin.compile(add_then_multiply)
    a, b = tb.randn(4), tb.randn(4)
    for pair in ((a, b), (a, a), (b, a)):
        yield apply(*pair), a, b


@either_way
def test_arguments_that_overlap(twin):
    apply = twin.compile(add_then_multiply)
    x = tb.randn(8)
    for a, b in ((x[:4], x[4:]), (x[:4], x[1:5]), (x[2:6], x[:4]), (x[:4], x[:4])):
        yield apply(a, b), x


@either_way
def test_an_argument_that_is_also_reached_through_the_closure(twin):
    total = tb.zeros(4)
    apply = twin.compile(lambda x: add_then_multiply(total, x))
    for x in (tb.randn(4), total, total.view(4), tb.randn(4)):
        yield apply(x), total


@native
def test_earlier_results_and_gradients_are_never_overwritten(twin):
    training = Training(twin)
    kept = []
    for _ in range(6):
        loss, gradient = training.step(*batch()), training.model[0].weight.grad
        kept.append([loss, gradient, training.step(*batch()).detach().numpy()])
    yield kept


@native
def test_a_result_that_is_a_view_of_an_argument(twin):
    split = twin.compile(lambda x: (x[1:], x * 2))
    for _ in range(2):
        x = tb.randn(3)
        tail, doubled = split(x)
        tail.zero_()
        yield x, doubled


@native
def test_a_write_is_seen_by_a_graph_that_needs_the_old_value(twin):
    training = Training(twin)
    penalty = training.model[0].weight.square().sum()
    training.run_natively()
    yield isinstance(outcome(penalty.backward), RuntimeError)


# ---- Data that reaches Python ----


@native
def test_item_as_the_result(twin):
    mean = twin.compile(lambda x: (x.sum().item() / len(x), (x > 0).sum().item()))
    yield mean(tb.randn(5))
    yield twin.natively(mean, tb.randn(5))


@either_way
def test_an_item_that_outgrows_64_bits(twin):
    square = twin.compile(lambda n: n.item() * n.item())
    for n in (3, 2**31, 2**40):
        yield str(square(tb.tensor(n)))


@native
def test_an_inverse_root_of_special_numbers(twin):
    inverse_root = twin.compile(lambda x: x**-0.5)
    yield inverse_root(tb.tensor([4.0, 0.0, -0.0, -1.0, math.inf, -math.inf]))


@warns("another name")
def test_a_gradient_that_is_also_held_in_a_variable(twin):
    x = tb.ones(2, requires_grad=True)
    x.grad = held = tb.zeros(2)

    @twin.compile
    def step():
        (x * x).sum().backward()  # blamed
        return held.sum()

    yield step(), step(), x


@native
def test_a_branch_on_data(twin):
    def fold(x):
        return x * 2 if x.sum() > 0 else x - 1

    fold = twin.compile(fold)
    for sign in (1, 1, -1, 1, -1):
        yield fold(sign * tb.rand(3))


@native
def test_a_branch_that_turns_after_a_write_and_a_draw(twin):
    total = tb.zeros(3)

    def add(x):
        total.add_(x + tb.rand(3))
        if x.sum().item() < 0:
            total.mul_(2)

    add = twin.compile(add)
    for sign in (1, 1, -1, 1, -1):
        yield add(sign * tb.ones(3)), total


@either_way
def test_a_shape_that_depends_on_data(twin):
    positives = twin.compile(lambda x: x[x > 0] * 2)
    for _ in range(4):
        yield positives(tb.randn(6))


@warns("Python list")
def test_tolist(twin):
    def scale(x):
        return x * max(x.tolist())  # blamed

    scale = twin.compile(scale)
    for _ in range(3):
        yield scale(tb.randn(3))


# ---- Effects outside tensors ----


@warns("random")
def test_pythons_random_numbers(twin):
    def jitter(x):
        return x + random.random()  # blamed

    jitter = twin.compile(jitter)
    yield [jitter(tb.ones(2)) for _ in range(3)], random.random()


@warns("random")
def test_numpys_random_numbers(twin):
    def jitter(x):
        return x + np.random.rand()  # blamed

    jitter = twin.compile(jitter)
    yield [jitter(tb.ones(2)) for _ in range(3)], np.random.rand()


@warns("Generator")
def test_a_numpy_generator(twin):
    rng = np.random.default_rng(0)

    def jitter(x):
        return x + rng.random()  # blamed

    jitter = twin.compile(jitter)
    yield [jitter(tb.ones(2)) for _ in range(3)], rng.random()


@warns("print")
def test_print(twin):
    def report(x):
        print("called")  # blamed
        return x * 2

    report = twin.compile(report)
    with mock.patch("sys.stdout") as stdout:
        results = [report(tb.ones(2)) for _ in range(3)]
    yield results, stdout.write.call_count


@warns("losses")
def test_a_fallback_repeats_no_half_step(twin):
    model = nn.Sequential(nn.Linear(3, 2), nn.Dropout(0.3), nn.BatchNorm1d(2))
    optimizer = optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    learn, losses = step_of(model, F.cross_entropy, optimizer), []

    def step(x, y):
        losses.append(learn(x, y).detach())  # blamed

    step = twin.compile(step)
    for _ in range(4):
        yield step(*batch()), losses, model, optimizer


@warns("calls")
def test_a_counter(twin):
    class Warming(nn.Module):
        calls = 0

        def forward(self, x):
            self.calls += 1  # blamed
            return x * min(self.calls, 3)

    model = Warming()
    forward = twin.compile(model)
    yield [forward(tb.ones(2)) for _ in range(5)], model.calls


@either_way
def test_a_tensor_kept_from_call_to_call(twin):
    state = {"hidden": tb.zeros(2)}

    def advance(x):
        state["hidden"] = (state["hidden"] + x).tanh()
        return state["hidden"]

    advance = twin.compile(advance)
    yield [advance(tb.randn(2)) for _ in range(4)], state


@either_way
def test_a_scheduler_stepped_inside(twin):
    model = nn.Linear(3, 2)
    optimizer = optim.SGD(model.parameters(), lr=0.5)
    scheduler = lr_scheduler.StepLR(optimizer, step_size=3, gamma=0.1)
    learn = step_of(model, F.cross_entropy, optimizer)
    step = twin.compile(lambda x, y: (learn(x, y), scheduler.step()))
    for _ in range(7):
        yield step(*batch()), model, optimizer


# ---- Errors ----


@native
def test_a_label_out_of_range(twin):
    training = Training(twin, nn.Dropout(0.3), nn.BatchNorm1d(2))
    for label in (2, -1, 2**40, -100):  # the last is ignore_index, and no error
        x, y = batch()
        y[3] = label
        yield outcome(training.step, x, y), training.model, training.optimizer
    yield training.run()


@native
def test_an_index_out_of_range(twin):
    table, counts = nn.Embedding(4, 2).requires_grad_(False), tb.zeros(4)

    def count(rows):
        counts[rows] += 1
        return counts[rows]

    for function in map(twin.compile, (table, count)):
        for row in (3, 4, -1, -5, 2**40, -(2**62), 1):
            yield outcome(function, tb.tensor([0, row])), counts


@native
def test_a_nan_gradient_of_a_finite_loss(twin):
    weight = nn.Parameter(tb.ones(2))
    optimizer = optim.SGD([weight], lr=0.01)

    def safe_root(x, y):
        return tb.where(x > 0, (x * x * weight).sqrt(), y).sum()

    step = twin.compile(step_of(lambda x: x, safe_root, optimizer))
    for entry in (1.0, 2.0, 3.0, 0.0, 4.0):
        yield outcome(step, tb.tensor([1.0, entry]), tb.zeros(2)), weight


@native
def test_nan_in_the_data_spreads_as_in_eager(twin):
    training = Training(twin, nn.ReLU())
    x, y = batch()
    x[0, 0] = tb.nan
    yield outcome(training.step, x, y), training.model, training.optimizer


@native
def test_a_wrong_shape_raises_eagers_error(twin):
    training = Training(twin)
    yield outcome(training.step, tb.randn(5, 4), batch()[1]), training.model
    yield training.run()
