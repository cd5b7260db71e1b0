"""The user's data, checked and cut into batches of tensors."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tinygrad_bp.utils.data import Dataset
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import wrap
from tinygrad_bp.value.generator import Generator
from tinygrad_bp.value.random import randperm

Pair = tuple[NDArray[Any], NDArray[Any]]


class Batches:
    """The batches of one epoch, each time that it is iterated over.

    `data` is a tuple `(inputs, targets)`, which is cut here, or something that yields such pairs.
    Floats take the model's `dtype`. So do integer inputs, unless they are indices: those that come
    as a tensor, and all of them if `indexed` is set.
    """

    def __init__(
        self,
        name: str,
        data: Any,
        dtype: np.dtype[Any],
        indexed: bool,
        batch_size: int | None = None,
        shuffle: bool = False,
        generator: Generator | None = None,
    ) -> None:
        self.name, self.data, self.dtype, self.indexed = name, data, dtype, indexed
        self.batch_size, self.shuffle, self.generator = batch_size, shuffle, generator
        self.table: Pair | None = None
        if isinstance(data, tuple):
            self.table = self._arrays(data)
            for part, array in zip(("inputs", "targets"), self.table, strict=True):
                _require_finite(array, f"The {part} in {name}")
        elif isinstance(data, Dataset) and not isinstance(data, Iterable):
            raise TypeError(
                f"{name} is a {type(data).__name__}, which gives single samples. Write "
                f"DataLoader({name}, batch_size=32)."
            )
        elif isinstance(data, float):
            raise TypeError(
                f"{name} is a number, and fit does not split data. Set some rows aside, and write "
                f"{name}=(inputs, targets)."
            )
        elif isinstance(data, Iterator):
            raise TypeError(
                f"{name} is a {type(data).__name__}, which would be empty after one epoch. "
                f"Pass list({name}), a DataLoader or a tuple (inputs, targets)."
            )
        elif not isinstance(data, Iterable) or hasattr(data, "ndim"):
            raise self._wrong_form(f"it is one {type(data).__name__}")

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        pairs = map(self._arrays, self.data) if self.table is None else self._cut()
        empty = True
        for inputs, targets in pairs:
            empty = False
            # Copies, so that a model which works in place cannot spoil the data for later epochs.
            yield wrap(inputs.copy()), wrap(targets.copy())
        if empty:
            raise ValueError(f"{self.name} gave no batches. It must give them in every epoch.")

    def _cut(self) -> Iterator[Pair]:
        for inputs, targets in self.stacks():
            yield from zip(inputs, targets, strict=True)

    def stacks(self) -> list[Pair]:
        """One epoch of a tuple: a stack of the full batches, and another for a shorter one."""
        assert self.table is not None
        count = len(self.table[0])
        size = min(self.batch_size or count, count)
        order = randperm(count, generator=self.generator).numpy() if self.shuffled else slice(None)
        inputs, targets = (np.ascontiguousarray(array[order]) for array in self.table)
        full = count - count % size
        stacks = [(_stacked(inputs[:full], size), _stacked(targets[:full], size))]
        return stacks if full == count else [*stacks, (inputs[None, full:], targets[None, full:])]

    @property
    def shuffled(self) -> bool:
        """Whether each epoch of a tuple has other batches."""
        return bool(self.shuffle and self.table and 0 < (self.batch_size or 0) < len(self.table[0]))

    def _arrays(self, pair: Any) -> Pair:
        """Turn `(inputs, targets)` into two arrays of the right dtypes and of one length."""
        if not isinstance(pair, tuple | list):
            raise self._wrong_form(f"it holds a {type(pair).__name__} where a pair should be")
        if len(pair) != 2:
            raise self._wrong_form(f"it holds {len(pair)} items where a pair should be")
        inputs = _as_array(pair[0], f"The inputs in {self.name}")
        targets = _as_array(pair[1], f"The targets in {self.name}")
        if inputs.ndim == 0 or inputs.shape[:1] != targets.shape[:1] or len(inputs) == 0:
            raise ValueError(
                f"{self.name} has inputs of shape {inputs.shape} and targets of shape "
                f"{targets.shape}. Give each one row per sample, and at least one sample."
            )
        indices = inputs.dtype.kind != "f" and (self.indexed or isinstance(pair[0], Tensor))
        labels = targets.dtype.kind != "f"
        with np.errstate(over="ignore"):  # Reported later, with the row, as an infinity.
            return (
                inputs if indices else inputs.astype(self.dtype, copy=False),
                targets.astype(np.int64 if labels else self.dtype, copy=False),
            )

    def _wrong_form(self, finding: str) -> TypeError:
        return TypeError(
            f"{self.name} must be a tuple (inputs, targets), or batches of such pairs as a "
            f"DataLoader gives, but {finding}. Write {self.name}=(inputs, targets), with round "
            "brackets."
        )


def _stacked(rows: NDArray[Any], size: int) -> NDArray[Any]:
    return rows.reshape(len(rows) // size, size, *rows.shape[1:])


def _as_array(values: Any, subject: str) -> NDArray[Any]:
    if isinstance(values, Tensor):
        return values._array
    try:
        array = np.asarray(values)
        if array.dtype == object:  # As a DataFrame with columns of several types gives.
            array = np.array(array.tolist())
    except ValueError as error:
        raise ValueError(f"{subject} have rows of different lengths. Pad them to one.") from error
    if array.dtype.kind not in "biuf":
        raise TypeError(
            f"{subject} must be real numbers, but the {type(values).__name__} holds {array.dtype}. "
            "Encode text and categories as numbers, and fill or drop missing values."
        )
    return array


def _require_finite(array: NDArray[Any], subject: str) -> None:
    bad_rows = np.flatnonzero(~np.isfinite(array).all(axis=tuple(range(1, array.ndim))))
    if len(bad_rows):
        raise ValueError(
            f"{subject} are NaN or infinite as {array.dtype} in {len(bad_rows)} of {len(array)} "
            f"rows, first in row {bad_rows[0]}. Fill or drop those values."
        )
