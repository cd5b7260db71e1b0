"""Every model of examples/ and benchmarks/, trained by compiled steps, against eager."""

from itertools import cycle

import tinygrad_bp as tb
import tinygrad_bp.nn.functional as F
from benchmarks.workloads import TABLES
from examples import diabetes, digits_cnn, moons, transformer, xor
from tests.compiler import stories
from tests.compiler.twins import agree, agree_natively, in_turn
from tinygrad_bp import optim

# Adam divides a gradient by its own size, so where one is nearly zero, it turns rounding errors
# into whole steps. A larger eps keeps the comparison about the compiler.
EPS = 1e-3


def xor_network():
    model = xor.make_network().to(tb.get_default_dtype())
    optimizer = optim.CorrectionSGD(model.parameters(), lr=0.5, correction=0.1)
    return model, xor.half_squared_error, optimizer, lambda: (tb.rand(1, 3), tb.rand(1, 1))


def diabetes_network():
    model = diabetes.described_network().to(tb.get_default_dtype())
    optimizer = optim.SGD(model.parameters(), lr=0.001)
    return model, diabetes.half_mse, optimizer, lambda: (tb.randn(309, 10), tb.rand(309, 1))


def digits_network():
    def loss_fn(scores, labels):
        return F.cross_entropy(scores, labels, label_smoothing=0.1)

    model = digits_cnn.Net()
    optimizer = optim.Adam(model.parameters(), lr=0.005, eps=EPS)
    return model, loss_fn, optimizer, lambda: (tb.rand(8, 1, 8, 8), tb.randint(10, (8,)))


def from_benchmark(workload):
    def make():
        problem = workload.build(tb)
        optimizer = problem.make_optimizer(problem.model.parameters())
        if "eps" in optimizer.defaults:
            optimizer.param_groups[0]["eps"] = EPS
        batches = cycle(problem.batches)

        def tensor(array):
            return tb.tensor(array, dtype=tb.get_default_dtype() if array.dtype == "f" else None)

        return problem.model, problem.loss_fn, optimizer, lambda: map(tensor, next(batches))

    return make


MODELS = {make.__name__: make for make in (xor_network, diabetes_network, digits_network)}
MODELS |= {name: from_benchmark(workload) for name, workload in TABLES["compiled"].items()}


@in_turn(MODELS)
def test_training(case, dtype, target):
    agree_natively(stories.of_training(case, steps=4), dtype, target)


@in_turn({"transformer": transformer})
def test_a_step_that_draws_its_own_batch(case, dtype, target):
    def story(twin):
        model, codes = case.Transformer(20), tb.randint(20, (500,))
        optimizer = optim.Adam(model.parameters(), lr=0.01, eps=EPS)

        def learn():
            loss = transformer.loss_on_random_windows(model, codes, windows=4)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            return loss

        step = twin.compile(learn)
        yield step(), step(), twin.natively(step), twin.natively(step), model, optimizer

    agree_natively(story, dtype, target)


def test_a_network_of_scalars_runs_eagerly_with_one_warning():
    def story(twin):
        network = moons.Network(width=3)
        forward = twin.compile(network)
        for point in ([0.5, 1.0], [-1.0, 0.25]):
            output = forward(point)
            output.backward()
            yield output, network

    _, warned = agree(story, fullgraph=False)
    assert len(warned) == 1
