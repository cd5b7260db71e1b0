"""From whole numbers to vectors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tinygrad_bp.ops import embedding as ops
from tinygrad_bp.ops.indexing import all_below, first_outside
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import apply, wrap


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The row of `weight` for each index in `input`.

    Row `padding_idx` gets no gradient. A row that is looked up and is longer than `max_norm` is
    first shortened, in `weight` itself. `scale_grad_by_freq` averages the gradients of a row's
    uses instead of adding them.
    """
    refuse_sparse(sparse)
    weight = Tensor._of(weight)
    if weight.ndim != 2:
        raise RuntimeError(
            f"embedding: the weight must have shape (num_embeddings, embedding_dim), but has shape "
            f"{tuple(weight.shape)}. The indices come first: embedding(input, weight)."
        )
    count = len(weight)
    rows = _indices("embedding", input)
    if not all_below(rows, count):
        raise IndexError(
            f"embedding: index {first_outside(rows, count)} is out of range for a weight of "
            f"shape {tuple(weight.shape)}, whose rows are 0 to {count - 1}. Number the tokens from "
            "0, and make num_embeddings one more than the largest."
        )
    padding = padding_row(padding_idx, count)
    if max_norm is not None:
        _shorten(weight, np.unique(rows), max_norm, norm_type)
    return apply(ops.embedding, weight, rows=rows, padding=padding, by_frequency=scale_grad_by_freq)


def one_hot(input: Tensor, num_classes: int = -1) -> Tensor:
    """For each class number, an int64 row of zeros with a 1 at that place.

    By default the rows are just long enough for the largest number.
    """
    classes = _indices("one_hot", input)
    if num_classes == -1:
        if not classes.size:
            raise RuntimeError("one_hot: an empty input shows no classes. Pass num_classes.")
        num_classes = max(int(classes.max()) + 1, 1)
    if num_classes < 1:
        raise RuntimeError(f"one_hot: num_classes must be 1 or more, but it is {num_classes}.")
    if not all_below(classes, num_classes):
        raise RuntimeError(
            f"one_hot: class {first_outside(classes, num_classes)} is out of range for "
            f"num_classes={num_classes}. Number the classes from 0, and make num_classes one more "
            "than the largest."
        )
    if type(classes) is not np.ndarray:  # being traced, and machine code is quick to compare
        return wrap((classes[..., None] == np.arange(num_classes)).astype(np.int64))
    rows = np.zeros((*classes.shape, num_classes), np.int64)
    rows.put(np.arange(0, rows.size, num_classes) + classes.ravel(), 1)
    return wrap(rows)


def padding_row(padding_idx: int | None, count: int) -> int | None:
    """`padding_idx` counted from the start of a table of `count` rows."""
    if padding_idx is None:
        return None
    if not -count <= padding_idx < count:
        raise ValueError(
            f"embedding: padding_idx={padding_idx} is not one of the {count} rows. "
            "Count the padding token in num_embeddings."
        )
    return padding_idx % count


def refuse_sparse(sparse: bool) -> None:
    """Optimizers treat sparse gradients differently, so dense ones cannot stand in for them."""
    if sparse:
        raise NotImplementedError(
            "embedding: sparse gradients are not supported. Leave out sparse=True."
        )


def _indices(name: str, input: Any) -> NDArray[np.int64]:
    """A private copy of the input, as int64."""
    given = Tensor._of(input)
    if given._array.dtype.kind not in "iu":
        raise RuntimeError(
            f"{name}: the input must hold integers, but it is {given.dtype} of shape "
            f"{tuple(given.shape)}. Convert it with .long()."
        )
    return given._array.astype(np.int64, order="C")


def _shorten(weight: Tensor, rows: NDArray[np.int64], max_norm: float, norm_type: float) -> None:
    norms = np.linalg.norm(weight._array[rows], norm_type, axis=1).astype(np.float64)
    long = norms > max_norm
    if long.any():
        factors = (max_norm / (norms[long, None] + 1e-7)).astype(weight._array.dtype)
        weight.detach()[rows[long]] = weight._array[rows[long]] * factors


__all__ = ["embedding", "one_hot"]
