"""Value in its two kinds, Scalar and Tensor, and everything that they can do.

A Tensor's methods are the functions in `functions/`, which in turn make Tensors. To close that
circle, the modules that load before the classes say `kinds.Tensor`, which is looked up on use.
"""

from tinygrad_bp.value.base import Value
from tinygrad_bp.value.scalar import Scalar
from tinygrad_bp.value.tensor import Tensor

__all__ = ["Scalar", "Tensor", "Value"]
