import numpy as np

from tests.op_samples.makers import on, real
from tinygrad_bp.ops import attention, softmax

CAUSAL = np.triu(np.full((3, 4), -1e3), 1)


def along_an_axis():
    # The last two are large enough for the short cuts of ops/rows.py.
    shapes_and_axes = [((), 0), ((2, 3), 1), ((2, 3, 2), 0), ((3, 4, 50), 2), ((40, 8), 0)]
    return [on(real(*shape), axis=axis) for shape, axis in shapes_and_axes]


SAMPLES = {
    softmax.softmax: along_an_axis(),
    softmax.log_softmax: along_an_axis(),
    attention.attention_weights: [
        on(real(3, 2), real(4, 2), None, scale=0.5),
        on(real(2, 3, 2), real(4, 2), CAUSAL, scale=0.5),
        on(real(3, 2), real(2, 4, 2), CAUSAL, scale=1.0),
        on(real(4, 2, 9, 5), real(4, 2, 8, 5), real(4, 1, 1, 8), scale=0.25),
    ],
    attention.attention: [
        on(real(3, 2), real(4, 2), None, real(4, 5), scale=0.5),
        on(real(2, 3, 2), real(4, 2), CAUSAL, real(3, 1, 4, 2), scale=0.5),
        on(real(2, 2, 3, 5), real(2, 2, 4, 5), real(2, 1, 1, 4), real(2, 2, 4, 3), scale=0.25),
    ],
}
