"""One kernel for matrix products, batched products and convolutions.

All are sums of products over strided arrays: a convolution's windows are just more axes.

axes.py     the description of the work
plan.py     one way to do it: the order of the loops, and the tile that stays in registers
search.py   the plans worth considering
cost.py     how long a plan would take, to run and to compile
nest.py     the loops round the tile
panel.py    copying a strip of an operand to where the tile reads it faster
tile.py     the multiplications
output.py   writing a tile's sums
steps.py    stepping through memory
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tinygrad_bp.compiler.native.contraction.axes import Axis
from tinygrad_bp.compiler.native.contraction.nest import emit_nest
from tinygrad_bp.compiler.native.contraction.plan import Plan
from tinygrad_bp.compiler.native.contraction.search import best_plan
from tinygrad_bp.compiler.native.jit import KernelCode
from tinygrad_bp.compiler.native.target import Target

__all__ = ["Axis", "Contraction"]


@dataclass(frozen=True)
class Contraction:
    """For every index along the axes, `out[index] += a[index] * b[index]`.

    The operands are a, b, out and scratch, and out overlaps neither a nor b. The axes may come in
    any order, and none is empty. With `accumulate`, out holds numbers to add to, and several
    indices may meet in one entry. Without it, out is overwritten, and only summed axes may meet.
    """

    axes: tuple[Axis, ...]
    dtype: np.dtype[Any]
    accumulate: bool = False

    def parts(self, target: Target) -> int:
        """How many threads the work is worth."""
        return self._plan(target).parts

    def scratch_bytes(self, target: Target) -> int:
        """Room for each part's panel."""
        plan = self._plan(target)
        return plan.parts * plan.panel_bytes

    def emit(self, code: KernelCode) -> None:
        """Write the function."""
        emit_nest(code, self._plan(code.target))

    def _plan(self, target: Target) -> Plan:
        return best_plan(self.axes, np.dtype(self.dtype), self.accumulate, target)
