"""The CPU to compile for."""

import functools
import os
from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding

MOST_THREADS = 4  # kernels that are too small for BLAS gain nothing from more


class Target(NamedTuple):
    """LLVM's names for a CPU and its features, and what kernels need to know of it."""

    cpu: str
    features: str
    vector_bytes: int
    registers: int
    threads: int

    def lanes(self, dtype: Any) -> int:
        """How many entries of a dtype fill one vector register."""
        return self.vector_bytes // int(np.dtype(dtype).itemsize)


@functools.cache
def host() -> Target:
    """The CPU that this process runs on."""
    features = binding.get_host_cpu_features()
    wide = features.get("avx512f")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return Target(
        binding.get_host_cpu_name(),
        features.flatten(),
        vector_bytes=64 if wide else 32 if features.get("avx") else 16,
        registers=32 if wide or features.get("neon") else 16,
        threads=min(cores or 1, MOST_THREADS),
    )
