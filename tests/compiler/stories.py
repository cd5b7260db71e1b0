"""Stories that hold compiled code to eager's results on data that it was not traced with."""

import numpy as np

import tinygrad_bp as tb
from tests.compiler.programs import backward
from tests.compiler.twins import step_of
from tests.op_samples import SAMPLES
from tinygrad_bp import nn


def of_op(op):
    """All the samples of an op record in one function, forward and backward."""
    samples = [(sample.inputs, sample.options) for sample in SAMPLES[op]]
    options = [options for _, options in samples]

    def apply(inputs):
        results = [op(*each, **chosen) for each, chosen in zip(inputs, options, strict=True)]
        backward(results)
        return [result.detach().clone() for result in results]

    def story(twin):
        rng = np.random.default_rng(0)

        def vary(x):
            if not isinstance(x, np.ndarray):
                return x
            if x.dtype.kind != "f":
                return tb.tensor(x)
            nearby = x * rng.uniform(0.9, 1.1, x.shape)
            return tb.tensor(nearby, dtype=twin.dtype, requires_grad=True)

        function = twin.compile(apply)
        for call in (lambda *args: args[0](*args[1:]), twin.natively):
            inputs = [list(map(vary, each)) for each, _ in samples]
            yield call(function, inputs), inputs

    return story


def tensors_in(result):
    if isinstance(result, tuple):
        return [tensor for part in result for tensor in tensors_in(part)]
    return [result]


def of_module(make_module, make_inputs):
    """A module compiled by itself, with the backward pass outside."""

    def story(twin):
        module = make_module()
        forward = twin.compile(module)
        for number in range(3):
            inputs = make_inputs()
            result = twin.natively(forward, *inputs) if number == 2 else forward(*inputs)
            backward(tensors_in(result))
            yield result, inputs, module

    return story


def of_training(make, steps=5):
    """Whole steps. `make()` returns a model, a loss, an optimizer and a maker of batches."""

    def story(twin):
        model, loss_fn, optimizer, batch = make()
        step = twin.compile(step_of(model, loss_fn, optimizer))
        for number in range(steps):
            loss = twin.natively(step, *batch()) if number >= 2 else step(*batch())
            yield loss, model, optimizer

    return story


def of_optimizer(make_optimizer, clip=None):
    """An odd-sized network under an optimizer, with `clip(parameters)` before each update."""

    def story(twin):
        model = nn.Sequential(nn.Linear(7, 19), nn.Tanh(), nn.Linear(19, 3))
        optimizer = make_optimizer(model.parameters())

        def learn(x, y):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(x), y)
            loss.backward()
            norm = clip(model.parameters()) if clip else None
            optimizer.step()
            return loss, norm

        step = twin.compile(learn)
        for size in (1, 1, 0.1, 3, 0.1, 3):
            yield step(size * tb.randn(11, 7), tb.randint(3, (11,))), model, optimizer
        optimizer.param_groups[0]["lr"] /= 2
        yield twin.natively(step, tb.randn(11, 7), tb.randint(3, (11,))), model, optimizer

    return story
