"""Dropout."""

from tinygrad_bp.nn import functional as F
from tinygrad_bp.nn.failures import refuse_data
from tinygrad_bp.nn.functional.dropout import check_rate
from tinygrad_bp.nn.module import Module
from tinygrad_bp.value import Tensor


class _Dropout(Module):
    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        refuse_data(self, p, call="(0.5)(x)")
        check_rate(type(self).__name__, p)
        self.p = p
        self.inplace = inplace

    def extra_repr(self) -> str:
        """The rate, and whether the input is overwritten."""
        return self._settings("p", "inplace")


class Dropout(_Dropout):
    """Zeroes each entry with probability `p`, and scales the rest up to keep the mean."""

    def forward(self, input: Tensor) -> Tensor:
        """Drop entries afresh; after `eval()`, return the input as it is."""
        return F.dropout(input, self.p, self.training, self.inplace)


class Dropout2d(_Dropout):
    """Zeroes each channel of each image with probability `p`, and scales the rest up."""

    def forward(self, input: Tensor) -> Tensor:
        """Drop channels of (N, C, H, W) afresh; after `eval()`, return the input as it is."""
        return F.dropout2d(input, self.p, self.training, self.inplace)


__all__ = ["Dropout", "Dropout2d"]
