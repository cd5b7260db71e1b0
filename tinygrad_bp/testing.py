"""Comparing tensors in tests."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tinygrad_bp.value import Value, dtypes
from tinygrad_bp.value.nan_gradients import numbers_of

# (rtol, atol). Integers and bools must be equal.
_TOLERANCES = {
    dtypes.float16.dtype: (1e-3, 1e-5),
    dtypes.float32.dtype: (1.3e-6, 1e-5),
    dtypes.float64.dtype: (1e-7, 1e-7),
}


def assert_close(
    actual: Any,
    expected: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Assert that |actual − expected| ≤ atol + rtol · |expected|, in every entry.

    It takes Values, arrays and numbers, or lists and dicts of them. The tolerances default to
    what suits the dtype.
    """
    if (rtol is None) != (atol is None):
        raise ValueError("give both rtol and atol, or neither")

    def compare(actual: Any, expected: Any, place: str) -> None:
        if isinstance(actual, Mapping) and isinstance(expected, Mapping):
            if actual.keys() != expected.keys():
                fail(f"the keys differ{place}: {list(actual.keys() ^ expected.keys())}")
            for key in expected:
                compare(actual[key], expected[key], f"{place or ' at '}[{key!r}]")
        elif isinstance(actual, Sequence) and isinstance(expected, Sequence):
            if isinstance(actual, str):
                raise TypeError("assert_close compares numbers, not text")
            if len(actual) != len(expected):
                fail(f"the lengths differ{place}: {len(actual)} and {len(expected)}")
            compare(dict(enumerate(actual)), dict(enumerate(expected)), place)
        elif actual is not None or expected is not None:
            typed = check_dtype and isinstance(actual, Value | np.ndarray)
            compare_arrays(numbers_of(actual), numbers_of(expected), place, typed)

    def compare_arrays(actual: Any, expected: Any, place: str, typed: bool) -> None:
        if actual.shape != expected.shape:
            fail(f"the shapes differ{place}: {actual.shape} and {expected.shape}")
        if typed and actual.dtype != expected.dtype:
            fail(f"the dtypes differ{place}: {actual.dtype} and {expected.dtype}")
        defaults = max(_TOLERANCES.get(array.dtype, (0, 0)) for array in (actual, expected))
        relative, absolute = defaults if rtol is None or atol is None else (rtol, atol)
        if relative or absolute or actual.dtype.kind == "f":
            apart = ~np.isclose(actual, expected, relative, absolute, equal_nan)
        else:
            apart = actual != expected  # exactly, which large integers would not be as floats
        if apart.any():
            first = tuple(np.argwhere(apart)[0].tolist())
            fail(
                f"not close{place}: {apart.sum()} of {apart.size} entries differ by more than "
                f"rtol={relative}, atol={absolute}. At {first}: {actual[first]} and "
                f"{expected[first]}"
            )

    def fail(message: str) -> None:
        raise AssertionError(msg(message) if callable(msg) else msg or message)

    compare(actual, expected, "")
