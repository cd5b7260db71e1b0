"""What every loss does first and last: pair prediction with target, and reduce to one number."""

from typing import Any

import numpy as np

from tinygrad_bp.value import Tensor


def paired(loss: str, input: Any, target: Any) -> tuple[Tensor, Tensor]:
    """Both as tensors. Shapes that would compare every prediction with every target are refused."""
    if not isinstance(input, Tensor):
        input = Tensor._of(input)
    if not isinstance(target, Tensor):
        dtype = input.dtype if input.is_floating_point() else None
        target = Tensor._of(target, dtype).to(dtype)
    shape, target_shape = input._array.shape, target._array.shape
    if shape != target_shape:
        _check_stretch(loss, shape, target_shape)
    return input, target


def _check_stretch(loss: str, shape: tuple[int, ...], target_shape: tuple[int, ...]) -> None:
    """One side may stretch to the other, as a single target does, but not both."""
    try:
        fits = np.broadcast_shapes(shape, target_shape) in (shape, target_shape)
    except ValueError:
        fits = False
    if not fits:
        same_count = np.prod(shape) == np.prod(target_shape)
        fix = reshaping(shape) if same_count else "a target of the prediction's shape"
        raise RuntimeError(
            f"{loss} got a prediction of shape {shape} and a target of shape {target_shape}, "
            f"whose entries do not pair up one to one. Use {fix}."
        )


def reshaping(shape: tuple[int, ...]) -> str:
    """The call that gives a target this shape, whatever the size of the batch."""
    lengths = [-1, *shape[1:]] if shape else [()]
    return f"target.reshape({', '.join(map(str, lengths))})"


def chosen_reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """`reduction`, unless PyTorch's older arguments are given, which override it."""
    if size_average is None and reduce is None:
        return reduction
    if isinstance(size_average, str):
        raise TypeError(f"the reduction goes by keyword: write reduction={size_average!r}")
    if reduce is not None and not reduce:
        return "none"
    return "mean" if size_average is None or size_average else "sum"


def reduced(losses: Tensor, reduction: str) -> Tensor:
    """The "mean" or the "sum" of the losses, or with "none" the losses themselves."""
    if reduction == "none":
        return losses
    if reduction not in ("mean", "sum"):
        raise ValueError(f'reduction must be "mean", "sum" or "none", not {reduction!r}')
    return losses.mean() if reduction == "mean" else losses.sum()


def fused_scale(reduction: str, count: int) -> float | None:
    """What a fused loss multiplies its sum by; None where the general path has to be taken."""
    if reduction == "mean" and count:
        return 1 / count
    return 1.0 if reduction == "sum" else None
