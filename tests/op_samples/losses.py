import numpy as np

from tests.op_samples.makers import on, real
from tinygrad_bp.ops import losses

SAMPLES = {
    losses.squared_error: [on(real(4, 2), real(4, 2), scale=0.125), on(real(), real(), scale=1.0)],
    losses.huber: [on(real(600), delta=0.7)],
    losses.negative_picks: [
        on(real(3, 4), index=(np.arange(3), np.array([2, 0, 3])), counts=np.arange(3) != 1)
    ],
    losses.cross_entropy: [on(real(4, 3), np.array([2, 0, 0, 1]), scale=0.25)],
}
