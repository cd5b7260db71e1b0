"""Switches that programs set for speed or repeatability. None of them changes a result here."""


def set_num_threads(count: int) -> None:
    """Do nothing: NumPy chooses its threads as it loads, from OMP_NUM_THREADS."""


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Do nothing: every algorithm here is deterministic."""


def set_float32_matmul_precision(precision: str) -> None:
    """Do nothing: products always have the full precision."""


__all__ = ["set_float32_matmul_precision", "set_num_threads", "use_deterministic_algorithms"]
