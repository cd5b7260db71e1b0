"""Time the checker, the drawings and the exercises on inputs that grow tenfold.

Run `python -m benchmarks.tools [PATTERN]`. It prints a Markdown table. A time is the least CPU time
of a few runs on one thread, and memory is the peak that Python and NumPy allocate in one more.
Pictures are rendered as SVG. Each case is a function of a size, which prepares work and returns it.
"""

import argparse
import io
import re
import tempfile
import time
import timeit
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import tinygrad_bp as tb
from benchmarks.growth import peak_bytes
from tinygrad_bp import exercises, nn
from tinygrad_bp.exercises.exercise import load_course
from tinygrad_bp.training.history import History


def numpy_mlp(depth=3, width=8, batch=8):
    """Forward code, weights, and gradients that lack the slope of tanh in the hidden layers."""
    random = np.random.default_rng(0)
    x, y = random.normal(size=(2, batch, width))
    weights = [np.linalg.qr(random.normal(size=(width, width)))[0] for _ in range(depth)]

    def loss(weights):
        a = x
        for w in weights:
            a = np.tanh(a @ w)
        return np.mean((a - y) ** 2)

    def gradients(weights, mistaken):
        a = [x]
        for w in weights:
            a.append(np.tanh(a[-1] @ w))
        found, g = [], 2 * (a[-1] - y) / y.size
        for layer in reversed(range(depth)):
            delta = g if mistaken and layer < depth - 1 else g * (1 - a[layer + 1] ** 2)
            found.insert(0, a[layer].T @ delta)
            g = delta @ weights[layer].T
        return found

    return loss, weights, gradients


def check_by_hand(mistaken, **sizes):
    """Gradients by hand, of NumPy code."""
    loss, weights, gradients = numpy_mlp(**sizes)
    return lambda: tb.check(loss, (weights,), (gradients(weights, mistaken),))


def check_step(**sizes):
    loss, weights, gradients = numpy_mlp(**sizes)

    def step(weights):
        for w, gradient in zip(weights, gradients(weights, mistaken=False), strict=True):
            w -= 0.1 * gradient

    return lambda: tb.check_step(loss, (weights,), step, lr=0.1)


def check_loop(samples):
    """A neuron fitted one sample at a time, with a flipped sign."""
    x, y = np.random.default_rng(0).normal(size=(2, samples))

    def loss(w, b):
        return sum((np.tanh(w * x[i] + b) - y[i]) ** 2 for i in range(samples))

    a = np.tanh(0.3 * x + 0.1)
    delta = 2 * (a - y) * (1 - a * a)
    return lambda: tb.check(loss, (0.3, 0.1), (delta @ x, -delta.sum()))


def mlp(depth=2, width=8):
    layers = [layer for _ in range(depth) for layer in (nn.Linear(width, width), nn.ReLU())]
    return nn.Sequential(*layers)


def check_module(batch=16, **sizes):
    """Autodiff itself, by finite differences alone."""
    model = mlp(**sizes)
    x = tb.randn(batch, model[0].in_features)
    return lambda: tb.check(lambda: model(x).square().mean(), model)


