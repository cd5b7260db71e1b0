from tests.op_samples.makers import mask, on, real, reduction
from tinygrad_bp.ops import products, reductions

SAMPLES = {
    reductions.sum: reduction(),
    reductions.mean: reduction(),
    reductions.amax: reduction(),
    reductions.amin: reduction(),
    reductions.argmax: [on(real(2, 3), axis=1, keepdims=False)],
    reductions.argmin: [on(real(2, 3), axis=None, keepdims=True)],
    reductions.all: [on(mask(2, 3), axis=(1,), keepdims=False)],
    reductions.any: [on(mask(2, 3), axis=(0, 1), keepdims=False)],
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
}
