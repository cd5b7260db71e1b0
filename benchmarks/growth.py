"""Ten times the job should take about ten times the time and the memory.

A case is a function that prepares a job of size n. Its row in CASES gives an n at which the job
takes some milliseconds.
"""

import argparse
import gc
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from operator import setitem

import numpy as np

import tinygrad_bp as tb
from tinygrad_bp import nn, optim
from tinygrad_bp.utils.data import DataLoader, TensorDataset

FACTOR = 10
SUSPECT = 20  # caches explain up to this; a quadratic cost tends to 100
WIDTH = 256

Job = Callable[[], object]


def weights(*shape: int) -> tb.Tensor:
    """Random numbers that need a gradient."""
    return tb.randn(*shape, requires_grad=True)


def chain(first, link: Callable, n: int) -> Job:
    """Apply `link` n times, and go back."""

    def job():
        x = first * 1
        for _ in range(n):
            x = link(x)
        (x.sum() if x.ndim else x).backward()

    return job


def reading(part: Callable, n: int) -> Job:
    """Add up part(x, i) for each row number i."""
    x = weights(n, WIDTH)
    return lambda: sum(part(x, i).sum() for i in range(n)).backward()


def writing(write: Callable, n: int) -> Job:
    """Call write(x, i, row) for each row number i."""
    row = weights(WIDTH)

    def job():
        x = tb.zeros(n, WIDTH)
        for i in range(n):
            write(x, i, row)
        x.sum().backward()

    return job


def joining(join: Callable, n: int) -> Job:
    """Take a tensor apart, and join the rows again."""
    x = weights(n, WIDTH)
    return lambda: join([row * 2 for row in x]).sum().backward()


def training(model: nn.Module, x: tb.Tensor) -> Job:
    """A step of Adam on the model's mean squared output."""
    optimizer = optim.Adam(model.parameters())

    def step():
        optimizer.zero_grad()
        output = model(x)
        (output[0] if isinstance(output, tuple) else output).square().mean().backward()
        optimizer.step()

    return step


def mlp_depth(n: int) -> Job:
    """Many small layers."""
    return training(nn.Sequential(*[nn.Linear(8, 8) for _ in range(n)]), tb.ones(2, 8))


def cnn_batch(n: int) -> Job:
    """Many images."""
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(8, 8, 3))
    return training(model, tb.randn(n, 3, 28, 28))


def lstm_sequence(n: int) -> Job:
    """Many time steps."""
    return training(nn.LSTM(16, 32, 2), tb.randn(n, 16, 16))


def module_list(n: int) -> Job:
    """Build a list layer by layer, and load its state."""

    def job():
        layers = nn.ModuleList()
        for _ in range(n):
            layers.append(nn.Linear(4, 4))[-1].zero_grad()
        layers.load_state_dict(layers.state_dict())

    return job


def parameter_groups(n: int) -> Job:
    """Make an optimizer with a group for each parameter."""
    parameters = [weights(4) for _ in range(n)]
    return lambda: optim.Adam([{"params": [parameter]} for parameter in parameters])


def data_loader(n: int) -> Job:
    """One shuffled epoch."""
    loader = DataLoader(TensorDataset(tb.zeros(n, 16), tb.zeros(n)), batch_size=32, shuffle=True)
    return lambda: sum(len(y) for _, y in loader)


def compiled(prepare: Callable[[int], Job], n: int) -> Job:
    """The job, after it has been compiled."""
    job = tb.compile(prepare(n), fullgraph=True)
    for _ in range(3):
        job()
    return job


CASES: dict[str, tuple[Callable[[int], Job], int]] = {
    "chain of tensors": (partial(chain, weights(3), lambda x: x * 0.5 + 1), 1000),
    "chain of Scalars": (partial(chain, tb.Value(1.0), lambda x: x * 0.5 + 1), 20_000),
    "chain in place": (partial(chain, weights(3), lambda x: x.mul_(0.5)), 500),
    "chain of x[1:], written": (partial(chain, weights(9999), lambda x: x[1:].zero_()), 100),
    "reading x[i]": (partial(reading, lambda x, i: x[i]), 200),
    "reading x[[i, 0]]": (partial(reading, lambda x, i: x[[i, 0]]), 200),
    "reading x.T[:, i]": (partial(reading, lambda x, i: x.T[:, i]), 200),
    "reading x.view(...)[i]": (partial(reading, lambda x, i: x.view(-1, 16, 16)[i]), 200),
    "reading x[:, 1:][i]": (partial(reading, lambda x, i: x[:, 1:][i]), 200),
    "reading an embedding": (
        partial(reading, lambda x, i: nn.functional.embedding(tb.tensor([i]), x)),
        200,
    ),
    "writing x[i]": (partial(writing, setitem), 200),
    "writing x[i] from x[i - 1]": (partial(writing, lambda x, i, r: x[i].add_(x[i - 1] + r)), 200),
    "writing x.T[:, i]": (partial(writing, lambda x, i, r: setitem(x.T, (..., i), r)), 200),
    "writing x[:, 1:][i]": (partial(writing, lambda x, i, r: setitem(x[:, 1:], i, r[1:])), 200),
    "cat of many": (partial(joining, tb.cat), 200),
    "stack of many": (partial(joining, tb.stack), 200),
    "MLP depth": (mlp_depth, 100),
    "CNN batch": (cnn_batch, 16),
    "LSTM sequence": (lstm_sequence, 50),
    "ModuleList length": (module_list, 200),
    "parameter groups": (parameter_groups, 200),
    "DataLoader samples": (data_loader, 10_000),
    "compiled MLP depth": (partial(compiled, mlp_depth), 10),
    "compiled CNN batch": (partial(compiled, cnn_batch), 16),
    "compiled LSTM sequence": (partial(compiled, lstm_sequence), 10),
}


def seconds(job: Job) -> float:
    """The processor time of one run. The cycle collector is on, for the job's own objects."""
    gc.collect()
    gc.freeze()
    start = time.process_time()
    job()
    return time.process_time() - start


def peak_bytes(job: Job) -> int:
    """The most memory that Python and NumPy hold for one run."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def print_row(name: str, rounds: int) -> None:
    """Measure a case at both sizes."""
    prepare, size = CASES[name]
    jobs = prepare(size), prepare(FACTOR * size)
    small, large = np.min([[seconds(job) for job in jobs] for _ in range(rounds)], axis=0)
    growth = [large / small, peak_bytes(jobs[1]) / peak_bytes(jobs[0])]
    cells = [name, str(size), f"{small * 1e3:.2f} ms", *(f"{ratio:.1f}×" for ratio in growth)]
    cells.append("yes" if max(growth) <= SUSPECT else "no")
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growth", description=__doc__)
    parser.add_argument("words", nargs="*", help="run the cases whose names hold one of these")
    parser.add_argument("--rounds", type=int, default=4, help="timed rounds (default: 4)")
    arguments = parser.parse_args()
    print(f"| Case | Size | Time | Time at {FACTOR}× | Memory at {FACTOR}× | Linear |")
    print("|---|--:|--:|--:|--:|---|")
    for name in CASES:
        if any(word in name for word in arguments.words or [""]):
            print_row(name, arguments.rounds)


if __name__ == "__main__":
    main()
