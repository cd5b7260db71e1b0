"""Ten times the job should take about ten times the time and the memory.

Each case is a function of a size, which prepares a job and returns it. To add one, write such a
function under `@case(size)`, with a size at which the job takes some milliseconds.
"""

import argparse
import gc
import time
import tracemalloc
from collections.abc import Callable

import numpy as np

import tinygrad_bp as tb
from tinygrad_bp import nn, optim
from tinygrad_bp.utils.data import DataLoader, TensorDataset, random_split

FACTOR = 10
SUSPECT = 20  # caches and the cycle collector explain up to this; a quadratic cost gives 100
WIDTH = 256

Job = Callable[[], object]
CASES: dict[str, tuple[Callable[[int], Job], int]] = {}


def case(size: int):
    """List a case, with its smaller size."""

    def add(prepare):
        CASES[prepare.__name__] = prepare, size
        return prepare

    return add


def weights(*shape: int) -> tb.Tensor:
    """Random numbers that need a gradient."""
    return tb.randn(*shape, requires_grad=True)


def training(model, *inputs) -> Job:
    """A step of Adam on the model's mean squared output."""
    optimizer = optim.Adam(model.parameters())

    def step():
        optimizer.zero_grad()
        output = model(*inputs)
        (output[0] if isinstance(output, tuple) else output).square().mean().backward()
        optimizer.step()

    return step


def chain(x, n: int):
    """2n ops, one after another."""
    for _ in range(n):
        x = x * 0.5 + 1
    return x


# Long graphs


@case(1000)
def tensor_chain(n):
    return lambda: chain(weights(3), n).sum().backward()


@case(5000)
def scalar_chain(n):
    return lambda: chain(tb.Value(1.0), n).backward()


@case(300)
def second_derivative(n):
    def job():
        y = x = weights(3)
        for _ in range(n):
            y = y.sin()
        tb.autograd.grad(y.sum(), x, create_graph=True)[0].sum().backward()

    return job


@case(500)
def in_place_chain(n):
    def job():
        x = weights(3).clone()
        for _ in range(n):
            x.mul_(0.5).add_(1)
        x.sum().backward()

    return job


@case(300)
def views_of_views(n):
    def job():
        x, total = weights(n + 1, WIDTH), 0
        for _ in range(n):
            total, x = total + x[0], x[1:]
        total.sum().backward()

    return job


@case(100)
def writing_views_of_views(n):
    def job():
        x = rest = weights(n + 1).clone()
        for _ in range(n):
            rest = rest[1:]
            rest[0] = 1.0
        x.sum().backward()

    return job


@case(500)
def stack_of_scalars(n):
    return lambda: tb.stack([tb.Value(1.0) * 2 for _ in range(n)]).sum().backward()


# Loops over a big tensor


def reading(n: int, part: Callable) -> Job:
    """Add up part(x, i) for each row number i."""
    x = weights(n, WIDTH)
    return lambda: sum(part(x, i).sum() for i in range(n)).backward()


def writing(n: int, write: Callable) -> Job:
    """Call write(x, i, row) for each row number i."""
    row = weights(WIDTH)

    def job():
        x = tb.zeros(n, WIDTH)
        for i in range(n):
            write(x, i, row)
        x.sum().backward()

    return job


@case(200)
def reading_rows(n):
    return reading(n, lambda x, i: x[i])


@case(200)
def reading_by_index_tensors(n):
    return reading(n, lambda x, i: x[tb.tensor([i, 0])])


@case(200)
def reading_through_a_transpose(n):
    return reading(n, lambda x, i: x.T[:, i])


