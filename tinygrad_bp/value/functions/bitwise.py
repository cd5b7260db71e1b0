"""The operators & | ^ ~ on integers and bools, and their names as functions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tinygrad_bp.ops import arithmetic as ops
from tinygrad_bp.value.apply import apply
from tinygrad_bp.value.mutation import update

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor


def bitwise_and(input: Tensor, other: Any) -> Tensor:
    """The bits that are set in both."""
    return apply(ops.bitwise_and, input, other)


def bitwise_or(input: Tensor, other: Any) -> Tensor:
    """The bits that are set in either."""
    return apply(ops.bitwise_or, input, other)


def bitwise_xor(input: Tensor, other: Any) -> Tensor:
    """The bits that are set in just one."""
    return apply(ops.bitwise_xor, input, other)


def bitwise_not(input: Tensor) -> Tensor:
    """Each bit flipped."""
    return apply(ops.bitwise_not, input)


def bitwise_and_(input: Tensor, other: Any) -> Tensor:
    """`bitwise_and`, in place."""
    return update(input, bitwise_and, other)


def bitwise_or_(input: Tensor, other: Any) -> Tensor:
    """`bitwise_or`, in place."""
    return update(input, bitwise_or, other)


def bitwise_xor_(input: Tensor, other: Any) -> Tensor:
    """`bitwise_xor`, in place."""
    return update(input, bitwise_xor, other)


class Methods:
    """The functions above, as methods and operators of a Tensor."""

    __slots__ = ()

    bitwise_and = __and__ = __rand__ = bitwise_and
    bitwise_or = __or__ = __ror__ = bitwise_or
    bitwise_xor = __xor__ = __rxor__ = bitwise_xor
    bitwise_not = __invert__ = bitwise_not

    __iand__ = bitwise_and_
    __ior__ = bitwise_or_
    __ixor__ = bitwise_xor_


__all__ = ["bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor"]
