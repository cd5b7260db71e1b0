"""Two interleaved half moons, told apart by a network in which every number is a Value.

Nothing here is a tensor: a neuron is a list of weights, and the update is a loop over them.
"""

import random

from sklearn.datasets import make_moons

from tinygrad_bp import Value, nn, no_grad

STEPS = 100
PENALTY = 1e-4


class Neuron(nn.Module):
    def __init__(self, inputs):
        self.weights = [Value(random.uniform(-1, 1)) for _ in range(inputs)]
        self.bias = Value(0.0)

    def forward(self, xs):
        return sum((w * x for w, x in zip(self.weights, xs, strict=True)), self.bias)


class Network(nn.Module):
    def __init__(self, width=16):
        self.first = [Neuron(2) for _ in range(width)]
        self.second = [Neuron(width) for _ in range(width)]
        self.output = Neuron(width)

    def forward(self, xs):
        for layer in (self.first, self.second):
            xs = [neuron(xs).relu() for neuron in layer]
        return self.output(xs)


def moons(count, seed):
    """Points, and for each the side that it belongs to: -1 or 1."""
    points, labels = make_moons(count, noise=0.1, random_state=seed)
    return list(zip(points.tolist(), (2 * labels - 1).tolist(), strict=True))


def accuracy(network, samples):
    with no_grad():
        return sum(network(point) * side > 0 for point, side in samples) / len(samples)


def main():
    random.seed(0)
    network = Network()
    weights = list(network.parameters())
    samples = moons(100, seed=0)

    for step in range(STEPS):
        # The hinge loss asks each point to be on its own side by a margin of 1.
        hinge = sum((1 - side * network(point)).relu() for point, side in samples) / len(samples)
        loss = hinge + PENALTY * sum(w * w for w in weights)

        network.zero_grad()
        loss.backward()
        rate = 0.5 * (1 - 0.9 * step / STEPS)
        for w in weights:
            w.data -= rate * w.grad
        if step % 10 == 0:
            print(f"step {step:3}  loss {loss:.4f}")

    held_out = accuracy(network, moons(200, seed=1))
    print(f"Right on {held_out:.1%} of 200 new points.")
    return held_out


if __name__ == "__main__":
    main()
