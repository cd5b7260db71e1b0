import numpy as np

from tests.op_samples.makers import on, real
from tinygrad_bp.ops import softmax

CAUSAL = np.triu(np.full((3, 4), -1e3), 1)


def along_an_axis():
    # The last two are large enough for the short cuts of ops/rows.py.
    shapes_and_axes = [((), 0), ((2, 3), 1), ((2, 3, 2), 0), ((3, 4, 50), 2), ((40, 8), 0)]
    return [on(real(*shape), axis=axis) for shape, axis in shapes_and_axes]


SAMPLES = {
    softmax.softmax: along_an_axis(),
    softmax.log_softmax: along_an_axis(),
    softmax.attention_weights: [
        on(real(3, 2), real(4, 2), None, scale=0.5),
        on(real(2, 3, 2), real(4, 2), CAUSAL, scale=0.5),
        on(real(3, 2), real(2, 4, 2), CAUSAL, scale=1.0),
        on(real(4, 2, 9, 5), real(4, 2, 8, 5), real(4, 1, 1, 8), scale=0.25),
    ],
}
