"""How a copy's entries lie in memory. Hand-written optimizers often say so."""

from typing import Any, Literal

__all__ = ["contiguous_format", "preserve_format"]

preserve_format = "torch.preserve_format"
contiguous_format = "torch.contiguous_format"


def numpy_order(memory_format: Any) -> Literal["K", "C"]:
    """NumPy's letter for a `memory_format=` argument."""
    if memory_format not in (None, preserve_format, contiguous_format):
        raise ValueError(
            f"memory_format must be preserve_format or contiguous_format, not {memory_format!r}"
        )
    return "C" if memory_format == contiguous_format else "K"
