import numpy as np

from tests.op_samples.makers import on, real
from tinygrad_bp.ops import normalization

CENTRED = {"eps": 1e-3, "centre": True}
UNCENTRED = {"eps": 1e-3, "centre": False}
GIVEN = {"mean": np.float32([1, -2, 0]), "inverse_std": np.float32([0.5, 1, 2])}

SAMPLES = {
    normalization.normalize: [
        on(real(2, 5), None, None, axes=(1,), **CENTRED),
        on(real(2, 5), None, real(5), axes=(1,), **CENTRED),
        on(real(5), real(5), real(5), axes=(0,), **CENTRED),
        on(real(2, 3, 50), real(50), real(50), axes=(2,), **CENTRED),  # layer
        on(real(2, 3, 50), real(50), None, axes=(2,), **UNCENTRED),  # RMS
        on(real(60, 5), real(5), real(5), axes=(0,), **CENTRED),  # batch
        on(real(2, 3, 7, 7), real(3, 1, 1), real(3, 1, 1), axes=(0, 2, 3), **CENTRED),
        on(real(2, 2, 3, 25), real(2, 3, 1), real(2, 3, 1), axes=(2, 3), **CENTRED),  # group
    ],
    normalization.normalize_by: [
        on(real(2, 3), None, None, **GIVEN),
        on(real(2, 3), real(3), None, **GIVEN),
        on(real(2, 3, 7, 7), real(3), real(3), **GIVEN),
    ],
}
