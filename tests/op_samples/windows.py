import numpy as np

from tests.op_samples.makers import on, real
from tinygrad_bp.ops import borders, convolution, padding, pooling, stretches
from tinygrad_bp.ops.windows import Window

PLAIN = Window((3, 2), (1, 1), (1, 1), (0, 0), image=(9, 8), stops=(7, 7))
ODD = Window((2, 3), (2, 1), (1, 2), (1, 2), image=(5, 4), stops=(3, 4))
APART = Window((2,), (3,), (1,), (0,), image=(9,), stops=(3,))
WINDOWS = [(PLAIN, 1), (ODD, 2), (APART, 4)]
WIDTHS, MODES = ((0, 0), (1, 2), (0, 3)), ("reflect", "replicate", "circular")
PIXELS = np.arange(24).reshape(2, 3, 2, 2) ** 2 % 7  # some are named twice


def images(window):
    return real(2, 4, *window.image)


def amounts(window):
    return real(2, 4, *window.stops)


def filters(window, groups):
    return real(4, 4 // groups, *window.size)


SAMPLES = {
    convolution.convolution: [
        on(images(w), filters(w, n), real(4), window=w, groups=n) for w, n in WINDOWS
    ],
    convolution.transposed_convolution: [
        on(amounts(w), filters(w, n), real(4), window=w, groups=n) for w, n in WINDOWS
    ],
    convolution.filter_gradient: [
        on(images(w), amounts(w), window=w, groups=n) for w, n in WINDOWS
    ],
    pooling.max_pool: [on(images(w), window=w) for w, _ in WINDOWS],
    pooling.winners: [on(np.arange(20).reshape(1, 1, 5, 4), window=ODD)],
    pooling.put_pixels: [on(real(2, 3, 2, 2), PIXELS, image=(3, 4))],
    pooling.take_pixels: [on(real(2, 3, 3, 4), PIXELS)],
    pooling.sum_pool: [on(images(w), window=w) for w, _ in WINDOWS],
    pooling.share_out: [on(amounts(w), window=w) for w, _ in WINDOWS],
    stretches.stretch_sums: [
        on(real(2, 7, 3), counts=(3, 5)),
        on(real(2, 50), counts=(37,)),
        on(real(35, 2), counts=(40, 1)),
    ],
    borders.extend: [on(real(2, 3, 4), widths=WIDTHS, mode=mode) for mode in MODES],
    borders.fold: [on(real(2, 6, 7), widths=WIDTHS, mode=mode) for mode in MODES],
    padding.pad: [
        on(real(2, 3), widths=((0, 0), (1, 2)), value=1.5),
        on(real(4, 3), widths=((-1, 2), (1, -2)), value=0),
    ],
}
