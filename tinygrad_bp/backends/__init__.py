"""The GPU libraries that PyTorch programs ask about. None is used here."""

from tinygrad_bp.backends import cudnn, mps

__all__ = ["cudnn", "mps"]
