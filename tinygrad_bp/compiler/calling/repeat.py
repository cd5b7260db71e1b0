"""Many steps in one native call: only the addresses of the batch and of the results move on."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_bp.compiler.calling.launch import Launch
from tinygrad_bp.compiler.calling.layout import Array
from tinygrad_bp.compiler.native.repeat import run_steps
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import wrap

FIRST_RUN = 16  # steps
SHORT_RUN = 0.01  # seconds. Runs grow up to about this, since Ctrl-C is heard only between them.


def checked_order(batches: Sequence[Array], order: int | Array) -> Array:
    """The number of each step's batch. Machine code will trust them."""
    numbers = np.arange(order) if isinstance(order, int) else np.asarray(order, np.int64)
    count = min(map(len, batches))
    if numbers.ndim != 1 or not numbers.size or numbers.min() < 0 or numbers.max() >= count:
        raise IndexError(f"the steps must be one or more numbers of batches, below {count}")
    return numbers


def batch(batches: Sequence[Array], number: int) -> list[Tensor]:
    """The arguments of one step."""
    return [wrap(array[number, ...]) for array in batches]


def repeated(launch: Launch | None, batches: Sequence[Array], order: Array, first: Any) -> Array:
    """`first`, which `launch` has just returned, and the results of as many more as it can give."""
    row = np.array(_numbers(first), np.float64)
    if launch is None or not len(order) or not _is_steady(launch, batches):
        return row[None]

    variant, wiring = launch.variant, launch.wiring
    slots = [1 + variant.inputs[place] for place in wiring.arguments]
    slots += [wiring.first_output + number for number in wiring.others]
    layouts = [variant.outputs[number] for number in wiring.others]
    columns = [np.empty(len(order), layout.dtype) for layout in layouts]
    addresses = [array.ctypes.data + order * array.strides[0] for array in batches]
    addresses += [x.ctypes.data + np.arange(len(order)) * x.itemsize for x in columns]
    table = np.stack(addresses, axis=1)

    done, size = 0, FIRST_RUN
    while done < len(order):
        rows, start = table[done : done + size], time.perf_counter()
        taken = run_steps(wiring.starter.program, slots, rows)
        done += taken
        if taken < len(rows):
            break
        size *= 4 if time.perf_counter() - start < SHORT_RUN else 1

    results = np.empty((1 + done, *row.shape))
    results[0] = row
    packed = variant.results.pack([column[:done] for column in columns], ())
    for column, values in zip(results[1:].reshape(done, row.size).T, _several(packed), strict=True):
        column[...] = values
    return results


def _is_steady(launch: Launch, batches: Sequence[Array]) -> bool:
    """Whether a run leaves all but the arguments and the results in place for the next."""
    variant = launch.variant
    if launch.stale or launch.changes_arguments or launch.wiring.starter.program.stretch is None:
        return False
    if variant.backward or variant.results.refers or variant.assigned:
        return False
    replaced = [use for use in variant.grads if use.output is not None or use.cleared]
    if not all(map(variant.reuses, replaced)):
        return False
    state = [tensor._array for tensor in launch.tensors if tensor is not None]
    state += [launch.tensors[use.place].grad._array for use in launch.wiring.old_grads]
    return not any(np.may_share_memory(array, other) for array in batches for other in state)


def _numbers(result: Any) -> Any:
    if isinstance(result, tuple):
        return list(map(_numbers, result))
    return result.item() if hasattr(result, "item") else result


def _several(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)
