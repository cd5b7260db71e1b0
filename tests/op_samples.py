"""The one table of samples. Every op record needs a row here, and every row is tested alike.

A float array is differentiated; any other input is passed as it is. The numbers keep clear of
kinks and of the edges of each domain, which have tests of their own.
"""

from dataclasses import dataclass

import numpy as np

from tinygrad_bp.ops import (
    arithmetic,
    elementwise,
    indexing,
    losses,
    products,
    reductions,
    selection,
    shapes,
)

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


BASIC = (slice(None), 1, None, ...)
REPEATED = (np.array([2, 0, 2, -1]), ...)
MASKED = (np.array([True, False, True]), ...)

SAMPLES = {
    arithmetic.add: binary(),
    arithmetic.sub: binary(),
    arithmetic.mul: binary(),
    arithmetic.div: binary(),
    arithmetic.neg: unary(),
    arithmetic.pow: [*binary(left=positive), on(real(3), 3), on(real(3), 0)],
    arithmetic.eq: binary(),
    arithmetic.ne: binary(),
    arithmetic.lt: binary(),
    arithmetic.le: binary(),
    arithmetic.gt: binary(),
    arithmetic.ge: binary(),
    arithmetic.bitwise_and: [on(mask(4), mask(4))],
    arithmetic.bitwise_or: [on(mask(4), mask(4))],
    arithmetic.bitwise_xor: [on(mask(4), mask(4))],
    arithmetic.bitwise_not: [on(mask(4))],
    # elementwise
    elementwise.abs: unary(),
    elementwise.cos: unary(),
    elementwise.exp: unary(),
    elementwise.log: unary(positive),
    elementwise.relu: unary(),
    elementwise.sigmoid: unary(),
    elementwise.sign: unary(),
    elementwise.sin: unary(),
    elementwise.sqrt: unary(positive),
    elementwise.square: unary(),
    elementwise.step: unary(),
    elementwise.tanh: unary(),
    # selection
    selection.gate: [on(real(2, 3), mask(2, 3)), on(real(3), mask(2, 1)), on(real(600), mask(600))],
    selection.where: [on(mask(2, 3), real(3), real(2, 1)), on(mask(4), 0.5, real(4))],
    selection.maximum: binary(),
    selection.minimum: binary(),
    # shapes
    shapes.reshape: [on(real(2, 3), shape=(3, -1)), on(real(), shape=(1, 1))],
    shapes.permute: [on(real(2, 3, 4), axes=(1, 2, 0))],
    shapes.broadcast: [on(real(3, 1), shape=(2, 3, 4)), on(real(), shape=(2,))],
    shapes.cast: [on(real(3), dtype=np.float64)],
    shapes.copy: [on(real(2, 3), order="C")],
    shapes.concatenate: [on(real(2, 1), real(2, 3), real(2, 2), axis=1), on(real(2), axis=0)],
    shapes.stack: [on(real(2, 3), real(2, 3), axis=1), on(real(), real(), axis=0)],
    # indexing
    indexing.select: [on(real(3, 2), index=index) for index in (BASIC, REPEATED, MASKED)],
    indexing.spread: [
        on(real(3, 1), index=BASIC, shape=(3, 2)),
        on(real(4, 2), index=REPEATED, shape=(3, 2)),
    ],
    indexing.assign: [
        on(real(3, 2), real(3, 1), index=BASIC),
        on(real(3, 2), real(4, 2), index=REPEATED),
        on(real(3, 2), real(2), index=MASKED),
    ],
    # reductions
    reductions.sum: reduction(),
    reductions.mean: reduction(),
    reductions.amax: reduction(),
    reductions.amin: reduction(),
    reductions.argmax: [on(real(2, 3), axis=1, keepdims=False)],
    reductions.argmin: [on(real(2, 3), axis=None, keepdims=True)],
    reductions.all: [on(mask(2, 3), axis=(1,), keepdims=False)],
    reductions.any: [on(mask(2, 3), axis=(0, 1), keepdims=False)],
    # products
    products.matmul: [
        on(real(*left), real(*right))
        for left in [(3,), (2, 3), (4, 2, 3), (2, 1, 2, 3)]
        for right in [(3,), (3, 5), (4, 3, 5)]
    ],
    products.linear: [
        on(real(3), real(2, 3), real(2)),
        on(real(4, 3), real(2, 3), None),
        on(real(5, 4, 3), real(2, 3), real(2)),
    ],
    # losses
    losses.softmax: [on(real(2, 3), axis=1), on(real(2, 3, 2), axis=0)],
    losses.log_softmax: [on(real(2, 3), axis=1), on(real(2, 3, 2), axis=0)],
    losses.squared_error: [on(real(4, 2), real(4, 2), scale=0.125), on(real(), real(), scale=1.0)],
    losses.cross_entropy: [on(real(4, 3), np.array([2, 0, 0, 1]), scale=0.25)],
}
