"""The seeded stream of random bits, which equals that of PyTorch 2.13 on the CPU.

`draws.py` turns these bits into numbers, and `random.py` puts the numbers in Tensors.
"""

from __future__ import annotations

import functools
import operator
import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from tinygrad_bp.engine import mode
from tinygrad_bp.value import devices
from tinygrad_bp.value.apply import wrap

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor

_DEFAULT_SEED = 67280421310721  # where PyTorch starts a Generator that nobody has seeded
_WORDS = 624  # the Mersenne Twister makes this many words at a time

# A saved state, byte for byte as PyTorch lays it out, so that either library can resume the other.
_STATE = np.dtype(
    [
        ("seed", "<u8"),
        ("countdown", "<i4"),  # one more than the words that are still unread
        ("seeded", "<i4"),
        ("position", "<u8"),
        ("words", "<u8", _WORDS),
        ("unused_1", "V8"),
        ("spare_normal", "<f8"),
        ("unused_2", "V8"),
        ("has_spare_normal", "<i4"),
        ("unused_3", "V12"),
    ]
)


class Generator:
    """A stream of random numbers of its own, to pass as `generator=`.

    >>> generator = Generator().manual_seed(42)
    """

    device = devices.CPU

    def __init__(self, device: object = "cpu") -> None:
        devices.require_cpu(device)
        self._reseed: Callable[[int], None] | None = None  # comes with the twister
        self._lock = threading.RLock()
        self.spare_normal: float | None = None  # normals come in pairs; the second waits here
        self.manual_seed(_DEFAULT_SEED)

    @functools.cached_property
    def _twister(self) -> np.random.MT19937:
        """Made on first use, since np.random takes long to import."""
        twister = np.random.MT19937(0)
        # RandomState seeds the twister as PyTorch does; MT19937(seed) would hash the seed.
        self._reseed = np.random.RandomState(twister).seed
        self._reseed(self._seed % 2**32)
        return twister

    @property
    def lock(self) -> threading.RLock:
        """Held during every use of the stream."""
        if mode.tracer:
            mode.tracer.refuse("it seeds, saves or restores a random stream")
        return self._lock

    def manual_seed(self, seed: SupportsIndex) -> Self:
        """Restart the stream from `seed`, and return this generator."""
        try:
            seed = operator.index(seed)
        except TypeError:
            raise TypeError(f"manual_seed: the seed must be an integer, not {seed!r}.") from None
        if not -(2**63) <= seed < 2**64:
            raise ValueError(f"manual_seed: {seed} does not fit in 64 bits. Use a smaller seed.")
        with self.lock:
            self._seed = seed % 2**64
            self.spare_normal = None
            if self._reseed:
                self._reseed(seed % 2**32)
        return self

    def seed(self) -> int:
        """Restart the stream from an unpredictable seed, and return that seed."""
        seed = int.from_bytes(os.urandom(8))
        self.manual_seed(seed)
        return seed

    def initial_seed(self) -> int:
        """Return the seed that the stream started from."""
        with self.lock:
            return self._seed

    def words(self, count: int) -> NDArray[np.uint64]:
        """Return the next `count` 32-bit words."""
        with self.lock:
            return self._twister.random_raw(count)

    def double_words(self, count: int) -> NDArray[np.uint64]:
        """Return the next `count` 64-bit numbers: two words each, the high half first."""
        words = self.words(2 * count)
        return np.asarray(words[0::2] << 32 | words[1::2], np.uint64)

    def place(self) -> tuple[Any, float | None]:
        """Where the stream stands, for `go_to`. This is quicker than `get_state`."""
        with self.lock:
            return self._twister.state, self.spare_normal

    def go_to(self, place: tuple[Any, float | None]) -> None:
        """Go back to a `place`."""
        with self.lock:
            self._twister.state, self.spare_normal = place

    def get_state(self) -> Tensor:
        """Return the stream's exact place, as a uint8 tensor."""
        state = np.zeros(1, _STATE)
        with self.lock:
            twister = self._twister.state["state"]
            state["seed"], state["seeded"] = self._seed, True
            state["words"] = twister["key"]
            state["position"] = twister["pos"]
            state["countdown"] = _WORDS - twister["pos"] + 1
            if self.spare_normal is not None:
                state["spare_normal"], state["has_spare_normal"] = self.spare_normal, True
        return wrap(state.view(np.uint8))

    def set_state(self, new_state: Tensor) -> Self:
        """Go back to the place that `get_state` recorded, and return this generator."""
        state = _parse_state(np.asarray(new_state))
        position = _WORDS - int(state["countdown"]) + 1
        with self.lock:
            self._twister.state = {
                "bit_generator": "MT19937",
                "state": {"key": state["words"], "pos": position},
            }
            self._seed = int(state["seed"])
            self.spare_normal = float(state["spare_normal"]) if state["has_spare_normal"] else None
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # A lock cannot be copied or pickled, so a copy is a new generator put in the same place.
        return type(self), (), self.get_state()

    def __setstate__(self, saved: Tensor) -> None:
        self.set_state(saved)


def _parse_state(saved: NDArray[Any]) -> Any:
    advice = "Pass what get_state() or get_rng_state() returned."
    if saved.dtype != np.uint8 or saved.shape != (_STATE.itemsize,):
        raise RuntimeError(
            f"A generator's state is uint8 of shape ({_STATE.itemsize},), but this is "
            f"{saved.dtype} of shape {saved.shape}. {advice}"
        )
    state = np.frombuffer(saved.tobytes(), _STATE)[0]
    if not (state["seeded"] and 1 <= state["countdown"] <= _WORDS and state["words"].any()):
        raise RuntimeError(f"These bytes are not a generator's state. {advice}")
    return state


default_generator = Generator()
"""The stream that every draw uses unless it is given a `generator=`."""
default_generator.seed()
