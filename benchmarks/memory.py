"""Memory: a training step's peak beside PyTorch's, and the drift over a long run.

Each figure is the resident memory of a fresh process, so what NumPy, LLVM or PyTorch allocate
for themselves counts too. It reads /proc, and so needs Linux.
"""

import argparse
import gc
import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.lenet import lenet
from benchmarks.mlps import classification, mlp
from benchmarks.training import Problem
from benchmarks.worker import FIRST_CALLS, load

GOAL = 1.5  # for the peak, in times PyTorch's
LONG_RUN, WARM_UP = 100_000, 1000  # steps


def cnn(lib) -> Problem:
    """Three stages of two 3×3 convolutions with batch norm, on 128 images of 32×32."""
    nn, layers = lib.nn, []
    for inputs, width in (3, 32), (32, 64), (64, 128):
        for channels in inputs, width:
            layers += nn.Conv2d(channels, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU()
        layers.append(nn.MaxPool2d(2))
    model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(128 * 4 * 4, 10))
    rng = np.random.default_rng(0)
    batch = rng.standard_normal((128, 3, 32, 32), np.float32), rng.integers(10, size=128)
    return Problem(model, nn.CrossEntropyLoss(), [batch], lib.optim.Adam)


def gpt(lib, context: int, batch: int, width: int = 128, words: int = 1000) -> Problem:
    """Four blocks of causal attention with four heads, and a GELU network."""
    nn = lib.nn

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
            self.projection = nn.Linear(width, width)
            self.mlp = nn.Sequential(
                nn.LayerNorm(width), mlp(lib, (width, 4 * width, width), nn.GELU)
            )

        def forward(self, x):
            q, k, v = self.qkv(x).unflatten(2, (3, 4, -1)).permute(2, 0, 3, 1, 4)
            heads = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + self.projection(heads.transpose(1, 2).flatten(2))
            return x + self.mlp(x)

    blocks = [Block() for _ in range(4)]
    head = nn.LayerNorm(width), nn.Linear(width, words), nn.Flatten(0, 1)
    model = nn.Sequential(nn.Embedding(words, width), *blocks, *head)

    def loss_fn(logits, targets):
        return nn.functional.cross_entropy(logits, targets.view(-1))

    tokens, targets = np.random.default_rng(0).integers(words, size=(2, batch, context))
    return Problem(model, loss_fn, [(tokens, targets)], lib.optim.Adam)


MODELS: dict[str, Callable[..., Problem]] = {
    "LeNet, batch 1024": partial(lenet, batch=1024),
    "CNN of 6 convolutions with batch norm, 32×32, batch 128": cnn,
    "GPT, width 128, 4 blocks, context 64, batch 64": partial(gpt, context=64, batch=64),
    "GPT, width 128, 4 blocks, context 512, batch 8": partial(gpt, context=512, batch=8),
}


def megabytes(field: str) -> float:
    """This process's resident memory: "VmRSS" for now, or "VmHWM" for its peak."""
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024


def peak(model: str, library: str, compiled: bool = False) -> float:
    """The most that the first steps add to a process that holds the model and the data."""
    lib = load(library)
    lib.set_num_threads(1)
    problem = MODELS[model](lib)
    # A step on two samples loads the library's code, which is no cost of the step.
    x, y = problem.batches[0]
    trial = replace(problem, batches=[(x[:2], y[:2])]).training(lib, compiled)
    for _ in range(FIRST_CALLS):
        trial.step()
    training = problem.training(lib, compiled)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = megabytes("VmRSS")
    for _ in range(FIRST_CALLS):
        training.step()
    return megabytes("VmHWM") - before


def drift(compiled: bool) -> float:
    """What a long run of an MLP with Adam adds, with the cycle collector off."""
    lib = load("tinygrad_bp")
    training = classification(lib, (16, 32, 4), 16, optimizer="Adam").training(lib, compiled)
    gc.disable()
    for _ in range(WARM_UP):
        training.step()
    before = megabytes("VmRSS")
    for _ in range(LONG_RUN):
        training.step()
    return megabytes("VmRSS") - before


def alone(measure: Callable[..., float], *args: object) -> float:
    """Take a measurement in a process of its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(measure, *args).result()


def main() -> None:
    """Print two Markdown tables."""
    argparse.ArgumentParser(prog="python -m benchmarks.memory", description=__doc__).parse_args()
    print(f"| Training step | PyTorch adds | Eager | Compiled | Goal of {GOAL}× |")
    print("|---|--:|--:|--:|---|")
    for model in MODELS:
        theirs = alone(peak, model, "torch")
        ours = [alone(peak, model, "tinygrad_bp", compiled) for compiled in (False, True)]
        cells = " | ".join(f"{added:.0f} MB, {added / theirs:.2f}×" for added in ours)
        verdict = "met" if max(ours) <= GOAL * theirs else "short"
        print(f"| {model} | {theirs:.0f} MB | {cells} | {verdict} |")

    print(f"\n| {LONG_RUN:,} steps, cycle collector off | Add |\n|---|--:|")
    for name, compiled in ("Eager", False), ("Compiled", True):
        print(f"| {name} | {alone(drift, compiled):.2f} MB |")


if __name__ == "__main__":
    main()
