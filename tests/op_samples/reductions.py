import numpy as np

from tests.op_samples.makers import mask, on, real, reduction
from tinygrad_bp.ops import matrices, ordering, products, reductions, statistics

WITH_ZEROS = real(3, 5) * [[1, 1, 1, 1, 1], [1, 0, 1, 1, 1], [0, 1, 1, 0, 1]]
FACTORS = [(real(1), 0), (real(2, 4), 1), (real(3, 2, 2), 0), (WITH_ZEROS, 1)]


def reduction_with(**options):
    return [on(*sample.inputs, **sample.options, **options) for sample in reduction()[1:]]


SAMPLES = {
    reductions.sum: reduction(),
    reductions.mean: reduction(),
    reductions.amax: reduction(),
    reductions.amin: reduction(),
    reductions.argmax: [on(real(2, 3), axis=1, keepdims=False)],
    reductions.argmin: [on(real(2, 3), axis=None, keepdims=True)],
    reductions.all: [on(mask(2, 3), axis=(1,), keepdims=False)],
    reductions.any: [on(mask(2, 3), axis=(0, 1), keepdims=False)],
    ordering.extremes: [on(real(2, 5), k=2, axis=1, largest=best) for best in (True, False)],
    ordering.middle: [on(real(4, 3), axis=0)],
    statistics.var: reduction_with(correction=1),
    statistics.std: reduction_with(correction=0),
    statistics.norm: [sample for p in (2, 3, 0.5, -1) for sample in reduction_with(p=p)],
    statistics.logsumexp: reduction(),
    statistics.median: [on(real(2, 3)), on(real())],
    statistics.prod: [on(x, axis=(axis,), keepdims=axis == 0) for x, axis in FACTORS],
    statistics.cumsum: [on(real(2, 4), axis=1), on(real(3, 2, 2), axis=0)],
    statistics.cumprod: [on(x, axis=axis) for x, axis in FACTORS],
    matrices.tril: [on(real(2, 3, 4), k=1)],
    matrices.triu: [on(real(4, 3), k=-1)],
    matrices.diagonal: [on(real(2, 3, 4), offset=2), on(real(3, 3), offset=-1)],
    matrices.inverse: [on(real(2, 3, 3) + 5 * np.eye(3))],
    matrices.det: [on(real(2, 2)), on(real(2, 3, 3))],
    matrices.cofactors: [on(real(2, 3, 3))],
    matrices.svd: [on(real(4, 2)), on(real(2, 2, 3))],
    products.matmul: [
        on(real(*left), real(*right))
        for left in [(3,), (2, 3), (4, 2, 3), (2, 1, 2, 3)]
        for right in [(3,), (3, 5), (4, 3, 5)]
    ],
    products.cross: [on(real(3), real(3), axis=0), on(real(2, 3, 4), real(1, 3, 4), axis=1)],
    products.linear: [
        on(real(3), real(2, 3), real(2)),
        on(real(4, 3), real(2, 3), None),
        on(real(5, 4, 3), real(2, 3), real(2)),
    ],
}
