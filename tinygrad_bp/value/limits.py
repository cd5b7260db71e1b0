"""The range and the precision of each dtype."""

from typing import Any

import numpy as np

from tinygrad_bp.value.dtypes import numpy_dtype

__all__ = ["finfo", "iinfo"]


class finfo:
    """The limits of a floating-point dtype, as Python floats; by default, of the default one."""

    def __init__(self, type: Any = None) -> None:
        limits = np.finfo(numpy_dtype(type))
        self.dtype, self.bits = limits.dtype.name, limits.bits
        self.min, self.max = float(limits.min), float(limits.max)
        self.eps, self.resolution = float(limits.eps), 10.0**-limits.precision
        self.tiny = self.smallest_normal = float(limits.smallest_normal)

    def __repr__(self) -> str:
        names = ("resolution", "min", "max", "eps", "smallest_normal", "tiny")
        numbers = ", ".join(f"{name}={getattr(self, name):g}" for name in names)
        return f"finfo({numbers}, dtype={self.dtype})"


class iinfo:
    """The limits of an integer dtype."""

    def __init__(self, type: Any) -> None:
        limits = np.iinfo(numpy_dtype(type))
        self.dtype, self.bits = limits.dtype.name, limits.bits
        self.min, self.max = limits.min, limits.max

    def __repr__(self) -> str:
        return f"iinfo(min={self.min}, max={self.max}, dtype={self.dtype})"
