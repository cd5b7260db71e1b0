"""Backward reads values that forward saved. This notices when one has been overwritten since."""

import itertools
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

# One clock stamps every node and every write, so "written after it was used" is a comparison.
clock = itertools.count(1)


class Version:
    """When a block of memory was last written. All tensors on that memory share one Version."""

    changed_at = 0
    rerouted_at = 0  # when a write last gave this memory a new place in the graph
    saved = False  # a node counts on these numbers
    exposed = False  # NumPy code can write here without telling us, so nodes save a copy
    when_exposed: tuple[NDArray[Any], int] | None = None  # the memory and its checksum then

    def touch(self) -> None:
        """Note a write."""
        self.changed_at = next(clock)

    def expose(self, array: NDArray[Any]) -> None:
        """Note that `array` goes out to NumPy code. For earlier nodes it is too late to copy."""
        if self.saved and not self.exposed:
            whole = array.base if isinstance(array.base, np.ndarray) else array
            self.when_exposed = (whole, _checksum(whole))
        self.exposed = True

    def changed_since(self, time: int) -> bool:
        """Whether a write, ours or NumPy code's, came after `time`. It may read all the memory."""
        if self.when_exposed is None or self.changed_at > time:
            return self.changed_at > time
        whole, checksum = self.when_exposed
        return _checksum(whole) != checksum


def _checksum(array: NDArray[Any]) -> int:
    return zlib.crc32(array.ravel(order="K").data)
