"""Padding with a number. A negative width crops, so the op is its own derivative."""

from typing import Any

import numpy as np

from tinygrad_bp.engine import Op

Widths = tuple[tuple[int, int], ...]  # (before, after) for every axis


def _pad(x: Any, widths: Widths, value: float) -> Any:
    shape, source, target = [], [], []
    for length, (before, after) in zip(x.shape, widths, strict=True):
        start = max(-before, 0)
        stop = max(length + min(after, 0), start)
        shape.append(before + length + after)
        source.append(slice(start, stop))
        target.append(slice(before + start, before + stop))
    result = np.full_like(x, value, shape=shape)
    result[tuple(target)] = x[tuple(source)]
    return result


def _pad_rule(g: Any, y: Any, x: Any, widths: Widths, value: float) -> Any:
    return pad(g, widths=tuple((-before, -after) for before, after in widths), value=0)


pad: Op = Op("pad", _pad, _pad_rule, reads="", formula="unpad(g)")
