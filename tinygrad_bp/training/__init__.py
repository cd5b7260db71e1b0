"""A ready-made training loop, `fit`, and the `History` that it returns."""

from tinygrad_bp.training.divergence import DivergenceError
from tinygrad_bp.training.history import History
from tinygrad_bp.training.loop import fit

__all__ = ["fit", "History", "DivergenceError"]
