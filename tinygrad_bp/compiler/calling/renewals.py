"""Where eager code exchanges an array for a new one, machine code writes into the old one.

Nobody can tell, unless they hold the old one. Then the program gets a copy to write into.
"""

from __future__ import annotations

from collections import Counter
from sys import getrefcount
from typing import Any

from tinygrad_bp.compiler.calling.effects import Renewal
from tinygrad_bp.compiler.calling.layout import Array
from tinygrad_bp.compiler.guards import World
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import wrap


def _lone_count() -> int:
    holder = [object()]
    thing = holder[0]
    return getrefcount(thing)


ALONE = _lone_count()  # getrefcount of a local variable, whose value has one holder besides


class Renewed:
    """A renewal in the state that one survey found."""

    def __init__(self, renewal: Renewal, world: World, ours: Counter[int]) -> None:
        """`ours` counts, by id, the references that the launch and its guards hold."""
        self.place = renewal.place
        self._holder: Any = None
        if renewal.entry is not None:
            holder, self._key = renewal.entry
            self._holder = world.dicts[holder]
        self._is_argument = self.place < world.argument_count  # whose holders we cannot count
        tensor = world.tensors[self.place]
        node = tensor._node or tensor._idle_leaf
        in_node = node is not None and node.values[0] is tensor._array
        self._tensor_count = ALONE + ours[id(tensor)]
        self._array_count = ALONE + ours[id(tensor._array)] + in_node

    def array(self, tensors: list[Tensor]) -> Array:
        """The array for the program to write into."""
        tensor = tensors[self.place]
        array = tensor._array
        alone = getrefcount(array) == self._array_count and array.base is None
        if self._holder is not None:  # the tensor is to pass for a new one too
            alone = alone and getrefcount(tensor) == self._tensor_count and not vars(tensor)
        return array if alone and not self._is_argument else array.copy(order="K")

    def install(self, copy: Array, tensors: list[Tensor]) -> None:
        """Put a copy that the program has written into in the place of the original."""
        if self._holder is None:
            tensors[self.place].data = wrap(copy)
        else:
            self._holder[self._key] = wrap(copy)
