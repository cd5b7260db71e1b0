"""The XOR network's whole training, through `fit` or in plain Python, in a process of its own.

It prints the final weights and the time that they took.
"""

import json
import math
import sys
import time
import warnings

import tqdm  # noqa: F401 (`fit` imports it, and imports are not timed)

import tinygrad_bp as tb
from benchmarks.worker import import_compiler
from examples.xor import INPUTS, TARGETS, half_squared_error, make_network

EPOCHS, RATE, CORRECTION = 10_000, 0.5, 0.1


def activations(weights, inputs):
    outputs = []
    for row in weights:
        total = 0.0
        for i in range(len(inputs)):
            total += row[i] * inputs[i]
        outputs.append(1 / (1 + math.exp(-total)))
    return outputs


def correct(weights, last_gradients, deltas, inputs):
    for unit in range(len(weights)):
        row, last = weights[unit], last_gradients[unit]
        for i in range(len(inputs)):
            gradient = deltas[unit] * inputs[i]
            row[i] -= RATE * gradient + CORRECTION * last[i]
            last[i] = gradient


def in_plain_python(model):
    """Lists, loops and hand-derived deltas. Like `fit`, it keeps each epoch's loss."""
    hidden, output = (weight.tolist() for weight in model.parameters())
    last_hidden, last_output = ([[0.0] * len(row) for row in rows] for rows in (hidden, output))
    losses = []
    for _ in range(EPOCHS):
        loss = 0.0
        for x, (y,) in zip(INPUTS, TARGETS, strict=True):
            a_h = activations(hidden, x)
            (y_hat,) = activations(output, a_h)
            loss += 0.5 * (y_hat - y) ** 2
            delta_o = (y_hat - y) * y_hat * (1 - y_hat)
            delta_h = [delta_o * output[0][h] * a * (1 - a) for h, a in enumerate(a_h)]
            correct(output, last_output, [delta_o], a_h)
            correct(hidden, last_hidden, delta_h, x)
        losses.append(loss / len(INPUTS))
    return hidden, output


def through_fit(model):
    """The training of examples/xor.py, compiled."""
    optimizer = tb.optim.CorrectionSGD(model.parameters(), lr=RATE, correction=CORRECTION)
    options = {"batch_size": 1, "shuffle": False, "progress": False, "compile": True}
    tb.fit(model, half_squared_error, optimizer, (INPUTS, TARGETS), EPOCHS, **options)
    return [weight.tolist() for weight in model.parameters()]


def main(side: str) -> None:
    """Train on one side, "fit" or "plain"."""
    import_compiler()
    warnings.simplefilter("error")  # a step that runs eagerly warns
    tb.manual_seed(0)
    model = make_network()
    start = time.perf_counter()
    layers = {"fit": through_fit, "plain": in_plain_python}[side](model)
    seconds = time.perf_counter() - start
    print(json.dumps([[weight for rows in layers for row in rows for weight in row], seconds]))


if __name__ == "__main__":
    main(*sys.argv[1:])
