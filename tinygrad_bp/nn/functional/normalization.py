"""Batch, layer, group and RMS normalisation: one op, with the input folded in four ways."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_bp.nn.failures import conversion
from tinygrad_bp.ops import normalization as ops
from tinygrad_bp.ops.rows import Axes
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import QUIET, apply
from tinygrad_bp.value.grad_fn import named
from tinygrad_bp.value.promotion import MIXING_ALLOWED
from tinygrad_bp.value.size import integers_from


def layer_norm(
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Give each sample mean 0 and variance 1 over its last dimensions, then scale and shift."""
    axes = _last_axes("layer_norm", input, normalized_shape, weight=weight, bias=bias)
    return named(_normalize(input, weight, bias, axes, eps), "NativeLayerNormBackward0")


def rms_norm(
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """Divide each sample by its root mean square over the last dimensions, then scale."""
    axes = _last_axes("rms_norm", input, normalized_shape, weight=weight)
    if eps is None:
        eps = float(np.finfo(np.promote_types(input._array.dtype, np.float32)).eps)
    return named(_normalize(input, weight, None, axes, eps, centre=False), "MulBackward0")


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each group of channels in each sample of (N, C, ...), then scale and shift."""
    channels = _channels("group_norm", input, weight=weight, bias=bias)
    if num_groups < 1 or channels % num_groups:
        raise RuntimeError(
            f"group_norm cannot split the {channels} channels of an input of shape "
            f"{tuple(input.shape)} into {num_groups} groups. Choose a divisor of {channels}."
        )
    groups = (num_groups, channels // num_groups)
    grouped = input.reshape(len(input), *groups, math.prod(input.shape[2:]))
    weight, bias = _reshaped((*groups, 1), weight, bias)
    result = _normalize(grouped, weight, bias, (2, 3), eps)
    return named(result.reshape(input.shape), "NativeGroupNormBackward0")


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel of (N, C, ...), then scale and shift.

    Training uses the batch's own mean and variance, and moves the running ones towards them by
    the fraction `momentum`. Otherwise the running ones are used.
    """
    if isinstance(input, Tensor) and input.shape == (0,):  # an empty batch that has lost its width
        return input.clone()
    running = {"running_mean": running_mean, "running_var": running_var}
    channels = _channels("batch_norm", input, **running, weight=weight, bias=bias)
    if (running_mean is None) != (running_var is None) or (running_mean is None and not training):
        raise RuntimeError(
            "batch_norm needs both running_mean and running_var, or neither and training=True."
        )
    if eps < 0 or (training and eps == 0):
        raise ValueError(f"batch_norm needs a positive eps, such as 1e-5, but got {eps}.")
    if training and input.numel() == channels > 0:
        raise ValueError(
            "Expected more than 1 value per channel when training, but batch_norm got an input of "
            f"shape {tuple(input.shape)}. To predict, call model.eval() first. To train, use a "
            "larger batch; DataLoader(..., drop_last=True) drops a last batch of one."
        )

    x, weight, bias = _widened(input, weight, bias)
    if training:
        weight, bias = _reshaped((channels, *[1] * (x.ndim - 2)), weight, bias)
        axes = (0, *range(2, x.ndim))
        result = _normalize(x, weight, bias, axes, eps)
        if running_mean is not None and running_var is not None and x.numel():
            QUIET.copy().run(_track, x, result, axes, running_mean, running_var, momentum)
    else:
        statistics = QUIET.copy().run(_statistics, running_mean, running_var, eps, x._array.dtype)
        result = apply(ops.normalize_by, x, weight, bias, **statistics)
    return named(result if x is input else result.to(input.dtype), "NativeBatchNormBackward0")


def _statistics(mean: Any, variance: Any, eps: float, dtype: Any) -> dict[str, Any]:
    """The running statistics as they are now, in memory that later batches leave alone."""
    inverse_std = 1 / np.sqrt(variance._array.astype(dtype) + float(eps))
    return {"mean": mean._array.astype(dtype), "inverse_std": inverse_std}


def _track(
    x: Tensor, result: Tensor, axes: Axes, mean: Tensor, variance: Tensor, momentum: float
) -> None:
    """Move the running mean and variance towards the batch's. The variance divides by n − 1."""
    if result._node is None:
        batch_mean, _, spread = ops.moments(x._array, axes)
    else:  # the op has kept them
        _, _, batch_mean, spread = result._node.options["kept"]
    n = x.numel() // len(mean)
    for running, latest in (mean, batch_mean), (variance, spread * (n / (n - 1))):
        running._array[...] = (1 - momentum) * running._array + momentum * latest.ravel()
        running._version.touch()


def _widened(input: Tensor, *parameters: Tensor | None) -> list[Any]:
    """The tensors, in float32 if the input is float16, whose squares soon overflow."""
    if input._array.itemsize >= 4:
        return [input, *parameters]
    return [None if each is None else each.float() for each in (input, *parameters)]


def _normalize(
    input: Tensor, weight: Any, bias: Any, axes: Axes, eps: float, centre: bool = True
) -> Tensor:
    x, weight, bias = _widened(input, weight, bias)
    result: Tensor = apply(ops.normalize, x, weight, bias, axes=axes, eps=float(eps), centre=centre)
    return result if x is input else result.to(input.dtype)


def _reshaped(shape: tuple[int, ...], *tensors: Tensor | None) -> list[Any]:
    return [t if t is None or t.ndim == len(shape) else t.reshape(shape) for t in tensors]


def _last_axes(
    name: str, input: Tensor, normalized_shape: int | Sequence[int], **parameters: Tensor | None
) -> Axes:
    """The axes that `normalized_shape` stands for, once the arguments are found to fit."""
    _check_floats(name, input, parameters)
    shape, found = integers_from([normalized_shape]), input._array.shape
    if not shape or found[-len(shape) :] != shape:
        raise RuntimeError(
            f"{name} with normalized_shape={shape} got an input of shape {found}, which must end "
            "in that shape. Give the input's last lengths as normalized_shape, or move the "
            "features to the end with transpose()."
        )
    for role, tensor in parameters.items():
        if tensor is not None and tensor._array.shape != shape:
            raise RuntimeError(
                f"{name} needs a {role} of normalized_shape {shape}, but got {tuple(tensor.shape)}."
            )
    return tuple(range(len(found) - len(shape), len(found)))


def _channels(name: str, input: Tensor, **per_channel: Tensor | None) -> int:
    """The C of an input (N, C, ...), once the arguments are found to fit."""
    _check_floats(name, input, per_channel)
    shape: tuple[int, ...] = input._array.shape
    if len(shape) < 2:
        raise RuntimeError(
            f"{name} needs an input (batch, channels, ...), but got shape {shape}. "
            "Add a batch dimension with x.unsqueeze(0)."
        )
    for role, tensor in per_channel.items():
        if tensor is not None and tensor._array.shape != shape[1:2]:
            raise RuntimeError(
                f"{name} got an input of shape {shape}, with {shape[1]} channels in dimension 1, "
                f"but a {role} of shape {tuple(tensor.shape)}. Build the layer for {shape[1]} "
                "channels, or move the channels to dimension 1 with transpose()."
            )
    return shape[1]


def _check_floats(name: str, input: Tensor, others: dict[str, Tensor | None]) -> None:
    if not isinstance(input, Tensor):
        kind = type(input).__name__
        raise TypeError(f"{name} takes a Tensor, but got {kind}. Write tensor(x).float().")
    dtype = input._array.dtype
    if dtype.kind != "f":
        raise RuntimeError(f"{name} takes floats, but got {dtype}. Convert them with x.float().")
    if dtype.itemsize < 4 or MIXING_ALLOWED.get():  # float16 is computed in float32 anyway
        return
    for role, tensor in others.items():
        if tensor is not None and tensor._array.dtype != dtype:
            raise RuntimeError(
                f"{name} got an input of dtype {input.dtype}, but a {role} of {tensor.dtype}. "
                f"Convert the input with x{conversion(tensor)}, or the model with "
                f"model{conversion(input)}."
            )


__all__ = ["batch_norm", "group_norm", "layer_norm", "rms_norm"]
