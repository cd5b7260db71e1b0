"""Dropout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tinygrad_bp.value import Tensor, draws
from tinygrad_bp.value.apply import wrap
from tinygrad_bp.value.generator import default_generator


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """While training, zero each entry with probability `p`, and divide the rest by 1 − p."""
    check_rate("dropout", p)
    if not training or p == 0:
        return input
    input = Tensor._of(input)
    # The mask is drawn in the order in which the entries lie in memory, unless they overlap.
    mask = np.empty_like(input._array, order="K" if all(input._array.strides) else "C")
    return _drop(input, mask, p, inplace)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels: one draw for each image and channel of (N, C, H, W)."""
    check_rate("dropout2d", p)
    if not training or p == 0:
        return input
    input = Tensor._of(input)
    if input.ndim < 2:
        raise RuntimeError(
            f"dropout2d takes (batch, channels, height, width), but got shape "
            f"{tuple(input.shape)}. To drop single entries, use dropout."
        )
    shape = (*input.shape[:2], *[1] * (input.ndim - 2))
    return _drop(input, np.empty_like(input._array, order="C", shape=shape), p, inplace)


def check_rate(name: str, p: float) -> None:
    """Refuse a dropout rate that is not a probability."""
    if not 0 <= p <= 1:
        raise ValueError(
            f"{name}: the dropout probability has to be between 0 and 1, but got {p}. "
            "For 20%, write 0.2."
        )


def _drop(input: Tensor, mask: NDArray[Any], p: float, inplace: bool) -> Tensor:
    """Fill `mask` with 0 or 1 / (1 − p), and multiply the input by it."""
    if not input.is_floating_point():
        raise RuntimeError(
            f"dropout scales its input, which must be floating-point, but it is {input.dtype} of "
            f"shape {tuple(input.shape)}. Convert it with .float()."
        )
    if p == 1:
        mask.fill(0)
    else:
        chance = 1 - float(p)
        kept = draws.keep_mask(default_generator, (mask.size,), chance)
        np.multiply(kept, 1 / mask.dtype.type(chance), out=mask.ravel("K"))
    return input.mul_(wrap(mask)) if inplace else input * wrap(mask)


__all__ = ["dropout", "dropout2d"]