@case(200)
def reading_through_a_reshape(n):
    return reading(n, lambda x, i: x.view(-1, 2, WIDTH // 2)[i])


@case(200)
def reading_through_a_slice(n):
    return reading(n, lambda x, i: x[:, 1:][i])


@case(200)
def index_select(n):
    return reading(n, lambda x, i: x.index_select(0, tb.tensor([i])))


@case(200)
def gather(n):
    return reading(n, lambda x, i: x.gather(0, tb.full((1, WIDTH), i)))


@case(200)
def embedding(n):
    return reading(n, lambda x, i: nn.functional.embedding(tb.tensor([i]), x))


@case(200)
def unbind(n):
    x = weights(n, WIDTH)
    return lambda: sum(x.unbind()).sum().backward()


@case(200)
def split_and_cat(n):
    x = weights(n, WIDTH)
    return lambda: tb.cat([part * 2 for part in x.split(1)]).sum().backward()


@case(200)
def writing_rows(n):
    return writing(n, lambda x, i, row: x.__setitem__(i, row))


@case(200)
def adding_to_rows(n):
    return writing(n, lambda x, i, row: x[i].add_(row))


@case(200)
def writing_from_the_last_row(n):
    return writing(n, lambda x, i, row: x.__setitem__(i, (x[i - 1] + row).tanh()))


@case(200)
def writing_through_a_row(n):
    return writing(n, lambda x, i, row: x[i].__setitem__(0, row[0]))


@case(200)
def writing_through_a_transpose(n):
    return writing(n, lambda x, i, row: x.T.__setitem__((..., i), row))


@case(200)
def writing_through_a_slice(n):
    return writing(n, lambda x, i, row: x[:, 1:].__setitem__(i, row[1:]))


@case(200)
def rows_of_a_numpy_array(n):
    data, w = tb.from_numpy(np.ones((n, WIDTH), np.float32)), weights(WIDTH)
    return lambda: sum(row @ w for row in data).backward()


@case(200)
def rows_handed_to_numpy(n):
    def job():
        data, w = tb.ones(n, WIDTH), weights(WIDTH)
        loss = sum(row @ w for row in data)
        data.numpy()
        loss.backward()

    return job


@case(200)
def cat_in_a_loop(n):
    """Copying grows with the square here, in any library, but is small beside an op's overhead."""
    row = weights(1, 4)

    def job():
        rows = row
        for _ in range(n):
            rows = tb.cat([rows, row])
        rows.sum().backward()

    return job


# Models and data


@case(100)
def deep_sequential(n):
    return lambda: training(nn.Sequential(*[nn.Linear(4, 4) for _ in range(n)]), tb.ones(2, 4))()


@case(100)
def module_list(n):
    def job():
        layers = nn.ModuleList()
        for i in range(n):
            layers.append(nn.Linear(4, 4))
            layers[i].zero_grad()
        layers.load_state_dict(layers.state_dict())

    return job


@case(200)
def parameter_groups(n):
    parameters = [weights(4) for _ in range(n)]

    def job():
        optimizer = optim.Adam([{"params": [parameter]} for parameter in parameters])
        sum(parameters).sum().backward()
        nn.utils.clip_grad_norm_(parameters, 1)
        optimizer.step()
        optimizer.load_state_dict(optimizer.state_dict())

    return job


@case(1000)
def mlp_batch(n):
    model = nn.Sequential(nn.Linear(64, 64), nn.BatchNorm1d(64), nn.ReLU(), nn.Linear(64, 10))
    return training(model, tb.randn(n, 64))


@case(16)
def cnn_batch(n):
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(8, 8, 3))
    return training(model, tb.randn(n, 3, 28, 28))


@case(50)
def lstm_sequence(n):
    return training(nn.LSTM(16, 32, 2), tb.randn(n, 16, 16))


@case(50)
def cell_loop(n):
    cell, x = nn.GRUCell(16, 32), weights(16, n, 16)

    def job():
        states = [None]
        for t in range(n):
            states.append(cell(x[:, t], states[-1]))
        tb.stack(states[1:]).sum().backward()

    return job


@case(10_000)
def data_loader(n):
    def job():
        part, _ = random_split(TensorDataset(tb.zeros(n, 16), tb.zeros(n)), [0.9, 0.1])
        for _ in DataLoader(part, batch_size=32, shuffle=True):
            pass

    return job


# Compiled: the first call, which compiles, and then later calls


def first_call(job: Job) -> Job:
    """Compile the job anew, and run it."""
    return lambda: tb.compile(job, fullgraph=True)()


@case(30)
def compiling_a_chain(n):
    x = weights(64)
    return first_call(lambda: tb.autograd.grad(chain(x, n).sum(), x))


@case(5)
def compiling_a_cell_loop(n):
    return first_call(cell_loop(n))


@case(4)
def compiling_a_deep_sequential(n):
    layers = [layer for _ in range(n) for layer in (nn.Linear(8, 8), nn.Tanh())]
    return first_call(training(nn.Sequential(*layers), tb.ones(2, 8)))


@case(20)
def compiling_reading_rows(n):
    return first_call(reading_rows(n))


@case(20)
def compiling_writing_rows(n):
    return first_call(writing_rows(n))


@case(20)
def compiled_reading_rows(n):
    return tb.compile(reading_rows(n), fullgraph=True)


@case(20)
def compiled_writing_rows(n):
    return tb.compile(writing_from_the_last_row(n), fullgraph=True)


@case(10)
def compiled_lstm_sequence(n):
    return tb.compile(lstm_sequence(n), fullgraph=True)


@case(1000)
def compiled_mlp_batch(n):
    return tb.compile(mlp_batch(n), fullgraph=True)


@case(16)
def compiled_cnn_batch(n):
    return tb.compile(cnn_batch(n), fullgraph=True)


def seconds(job: Job) -> float:
    """The processor time of one run, with the cycle collector on."""
    gc.collect()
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
    times = [[seconds(job) for job in jobs] for _ in range(rounds)]
    small, large = np.min(times, axis=0)
    growth = [large / small, peak_bytes(jobs[1]) / peak_bytes(jobs[0])]
    cells = [name, size, f"{small * 1e3:.2f} ms", *(f"{ratio:.1f}×" for ratio in growth)]
    print("", *cells, "linear" if max(growth) <= SUSPECT else "faster", "", sep=" | ", flush=True)


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growth", description=__doc__)
    parser.add_argument("words", nargs="*", help="run the cases whose names hold one of these")
    parser.add_argument("--rounds", type=int, default=4, help="timed rounds (default: 4)")
    arguments = parser.parse_args()
    print(f"| Case | Size | Time | Time at {FACTOR}× | Memory at {FACTOR}× | Growth |")
    print("|---|--:|--:|--:|--:|---|")
    for name in CASES:
        if any(word in name for word in arguments.words or [""]):
            print_row(name, arguments.rounds)


if __name__ == "__main__":
    main()
