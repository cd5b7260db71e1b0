"""The error function and the normal distribution, which NumPy lacks.

Python's math module has them for one number at a time. So they are tabulated once on a fine grid,
and each entry of an array takes a short Taylor step from its nearest grid point.
"""

import functools
import math
from typing import Any

import numpy as np

from tinygrad_bp.ops.blocks import in_blocks
from tinygrad_bp.ops.elementwise import curve

# A grid's reach on each side of 0, past which the function is flat, and its points per unit.
_ERF_GRID = (6, 256)
_NORMAL_GRID = (8, 1024)


def _points(reach: int, density: int) -> Any:
    return np.arange(-reach * density, reach * density + 1) / density


def _locate(x: Any, reach: int, density: int) -> tuple[Any, Any]:
    """The index of each entry's nearest grid point, and the step from there to the entry."""
    step = x.clip(-reach, reach)
    # Floats from `base` up lie 1 / density apart. So adding it rounds to the grid, and the last
    # bits of the sum count the grid's points.
    base = 2 ** np.finfo(x.dtype).nmant / density
    nearest = step + (base + reach)
    index = nearest.view(f"i{x.itemsize}") & 0xFFFF
    nearest -= base + reach
    step -= nearest
    return index.astype(np.intp), step  # a NaN gets any index, and stays in the step


def _look_up(table: Any, index: Any) -> Any:
    """table[index], laid out in memory as the index is. Of the modes, "wrap" is the quickest."""
    found = np.empty_like(index, table.dtype)
    table.take(index.ravel("K"), out=found.ravel("K"), mode="wrap")
    return found


@functools.cache
def _erf_series(dtype: Any) -> Any:
    """Row n holds the nth Taylor coefficient of erf at each grid point."""
    x = _points(*_ERF_GRID)
    rows = [np.array([math.erf(point) for point in x]), 2 / math.sqrt(math.pi) * np.exp(-x * x)]
    for n in range(4 if dtype == np.float64 else 2):  # from erf″ = −2x erf′
        rows.append(-2 * (x * (n + 1) * rows[n + 1] + n * rows[n]) / ((n + 1) * (n + 2)))
    return np.array(rows, dtype)


@in_blocks
def _erf(x: Any) -> Any:
    if np.ndim(x) == 0:
        return np.asarray(x).dtype.type(math.erf(x))
    wide = x.astype(np.promote_types(x.dtype, np.float32), copy=False)
    *lower, highest = _erf_series(wide.dtype)
    index, step = _locate(wide, *_ERF_GRID)
    total = _look_up(highest, index)
    for coefficients in reversed(lower):
        total *= step
        total += _look_up(coefficients, index)
    return total.astype(x.dtype, copy=False)


erf = curve("erf", _erf, lambda g, y, x: g * (2 / math.sqrt(math.pi)) * np.exp(-x * x), reads="x")


@functools.cache
def _normal_table() -> Any:
    x = _points(*_NORMAL_GRID)
    cdf = [math.erfc(-point / math.sqrt(2)) / 2 for point in x]
    table = np.array([cdf, np.exp(-x * x / 2) / math.sqrt(2 * math.pi)], np.float32)
    table[:, 0], table[:, -1] = (0, 0), (1, 0)  # the ends stand for all that lies beyond them
    return tuple(table)


def normal(x: Any) -> tuple[Any, Any]:
    """The standard normal distribution function at x, and its density."""
    if type(x) is not np.ndarray or x.dtype != np.float32 or x.ndim == 0:
        return (1 + erf(x / math.sqrt(2))) / 2, np.exp(-0.5 * x * x) / math.sqrt(2 * math.pi)
    # On this grid, a straight step is as precise as float32.
    index, step = _locate(x, *_NORMAL_GRID)
    cdfs, densities = _normal_table()
    cdf, density = _look_up(cdfs, index), _look_up(densities, index)
    step *= density
    cdf += step
    step *= x
    density -= step
    return cdf, density
