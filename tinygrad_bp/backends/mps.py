"""Apple's GPU backend, which is never available."""

from tinygrad_bp.cuda import is_available

__all__ = ["is_available", "is_built"]

is_built = is_available
