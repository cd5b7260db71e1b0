"""There is no CUDA here. These answers let a program that asks for it choose the CPU."""

from typing import TYPE_CHECKING

from tinygrad_bp.value.missing import lacks


def is_available() -> bool:
    """False."""
    return False


def device_count() -> int:
    """0."""
    return 0


def manual_seed(seed: int) -> None:
    """Seed the generator of each GPU, of which there are none."""


def empty_cache() -> None:
    """Free the memory of each GPU, of which there are none."""


manual_seed_all = manual_seed

if not TYPE_CHECKING:
    __getattr__ = lacks("tinygrad_bp.cuda (there is no CUDA: everything runs on the CPU)")
