"""The one door between Values and ops: unwrap, compute, and record a node for backward."""

from __future__ import annotations

import contextvars
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, overload

import numpy as np

import tinygrad_bp.value as kinds
from tinygrad_bp.engine import Dropped, Node, Op, Version, mode
from tinygrad_bp.value import dtypes
from tinygrad_bp.value.missing import refuse_pytorch
from tinygrad_bp.value.promotion import NUMBER_TYPES, promote
from tinygrad_bp.value.views import View, current_node

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor, Value

V = TypeVar("V", bound="Value")

# Values of up to this many entries stay in the graph even if no rule reads them, for drawing.
SMALL = 256

# The Version of a value that nobody else can write to.
PRIVATE = Version()

# log(0) is -∞ without a warning. Running in a copy of this costs a tenth of np.errstate.
QUIET = contextvars.Context()
QUIET.run(np.seterr, all="ignore")

# glibc gives large freed arrays back to the system, to fault them in again at the next step,
# until it has seen a block this size come and go. No page of it is touched.
LARGEST_REUSED = 31 << 20  # bytes
np.empty(LARGEST_REUSED, np.uint8)

_new = object.__new__
_ARRAY = np.ndarray


def wrap(array: Any, version: Version | None = None, node: Node | None = None) -> Tensor:
    """A Tensor around an array, without a copy. Leave `version` out only for new memory."""
    tensor = _new(kinds.Tensor)
    if mode.tracer is not None:
        array = mode.tracer.hold(array)
    elif type(array) is not _ARRAY:
        array = np.asarray(array)  # 0-d results are scalars
    tensor._array = array
    tensor._version = version or Version()
    tensor._node = node
    tensor._view = None
    return tensor


def borrow(array: Any) -> Tensor:
    """A Tensor around an array that NumPy code can still write to."""
    dtypes.dtype_of(array.dtype)
    tensor = wrap(mode.tracer.hold(array, exposed=True) if mode.tracer else array)
    tensor._version.exposed = True
    return tensor


@overload
def apply(op: Op, first: V, /, *others: Any, **options: Any) -> V: ...
@overload
def apply(op: Op, /, *operands: Any, **options: Any) -> Tensor: ...
def apply(op: Op, /, *operands: Any, **options: Any) -> Any:
    """Run `op` on Values, arrays and numbers, and record it if any of them needs a gradient."""
    inputs: list[Any] = []
    parents: list[Node | None] = []
    versions = [Version()]
    dtype = None
    mixed = tracked = False
    for operand in operands:
        if isinstance(operand, kinds.Tensor):
            array = operand._array
            node = operand._node if operand._view is None else current_node(operand)
            inputs.append(array)
            parents.append(node)
            versions.append(operand._version)
            if node is not None:
                tracked = True
            if dtype is None:
                dtype = array.dtype
            elif dtype is not array.dtype:
                mixed = True
        elif operand.__class__ in NUMBER_TYPES:
            inputs.append(operand)
            parents.append(None)
            versions.append(PRIVATE)
        else:
            return _apply_to_others(op, operands, options)
    if (mixed or dtype is None or dtype.kind != "f") and op.dtypes != "own":
        promote(op, inputs)

    try:
        if mode.tracer is None:
            output = QUIET.copy().run(op.forward, *inputs, **options)
        else:
            output = mode.tracer.apply(op, operands, inputs, options)
    except (ValueError, OverflowError) as error:
        _explain_failure(op, inputs, options, error)
    if op.keeps:
        output, options["kept"] = output
    result = wrap(output, versions[0])

    if op.view and np.may_share_memory(output, inputs[0]):
        result._version = versions[0] = versions[1]
        result._view = View(operands[0], op, options)
    if tracked and op.rules and mode.recording:
        result._node = record(op, parents, [result._array, *inputs], versions, options)
    return result


def record(
    op: Op,
    parents: Sequence[Node | None],
    values: list[Any],
    versions: list[Version],
    options: dict[str, Any],
) -> Node:
    """A node that holds safely what the rules read, and no other large array."""
    read = op.positions_read(parents)
    for position, version in enumerate(versions):
        if version is PRIVATE:
            continue
        if position not in read:
            if values[position].size > SMALL:
                values[position] = Dropped(values[position])
        elif version.exposed:
            values[position] = values[position].copy(order="K")
            versions[position] = PRIVATE
        else:
            version.saved = True
    return Node(op, parents, values, versions, read, options)


def as_operand(thing: Any) -> Any:
    """A Tensor or Python number that stands for `thing` in an op, with its graph intact."""
    if isinstance(thing, kinds.Tensor) or thing.__class__ in NUMBER_TYPES:
        return thing
    if isinstance(thing, kinds.Scalar):
        return wrap(np.array(thing.data, np.float64), node=thing._node)
    if isinstance(thing, np.number | np.bool):
        return thing.item()
    refuse_pytorch(thing)
    if hasattr(thing, "__array__"):
        return borrow(thing if thing.__class__ is _ARRAY else np.asarray(thing))
    raise TypeError(
        f"expected a tensor, an array or a number, not {type(thing).__name__}. Make a tensor of "
        "plain data with tensor(...), or of several Values with stack(...)."
    )


def _apply_to_others(op: Op, operands: Sequence[Any], options: dict[str, Any]) -> Any:
    tensor = None
    for operand in reversed(operands):  # a plain loop, since every op on Scalars comes by here
        if isinstance(operand, kinds.Tensor):
            tensor = operand
    if op.elementwise and tensor is None:
        scalar = kinds.Scalar._from_op(op, operands, options)
        if scalar is not None:
            return scalar
    converted = [as_operand(operand) for operand in operands]
    if op.dtypes == "same" and tensor is not None and tensor.is_floating_point():
        # NumPy's float64 is rarely a choice, so an array follows the tensor that it meets.
        for position, operand in enumerate(operands):
            if operand is not converted[position] and isinstance(converted[position], kinds.Tensor):
                converted[position] = converted[position].to(tensor.dtype)
    return apply(op, *converted, **options)


def _explain_failure(
    op: Op, inputs: list[Any], options: dict[str, Any], error: Exception
) -> NoReturn:
    shapes = " and ".join(str(np.shape(value)) for value in inputs if value is not None)
    settings = "".join(f", {name}={value}" for name, value in options.items())
    expects = op.expects
    if op.elementwise and "broadcast" in str(error):
        expects = "shapes that broadcast: from the right, each pair of lengths is equal or has a 1"
    if expects:
        raise RuntimeError(f"{op.name} got {shapes}{settings}, but expects {expects}") from None
    raise RuntimeError(f"{op.name} failed on {shapes}{settings}: {error}") from None
