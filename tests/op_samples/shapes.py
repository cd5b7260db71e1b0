import numpy as np

from tests.op_samples.makers import on, real
from tinygrad_bp.ops import indexing, shapes

BASIC = (slice(None), 1, None, ...)
REPEATED = (np.array([2, 0, 2, -1]), ...)
MASKED = (np.array([True, False, True]), ...)

SAMPLES = {
    shapes.reshape: [on(real(2, 3), shape=(3, -1)), on(real(), shape=(1, 1))],
    shapes.permute: [on(real(2, 3, 4), axes=(1, 2, 0))],
    shapes.broadcast: [on(real(3, 1), shape=(2, 3, 4)), on(real(), shape=(2,))],
    shapes.cast: [on(real(3), dtype=np.float64)],
    shapes.copy: [on(real(2, 3), order="C")],
    shapes.concatenate: [on(real(2, 1), real(2, 3), real(2, 2), axis=1), on(real(2), axis=0)],
    shapes.stack: [on(real(2, 3), real(2, 3), axis=1), on(real(), real(), axis=0)],
    shapes.flip: [on(real(2, 3, 4), axes=(0, 2)), on(real(), axes=())],
    shapes.roll: [
        on(real(3, 4), shifts=(1, -1), axes=(0, 1)),
        on(real(2, 3), shifts=(2,), axes=None),
    ],
    shapes.repeat: [on(real(2, 3), times=(2, 1, 3)), on(real(2), times=(1,)), on(real(), times=())],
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
}
