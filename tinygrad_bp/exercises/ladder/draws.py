"""Random inputs that stay clear of zero, where a wrong formula can give the right number."""

import numpy as np

from tinygrad_bp.checking.inputs import Array


def positive(random: np.random.Generator, *shape: int) -> Array:
    """Numbers from 0.3 to 0.9."""
    return random.uniform(0.3, 0.9, shape)


def signed(random: np.random.Generator, *shape: int) -> Array:
    """Numbers of either sign, from 0.3 to 0.9 in size."""
    signs: Array = random.choice([-1.0, 1.0], shape)
    return signs * positive(random, *shape)


def bits(random: np.random.Generator, count: int) -> Array:
    """Zeros and ones, about half of each, in a random order."""
    return random.permutation(np.arange(count) % 2).astype(float)
