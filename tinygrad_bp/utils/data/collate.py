"""Turning a list of samples into one batch."""

import copy
from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

from tinygrad_bp.value import Tensor, Value
from tinygrad_bp.value.apply import wrap
from tinygrad_bp.value.creation import as_tensor, tensor
from tinygrad_bp.value.functions.joining import stack
from tinygrad_bp.value.missing import refuse_pytorch


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack samples along a new first dimension, field by field for tuples, lists and dicts.

    Arrays and numbers become tensors (Python floats as float64), and strings stay as they are.
    """
    if len(batch) == 0:
        raise ValueError("a batch needs at least one sample")
    first = batch[0]
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, Value | np.ndarray):
        return _stacked(batch)
    if isinstance(first, float | int | np.number | np.bool):
        return tensor(batch, dtype=np.float64 if isinstance(first, float) else None)
    if isinstance(first, Mapping):
        _require_alike("keys", {tuple(sorted(map(str, sample))) for sample in batch})
        return _like(first, [default_collate([sample[key] for sample in batch]) for key in first])
    if isinstance(first, Sequence):
        _require_alike("lengths", {len(sample) for sample in batch})
        return _like(first, [default_collate(field) for field in zip(*batch, strict=True)])
    refuse_pytorch(first)
    raise TypeError(
        f"a batch can hold tensors, arrays, numbers, strings, and lists or dicts of them, but a "
        f"sample has a {type(first).__name__}. Convert it in __getitem__, or pass a collate_fn."
    )


def default_convert(data: Any) -> Any:
    """One sample with its NumPy arrays as tensors: what `batch_size=None` gives."""
    if isinstance(data, np.ndarray | np.generic) and data.dtype.kind in "biuf":
        return as_tensor(data)
    if isinstance(data, Mapping):
        return _like(data, map(default_convert, data.values()))
    if isinstance(data, list | tuple):
        return _like(data, map(default_convert, data))
    return data


def _stacked(samples: Sequence[Any]) -> Tensor:
    _require_alike("shapes", {getattr(sample, "_array", sample).shape for sample in samples})
    if all(type(sample) is Tensor and not sample.requires_grad for sample in samples):
        arrays = [sample._array for sample in samples]
        if len({array.dtype for array in arrays}) == 1:
            return wrap(np.array(arrays, order="C"))  # several times quicker than the op
    if all(type(sample) is np.ndarray for sample in samples):
        return tensor(np.array(samples))
    return stack(samples)


def _like(sample: Any, fields: Iterable[Any]) -> Any:
    """New fields in the container that `sample` has. A plain tuple becomes a list."""
    if isinstance(sample, Mapping):
        result = copy.copy(sample) if isinstance(sample, MutableMapping) else {}
        for key, field in zip(sample, fields, strict=True):
            result[key] = field
        return result
    return type(sample)(*fields) if hasattr(sample, "_fields") else list(fields)


def _require_alike(aspect: str, found: set[Any]) -> None:
    if len(found) > 1:
        one, other = sorted(found)[:2]
        raise RuntimeError(
            f"the samples in a batch have different {aspect}, such as {one} and {other}. "
            "Pad them to be alike, in __getitem__ or in a collate_fn. If they are all the "
            "inputs and all the targets, give the loader TensorDataset(inputs, targets)."
        )
