"""DataLoader: a dataset, in batches."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

import numpy as np

from tinygrad_bp.utils.data.collate import default_collate, default_convert
from tinygrad_bp.utils.data.dataset import IterableDataset, Subset, TensorDataset
from tinygrad_bp.utils.data.sampler import (
    BatchSampler,
    RandomSampler,
    SequentialSampler,
    draw_seed,
    in_batches,
)
from tinygrad_bp.utils.data.workers import Worker
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import wrap
from tinygrad_bp.value.generator import Generator

T_co = TypeVar("T_co", covariant=True)


class DataLoader(Generic[T_co]):
    """The batches of one epoch, each time that it is iterated over.

    `dataset` is anything with a length and indexing, or an IterableDataset. `sampler` or `shuffle`
    sets the order, and `collate_fn` turns a list of samples into a batch. With `batch_size=None`,
    samples come singly. Everything runs in this process, whatever `num_workers` says.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], object] | None = None,
        multiprocessing_context: object = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        ordered = shuffle or sampler is not None
        if isinstance(dataset, IterableDataset):
            if ordered or batch_sampler is not None or (num_workers and worker_init_fn):
                raise ValueError(
                    "an IterableDataset is read once, in its own order. Leave out shuffle, "
                    "sampler, batch_sampler and worker_init_fn."
                )
        elif not hasattr(dataset, "__getitem__"):
            raise TypeError(
                f"DataLoader needs a dataset that can be indexed, not a {type(dataset).__name__}. "
                "Pass list(dataset), or write an IterableDataset."
            )
        elif hasattr(dataset, "iloc") and dataset.ndim == 2:
            raise TypeError(
                "indexing a DataFrame gives its columns, and DataLoader needs samples. Pass "
                "TensorDataset(tensor(inputs).float(), tensor(targets))."
            )
        elif sampler is None and batch_sampler is None and not hasattr(dataset, "__len__"):
            raise TypeError(
                f"DataLoader cannot count the samples of {type(dataset).__name__}. Define its "
                "__len__(self), or pass a sampler."
            )
        if getattr(batch_size, "ndim", 0):
            raise TypeError(
                "DataLoader takes one dataset and then a batch size. For inputs and targets, "
                "write DataLoader(TensorDataset(inputs, targets), batch_size=32)."
            )
        if shuffle and sampler is not None:
            raise ValueError("sampler and shuffle both set the order; give only one")
        if batch_sampler is not None and (batch_size != 1 or ordered or drop_last):
            raise ValueError(
                "with batch_sampler, leave out batch_size, shuffle, sampler, drop_last"
            )
        if batch_size is None and drop_last:
            raise ValueError("batch_size=None makes no batches, so leave out drop_last")
        if num_workers < 0:
            raise ValueError(f"num_workers must be 0 or more, not {num_workers}")

        if shuffle:
            sampler = RandomSampler(dataset, generator=generator)
        self.sampler: Any = SequentialSampler(dataset) if sampler is None else sampler
        self.batch_size = batch_size if batch_sampler is None else None
        self.batch_sampler: Any = batch_sampler
        if self.batch_size is not None:
            self.batch_sampler = BatchSampler(self.sampler, self.batch_size, drop_last)
        usual = default_convert if self.batch_sampler is None else default_collate
        self.collate_fn: Callable[[Any], Any] = collate_fn or usual
        self.dataset, self.drop_last, self.generator = dataset, drop_last, generator
        self.num_workers, self.worker_init_fn = num_workers, worker_init_fn
        self.prefetch_factor, self.persistent_workers = prefetch_factor, persistent_workers
        self.pin_memory, self.timeout = pin_memory, timeout
        self._workers: list[Worker] = []

    def __len__(self) -> int:
        return len(self._order)

    def __iter__(self) -> Iterator[Any]:
        order = None if isinstance(self.dataset, IterableDataset) else iter(self._order)
        if not (self.persistent_workers and self._workers):
            seed = draw_seed(self.generator)  # PyTorch spends this draw even with no workers
            init = self.worker_init_fn
            self._workers = [Worker(number, seed, init) for number in range(self.num_workers)]
        if order is None:
            batches = map(self.collate_fn, self._stream())
            return _read_by(self._workers[0], batches) if self._workers else batches
        if not self._workers:
            return map(self._fetch, order)
        order = _ahead(order, self.num_workers * (self.prefetch_factor or 2))
        if self._reads_a_table():  # which draws nothing, so the workers' streams play no part
            return map(self._fetch, order)
        turns = zip(itertools.cycle(self._workers), order)
        return (worker.run(self._fetch, indices) for worker, indices in turns)

    @property
    def _order(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def _stream(self) -> Iterator[Any]:
        if self.batch_size is None:
            yield from self.dataset
        else:
            yield from in_batches(self.dataset, self.batch_size, self.drop_last)

    def _fetch(self, indices: Any) -> Any:
        dataset = self.dataset
        if self.batch_sampler is None:
            return self.collate_fn(dataset[indices])
        while _acts_as(dataset, Subset):
            dataset, indices = dataset.dataset, [dataset.indices[index] for index in indices]
        if self._reads_a_table():
            rows = np.array(list(indices))
            return [_rows_of(tensor, rows) for tensor in dataset.tensors]
        samples = getattr(dataset, "__getitems__", None)
        return self.collate_fn(samples(indices) if samples else [dataset[i] for i in indices])

    def _reads_a_table(self) -> bool:
        """Whether a batch is just rows of a TensorDataset, which one indexing gives."""
        dataset = self.dataset
        while _acts_as(dataset, Subset):
            dataset = dataset.dataset
        return _acts_as(dataset, TensorDataset) and self.collate_fn is default_collate


def _acts_as(dataset: Any, kind: Any) -> bool:
    """Whether `dataset` is a `kind` that looks its samples up in no way of its own."""
    return type(dataset).__getitem__ is kind.__getitem__ and not hasattr(dataset, "__getitems__")


def _rows_of(tensor: Tensor, rows: Any) -> Tensor:
    if tensor.requires_grad:
        return tensor[rows]
    return wrap(np.ascontiguousarray(tensor._array[rows]))


def _ahead(order: Iterator[Any], count: int) -> Iterator[Any]:
    """`order`, read `count` batches early, which is when PyTorch's workers make it draw."""
    waiting = deque(itertools.islice(order, count))

    def topped_up() -> Iterator[Any]:
        while waiting:
            waiting.extend(itertools.islice(order, 1))
            yield waiting.popleft()

    return topped_up()


def _read_by(worker: Worker, batches: Iterator[Any]) -> Iterator[Any]:
    end = object()
    while (batch := worker.run(next, batches, end)) is not end:
        yield batch
