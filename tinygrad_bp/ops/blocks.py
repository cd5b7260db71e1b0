"""A formula of many steps is faster on a block of entries at a time, which stays in the cache."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

LARGE = 1 << 19  # entries, up to which a whole array and its temporaries stay there too
BLOCK = 1 << 16


def in_blocks(formula: Callable[..., Any], results: int = 1) -> Callable[..., Any]:
    """The elementwise `formula`, run block by block if its inputs are large arrays of one dtype."""

    @functools.wraps(formula)
    def run(*inputs: Any, **options: Any) -> Any:
        first = inputs[0]
        if type(first) is not np.ndarray or first.size <= LARGE:
            return formula(*inputs, **options)
        if any(type(x) is not np.ndarray or x.dtype != first.dtype for x in inputs):
            return formula(*inputs, **options)
        operands = [*inputs, *[None] * results]  # None asks for an array in the inputs' layout
        with np.nditer(operands, ["external_loop", "buffered"], buffersize=BLOCK) as blocks:
            for block in blocks:
                found = formula(*block[: len(inputs)], **options)
                parts = found if results > 1 else [found]
                for target, part in zip(block[len(inputs) :], parts, strict=True):
                    target[...] = part
            return blocks.operands[-results:] if results > 1 else blocks.operands[-1]

    return run
