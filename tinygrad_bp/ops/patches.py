"""The gradient of x[i] is zero but for one part. A loop over x must not pay for the zeros."""

from tinygrad_bp.engine.patches import Patches

__all__ = ["Patches"]
