"""Losses on class scores."""

import functools
from typing import Any

import numpy as np

from tinygrad_bp.nn.functional.reduction import chosen_reduction, fused_scale, reduced
from tinygrad_bp.ops import losses
from tinygrad_bp.ops.indexing import all_below, first_outside
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import apply, wrap
from tinygrad_bp.value.functions.arithmetic import where
from tinygrad_bp.value.grad_fn import named

_ONE_SCORE = "For a single score that says yes or no, use BCEWithLogitsLoss."


def cross_entropy(
    input: Any,
    target: Any,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """−log softmax(input)[target], for raw scores of shape (C,), (N, C) or (N, C, ...).

    `target` holds a class number for each sample, or a probability for each score. `weight` gives
    each class its importance, and samples labelled `ignore_index` do not count.
    """
    if size_average is not None or reduce is not None:
        reduction = chosen_reduction(size_average, reduce, reduction)
    scores, target = Tensor._of(input), Tensor._of(target)
    if weight is None and not label_smoothing and _is_plain(scores, target, ignore_index):
        scale = fused_scale(reduction, len(scores._array))
        if scale is not None:
            return apply(losses.cross_entropy, scores, target, scale=scale)

    if not 0 <= label_smoothing <= 1:
        raise RuntimeError(f"label_smoothing must be from 0 to 1, not {label_smoothing}")
    if not scores.is_floating_point():
        raise RuntimeError(
            f"cross_entropy got scores of {scores.dtype}, but needs floats. Pass the model's raw "
            "scores first, with no argmax, and the labels second."
        )
    log_probabilities = scores.log_softmax(_class_axis(scores))
    if target.is_floating_point() and target.shape == scores.shape:
        if scores.shape[1:] == (1,):
            raise ValueError(
                f"cross_entropy got scores of shape {tuple(scores.shape)}. With one class, the "
                f"loss would always be 0. {_ONE_SCORE}"
            )
        return _against_probabilities(log_probabilities, target, weight, reduction, label_smoothing)
    return _against_labels(
        "cross_entropy", log_probabilities, target, weight, ignore_index, reduction, label_smoothing
    )


def nll_loss(
    input: Any,
    target: Any,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """−input[target], where `input` holds log-probabilities; otherwise like `cross_entropy`."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    scores, labels = Tensor._of(input), Tensor._of(target)
    if weight is None and _is_plain(scores, labels, ignore_index):
        index = (*_places(labels._array.shape), labels._array.copy())
        each = apply(losses.negative_picks, scores, index=index, counts=True)
        return named(reduced(each, reduction), "NllLossBackward0")
    return _against_labels("nll_loss", scores, labels, weight, ignore_index, reduction)


def _is_plain(scores: Tensor, target: Tensor, ignore_index: int) -> bool:
    """Whether this is a matrix of scores with a valid label for each row, and none to ignore."""
    matrix, labels = scores._array, target._array
    if matrix.ndim != 2 or labels.shape != matrix.shape[:1] or not labels.size:
        return False
    if matrix.dtype.kind != "f" or labels.dtype != np.int64 or ignore_index >= 0:
        return False
    return all_below(labels, matrix.shape[1])


def _class_axis(scores: Tensor) -> int:
    if scores.ndim == 0:
        raise RuntimeError("class scores need a dimension with one entry for each class")
    return min(scores.ndim - 1, 1)


def _weighted(log_probabilities: Tensor, weight: Tensor | None) -> Tensor:
    if weight is None:
        return log_probabilities
    classes = log_probabilities.shape[_class_axis(log_probabilities)]
    if weight.shape != (classes,):
        raise RuntimeError(
            f"weight needs one entry for each of the {classes} classes, not {tuple(weight.shape)}"
        )
    return log_probabilities * weight.reshape([classes] + [1] * (log_probabilities.ndim - 2))


def _against_probabilities(
    log_probabilities: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: str,
    smoothing: float,
) -> Tensor:
    axis = _class_axis(target)
    if smoothing:
        target = target * (1 - smoothing) + smoothing / target.shape[axis]
    return reduced(-(_weighted(log_probabilities, weight) * target).sum(axis), reduction)


def _against_labels(
    loss: str,
    log_probabilities: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    reduction: str,
    smoothing: float = 0.0,
) -> Tensor:
    axis = _class_axis(log_probabilities)
    labels, counts = _checked_labels(loss, log_probabilities, target, ignore_index)
    samples = _places(labels.shape)
    index = (*samples[:axis], labels, *samples[axis:])

    weighted = _weighted(log_probabilities, weight)
    each = apply(losses.negative_picks, weighted, index=index, counts=counts)
    if smoothing:
        each = each * (1 - smoothing) - where(wrap(counts), weighted.mean(axis), 0) * smoothing
    if reduction != "mean":
        return named(reduced(each, reduction), "NllLossBackward0")
    if weight is None:
        total = wrap(counts.sum(dtype=np.promote_types(each._array.dtype, np.float32)))
    else:
        total = (weight[wrap(labels)] * wrap(counts)).sum()
    return named((each.sum() / total).to(each.dtype), "NllLossBackward0")


@functools.lru_cache(maxsize=16)
def _places(shape: tuple[int, ...]) -> tuple[Any, ...]:
    """The index that names every entry of this shape."""
    return np.indices(shape, sparse=True)


def _checked_labels(
    loss: str, scores: Tensor, target: Tensor, ignore_index: int
) -> tuple[Any, Any]:
    """The labels, with 0 for those to ignore, and which of them count."""
    shape = list(scores.shape)
    classes = shape.pop(_class_axis(scores))
    if target.shape != tuple(shape):
        raise ValueError(
            f"{loss} got scores of shape {tuple(scores.shape)}, so it expects class numbers of "
            f"shape {tuple(shape)}, not {tuple(target.shape)}. {_shape_fix(scores, target)}"
        )
    if target._array.dtype.kind not in "iu":
        raise RuntimeError(
            f"{loss} expects class numbers as integers, not {target.dtype}; use target.long()"
        )
    labels = target._array.astype(np.int64)
    counts = labels != ignore_index
    labels *= counts
    if not all_below(labels, classes):
        raise IndexError(
            f"{loss} got the label {first_outside(labels, classes)}, which is out of bounds: with "
            f"{classes} scores for each sample, the classes are 0 to {classes - 1}. "
            + (_ONE_SCORE if classes == 1 else "Number them from 0, and give each one an output.")
        )
    return labels, counts


def _shape_fix(scores: Tensor, target: Tensor) -> str:
    if scores.ndim > 1 and target.shape[:1] != scores.shape[:1]:
        return "Give one label for each sample of the batch."
    return "A column needs .squeeze(1), and one-hot rows .argmax(1)."


__all__ = ["cross_entropy", "nll_loss"]
