"""Work on all of a model's parameters at once."""

import math
import warnings
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tinygrad_bp.engine import mode
from tinygrad_bp.value import Scalar, Tensor, Value
from tinygrad_bp.value.apply import wrap
from tinygrad_bp.value.dtypes import numpy_dtype
from tinygrad_bp.value.functions.joining import cat
from tinygrad_bp.value.missing import lacks, refuse_pytorch

__all__ = ["clip_grad_norm_", "clip_grad_value_", "parameters_to_vector", "vector_to_parameters"]

Parameters = Value | Iterable[Value]


@np.errstate(all="ignore")
def clip_grad_norm_(
    parameters: Parameters,
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scale the gradients down until their joint norm is at most `max_norm`.

    Returns the norm from before.
    """
    max_norm, order = _limit("max_norm", max_norm), float(norm_type)
    held = _with_gradients(parameters)
    if not held:
        return wrap(np.zeros((), numpy_dtype(None)))
    gradients = [_gradient_of(parameter) for parameter in held]
    total = _norm(np.stack([_norm(gradient, order) for gradient in gradients]), order)
    if error_if_nonfinite and not np.isfinite(total):
        raise RuntimeError(
            f"the gradients' norm of order {order} is non-finite ({total}), so they cannot be "
            "clipped. Lower the learning rate, or look for an overflow in the loss."
        )
    scale = np.minimum(max_norm / (total + 1e-6), 1).item()  # the 1e-6 is PyTorch's
    if mode.tracer or scale != 1:  # machine code is better off with no branch
        for parameter, gradient in zip(held, gradients, strict=True):
            gradient *= scale
            _note_change(parameter, gradient)
    return wrap(total)


def clip_grad_value_(
    parameters: Parameters, clip_value: float, foreach: bool | None = None
) -> None:
    """Limit each entry of each gradient to the range from −clip_value to clip_value."""
    limit = _limit("clip_value", clip_value)
    for parameter in _with_gradients(parameters):
        gradient = _gradient_of(parameter)
        _note_change(parameter, gradient.clip(-limit, limit, out=gradient))


def parameters_to_vector(parameters: Parameters) -> Tensor:
    """All the parameters' entries in one vector, which stays in the graph."""
    parts = [Tensor._of(parameter).reshape(-1) for parameter in _listed(parameters)]
    return cat(parts)


def vector_to_parameters(vec: Tensor, parameters: Parameters) -> None:
    """Give the parameters the entries of `vec`. As in PyTorch, tensors then share its memory."""
    if not isinstance(vec, Tensor):
        refuse_pytorch(vec)
        raise TypeError(f"vec must be a Tensor, not {type(vec).__name__}. Write tensor(vec).")
    listed = _listed(parameters)
    sizes = [math.prod(parameter.shape) for parameter in listed]
    if vec.shape[:1] != (sum(sizes),) or vec.numel() != sum(sizes):
        raise ValueError(
            f"the parameters have {sum(sizes)} entries, but vec has shape {tuple(vec.shape)}. "
            "Pass a vector like that of parameters_to_vector(parameters)."
        )
    start = 0
    for parameter, size in zip(listed, sizes, strict=True):
        part = vec.detach()[start : start + size]
        parameter.data = (
            float(part.item()) if type(parameter) is Scalar else part.reshape(parameter.shape)
        )
        start += size


def _listed(parameters: Parameters) -> list[Value]:
    if not isinstance(parameters, Value | Iterable):
        raise TypeError(f"pass model.parameters(), not a {type(parameters).__name__}")
    listed = [parameters] if isinstance(parameters, Value) else list(parameters)
    if not listed and isinstance(parameters, Iterator):
        warnings.warn(
            "these parameters are empty or used up. Call model.parameters() anew each time.",
            stacklevel=3,
        )
    for parameter in listed:
        if not isinstance(parameter, Value):
            refuse_pytorch(parameter)
            raise TypeError(f"pass model.parameters(); this holds a {type(parameter).__name__}")
    return listed


def _with_gradients(parameters: Parameters) -> list[Value]:
    """Each parameter that has a gradient, once."""
    return [p for p in dict.fromkeys(_listed(parameters)) if p.grad is not None]


def _limit(name: str, limit: float) -> float:
    if not float(limit) >= 0:
        raise ValueError(f"{name} must be 0 or more, not {limit}")
    return float(limit)


def _norm(array: NDArray[Any], order: float) -> Any:
    entries = array.ravel("K")
    if order == 2 and entries.dtype != np.float16:
        return np.sqrt(entries.dot(entries))
    # In float16 the squares overflow long before the norm does.
    wide = entries.astype(np.promote_types(entries.dtype, np.float32), copy=False)
    return np.linalg.norm(wide, order).astype(entries.dtype) if entries.size else entries.sum()


def _gradient_of(parameter: Value) -> NDArray[Any]:
    """An array of a parameter's gradient, to write to before `_note_change`."""
    return np.array(parameter.grad, float) if type(parameter) is Scalar else parameter.grad._array


def _note_change(parameter: Value, gradient: NDArray[Any]) -> None:
    """Finish a write to the array of a parameter's gradient."""
    if type(parameter) is Scalar:
        parameter.grad = gradient.item()
    else:
        parameter.grad._version.touch()


if not TYPE_CHECKING:
    __getattr__ = lacks(__name__)
