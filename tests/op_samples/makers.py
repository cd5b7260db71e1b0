"""Inputs for the samples. They keep clear of kinks and of the edges of each domain."""

from dataclasses import dataclass

import numpy as np

_random = np.random.default_rng(0)


@dataclass
class Sample:
    inputs: tuple
    options: dict


def on(*inputs, **options):
    return Sample(inputs, options)


def positive(*shape):
    return np.asarray(_random.uniform(0.3, 1.7, shape))


def real(*shape):
    return np.asarray(positive(*shape) * _random.choice([-1, 1], shape))


def mask(*shape):
    return _random.random(shape) < 0.5


def unary(numbers=real):
    # The last is too large to stay in the graph unless the record says that a rule reads it.
    return [on(numbers()), on(numbers(2, 3)), on(numbers(600))]


def binary(left=real, right=real):
    return [
        on(left(), right()),
        on(left(2, 3), right(2, 3)),
        on(left(2, 1), right(3)),
        on(left(3), 1.5),
        on(1.5, right(3)),
        on(left(600), right(600)),
    ]


def reduction():
    return [
        on(real(), axis=(), keepdims=False),
        on(real(2, 3, 4), axis=(0, 1, 2), keepdims=False),
        on(real(2, 3, 4), axis=(1,), keepdims=True),
        on(real(2, 3, 4), axis=(2, 0), keepdims=False),
    ]
