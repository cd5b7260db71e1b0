"""Tools around training."""

from tinygrad_bp.utils import data

__all__ = ["data"]
