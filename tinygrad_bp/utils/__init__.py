"""Tools around training."""

from typing import TYPE_CHECKING

from tinygrad_bp.utils import data
from tinygrad_bp.value.missing import lacks

__all__ = ["data"]


if not TYPE_CHECKING:
    __getattr__ = lacks(__name__)
