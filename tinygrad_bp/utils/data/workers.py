"""`num_workers`, without other processes.

What a seeded program can see of PyTorch's workers is that each has random streams of its own.
A worker here is just those streams, which are put in force while it makes a batch.
"""

import random
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_bp.value.generator import default_generator


class Worker:
    """One worker's place in the random streams of this package, NumPy and Python."""

    def __init__(self, number: int, base_seed: int, init: Callable[[int], object] | None) -> None:
        self._states = _current_states()
        self.run(_seed, number, base_seed)
        if init is not None:
            self.run(init, number)

    def run(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call `function` on this worker's streams, and leave the program's as they were."""
        outside = _current_states()
        try:
            _restore(self._states)
            result = function(*args)
            self._states = _current_states()
        finally:
            _restore(outside)
        return result


def get_worker_info() -> None:
    """None, which tells a dataset that it runs in the main process and must give every sample."""


def _seed(number: int, base_seed: int) -> None:
    default_generator.manual_seed(base_seed + number)
    random.seed(base_seed + number)
    entropy = [number, base_seed % 2**32, base_seed >> 32, 0]
    np.random.seed(np.random.SeedSequence(entropy).generate_state(4))


def _current_states() -> tuple[Any, ...]:
    return default_generator.get_state(), np.random.get_state(legacy=False), random.getstate()


def _restore(states: tuple[Any, ...]) -> None:
    default_generator.set_state(states[0])
    np.random.set_state(states[1])
    random.setstate(states[2])
