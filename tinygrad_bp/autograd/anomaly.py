"""Naming the op behind a NaN gradient even when the loss is not finite itself."""

import contextlib
from collections.abc import Iterator

from tinygrad_bp.value import nan_gradients


@contextlib.contextmanager
def detect_anomaly(check_nan: bool = True) -> Iterator[None]:
    """In this block every NaN gradient is an error, and not only that of a finite loss."""
    with set_detect_anomaly(True, check_nan):
        yield


class set_detect_anomaly:
    """Switch `detect_anomaly` on or off: for good as a plain call, or for a `with` block."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        self._earlier = nan_gradients.always_blame
        nan_gradients.always_blame = mode and check_nan

    def __enter__(self) -> None:
        """The call has switched already."""

    def __exit__(self, *exception: object) -> None:
        nan_gradients.always_blame = self._earlier
