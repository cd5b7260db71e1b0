"""A network with one Value for each number, as in micrograd."""

import random
from itertools import pairwise

from benchmarks.training import Training


def scalars(lib, sizes, points):
    """One Value for each number: forward, backward, and freeing the graph. Weights stay put."""
    rng = random.Random(0)

    def new_neuron(inputs):
        return [lib.Value(rng.uniform(-1, 1)) for _ in range(inputs)], lib.Value(0.0)

    layers = [[new_neuron(inputs) for _ in range(outputs)] for inputs, outputs in pairwise(sizes)]
    parameters = [p for layer in layers for weights, bias in layer for p in (*weights, bias)]
    samples = [[rng.uniform(-1, 1) for _ in range(sizes[0])] for _ in range(points)]
    targets = [rng.choice((-1.0, 1.0)) for _ in range(points)]

    def weighted_sums(layer, inputs):
        return [
            sum((w * x for w, x in zip(weights, inputs, strict=True)), bias)
            for weights, bias in layer
        ]

    def predict(sample):
        values = [lib.Value(x) for x in sample]
        for layer in layers[:-1]:
            values = [total.relu() for total in weighted_sums(layer, values)]
        return weighted_sums(layers[-1], values)[0]

    def step():
        for parameter in parameters:
            parameter.grad = 0.0
        loss = sum((predict(x) - y) ** 2 for x, y in zip(samples, targets, strict=True)) / points
        loss.backward()
        # No update shows that the gradients agree, so one of them joins the loss that is compared.
        return loss.data + parameters[0].grad

    return Training(step, rewind=lambda: None)