def gradcheck(lib, entries):
    x = lib.randn(entries // 10, 10, dtype=lib.float64, requires_grad=True)
    return lambda: lib.autograd.gradcheck(lambda x: (x.tanh() * x).softmax(1), (x,))


def scalar_graph(samples):
    """Like each graph here: a loss after backward(), and names for what is in it."""
    w, b = tb.Value(0.3, label="w"), tb.Value(0.1, label="b")
    loss = sum(((w * x + b).tanh() - 1) ** 2 for x in np.linspace(-1, 1, samples).tolist())
    loss.backward()
    return loss, {}


def model_graph(**sizes):
    model = mlp(**sizes)
    loss = model(tb.randn(4, model[0].in_features)).sum()
    loss.backward()
    return loss, {"model": model}


def recurrent_graph(steps):
    cell, h = nn.GRUCell(4, 8), tb.zeros(2, 8)
    for x in tb.randn(steps, 2, 4):
        h = cell(x, h)
    loss = h.sum()
    loss.backward()
    return loss, {"cell": cell}


def draw(graph, **sizes):
    root, names = graph(**sizes)
    return lambda: tb.draw(root, names).pipe(format="svg")


def explain(graph, **sizes):
    root, names = graph(**sizes)
    return lambda: str(tb.explain(root, names))


def step_through(graph, **sizes):
    root, names = graph(**sizes)

    def work():
        with tempfile.TemporaryDirectory() as folder:
            tb.step_through(root, Path(folder, "steps.html"), names)

    return work


def draw_network(**sizes):
    model = mlp(**sizes)
    return lambda: tb.draw_network(model, tb.ones(model[0].in_features)).pipe(format="svg")


def plot(epochs):
    history = History()
    for loss in np.random.default_rng(0).uniform(1, 2, epochs) / np.arange(1, epochs + 1):
        history.record(loss, 1.1 * loss, lr=0.1)
    return lambda: history.plot(Figure().subplots()).figure.savefig(io.BytesIO(), format="svg")


def start_course():
    """Write the ladder with its diagrams into a folder, and mark every file there."""
    with tempfile.TemporaryDirectory() as folder:
        exercises.init(folder)
        exercises.list(folder=folder)


def mark(spoil):
    """Mark the model answer to each exercise, with its numbers passed through `spoil`."""
    for exercise in load_course():

        def backward(*inputs, solution=exercise.solution):
            return {name: spoil(value) for name, value in solution(*inputs).items()}

        exercises.check(exercise.name, backward)


WIDTHS = (32, 100, 316)  # ten times the weights
# By name: what makes the work, the argument that grows, and its values.
CASES = {
    "check, right": (partial(check_by_hand, False), "depth", (3, 30)),
    "check, a mistake": (partial(check_by_hand, True), "depth", (3, 30)),
    "check, a mistake, wide": (partial(check_by_hand, True), "width", WIDTHS),
    "check, a mistake, long": (partial(check_by_hand, True), "batch", (100, 1000, 10000)),
    "check, a loop": (check_loop, "samples", (10, 100, 1000)),
    "check, a Module": (check_module, "depth", (2, 20)),
    "check, a Module, wide": (check_module, "width", WIDTHS),
    "check, a Module, long": (check_module, "batch", (100, 1000, 10000)),
    "check_step": (check_step, "width", WIDTHS),
    "gradcheck": (partial(gradcheck, tb), "entries", (10, 100, 1000)),
    "PyTorch's gradcheck": (partial(gradcheck, torch), "entries", (10, 100, 1000)),
    "History.plot": (plot, "epochs", (1000, 10000, 100000)),
    "draw_network": (draw_network, "depth", (1, 10, 100)),
    "draw_network, wide": (draw_network, "width", (100, 316, 1000)),
}
for tool in (draw, explain, step_through):
    CASES |= {
        f"{tool.__name__}, Scalars": (partial(tool, scalar_graph), "samples", (100, 1000, 10000)),
        f"{tool.__name__}, a Module": (partial(tool, model_graph), "depth", (10, 100, 1000)),
        f"{tool.__name__}, wide": (partial(tool, model_graph), "width", (100, 316, 1000)),
        f"{tool.__name__}, a GRU": (partial(tool, recurrent_graph), "steps", (10, 100, 1000)),
    }

# These have one size: the whole ladder.
LADDER = {
    "learn init and list": start_course,
    "learn check, each right": partial(mark, np.positive),
    "learn check, each wrong": partial(mark, np.negative),
}


def cost(work, rounds: int) -> str:
    """The time and the memory of a piece of work."""
    with redirect_stdout(io.StringIO()):
        seconds = min(timeit.repeat(work, timer=time.process_time, repeat=rounds, number=1))
        peak = peak_bytes(work)
    return f"{seconds * 1e3:,.0f} ms, {peak / 1e6:.1f} MB"


def print_row(name: str, grows: str, small: str, larger: str = "", largest: str = "") -> None:
    print(f"| {name} | {grows} | {small} | {larger} | {largest} |", flush=True)


def main() -> None:
    """Run the cases whose names match the command line's pattern."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tools", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for names")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    threadpool_limits(1)

    is_chosen = re.compile(arguments.pattern).search
    print("| Case | What grows | Small | 10 times | 100 times |\n|---|---|--:|--:|--:|")
    for name in filter(is_chosen, CASES):
        make, argument, sizes = CASES[name]
        tb.manual_seed(0)
        costs = [cost(make(**{argument: size}), arguments.rounds) for size in sizes]
        print_row(name, f"{argument} {sizes[0]:,} to {sizes[-1]:,}", *costs)
    for name in filter(is_chosen, LADDER):
        print_row(name, "", cost(LADDER[name], arguments.rounds))


if __name__ == "__main__":
    main()
