"""Datasets, and the DataLoader that cuts them into batches."""

from typing import TYPE_CHECKING

from tinygrad_bp.utils.data.collate import default_collate, default_convert
from tinygrad_bp.utils.data.dataloader import DataLoader
from tinygrad_bp.utils.data.dataset import (
    ConcatDataset,
    Dataset,
    IterableDataset,
    Subset,
    TensorDataset,
    random_split,
)
from tinygrad_bp.utils.data.sampler import (
    BatchSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
    SubsetRandomSampler,
    WeightedRandomSampler,
)
from tinygrad_bp.utils.data.workers import get_worker_info
from tinygrad_bp.value.missing import lacks

__all__ = [
    "Dataset",
    "IterableDataset",
    "TensorDataset",
    "Subset",
    "ConcatDataset",
    "random_split",
    "DataLoader",
    "default_collate",
    "default_convert",
    "get_worker_info",
    "Sampler",
    "SequentialSampler",
    "RandomSampler",
    "SubsetRandomSampler",
    "WeightedRandomSampler",
    "BatchSampler",
]


if not TYPE_CHECKING:
    __getattr__ = lacks(__name__)
