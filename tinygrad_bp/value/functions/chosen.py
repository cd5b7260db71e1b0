"""The result of max, sort and their kin: some entries, and where they were."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import NDArray

from tinygrad_bp.ops import indexing
from tinygrad_bp.value.apply import apply, wrap
from tinygrad_bp.value.functions.gathering import places_along
from tinygrad_bp.value.grad_fn import named

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor


class _Pair(NamedTuple):
    values: Tensor
    indices: Tensor


class ValuesAndIndices(_Pair):
    """Entries chosen along a dimension, and where along it they were."""

    function = "max"  # what chose them

    def __repr__(self) -> str:
        fields = f"values={self.values!r},\nindices={self.indices!r}"
        return f"torch.return_types.{self.function}(\n{fields})"  # as in a tutorial's output


def pick(
    function: str, input: Tensor, positions: NDArray[Any], axis: int, keepdim: bool = True
) -> ValuesAndIndices:
    """The entries at `positions` along an axis. Without `keepdim`, the axis of length 1 goes."""
    if input.ndim == 0:
        values, positions = input.clone(), positions.reshape(())
    else:
        index = places_along(axis, positions, positions.shape)
        if not keepdim:
            index = tuple([part.squeeze(axis) for part in index])
            positions = positions.squeeze(axis)
        values = apply(indexing.select, input, index=index)
    name = "MedianBackward1" if function == "median" else f"{function.title()}Backward0"
    result = ValuesAndIndices(named(values, name), wrap(positions.copy()))
    result.function = function
    return result
