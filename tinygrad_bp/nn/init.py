"""Starting values for weights. Each function fills a tensor in place, outside the graph."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from tinygrad_bp.engine import no_grad
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import wrap

if TYPE_CHECKING:
    from tinygrad_bp.value.generator import Generator

_LINEAR = ["linear", *(f"{kind}{n}d" for kind in ("conv", "conv_transpose") for n in (1, 2, 3))]
_GAINS: dict[str, float] = {
    **dict.fromkeys(_LINEAR, 1),
    "sigmoid": 1,
    "tanh": 5 / 3,
    "relu": math.sqrt(2),
    "selu": 3 / 4,
}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on a weight's spread that suits an activation. `param` is leaky_relu's slope."""
    if nonlinearity == "leaky_relu":
        slope = 0.01 if param is None else param
        if isinstance(slope, bool) or not isinstance(slope, (int, float)):
            raise ValueError(f"leaky_relu's slope must be a number, but got {slope!r}.")
        return math.sqrt(2 / (1 + slope**2))
    if nonlinearity not in _GAINS:
        raise ValueError(
            f"Unsupported nonlinearity {nonlinearity!r}. Use leaky_relu, {', '.join(_GAINS)}."
        )
    return _GAINS[nonlinearity]


def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fill with `val`."""
    with no_grad():
        return _checked(tensor).fill_(val)


def zeros_(tensor: Tensor) -> Tensor:
    """Fill with 0. Hidden units whose weights start equal stay equal, so this suits biases."""
    return constant_(tensor, 0)


def ones_(tensor: Tensor) -> Tensor:
    """Fill with 1."""
    return constant_(tensor, 1)


def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draw uniformly between `a` and `b`."""
    with no_grad():
        return _checked(tensor).uniform_(a, b, generator=generator)


def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draw from a normal distribution."""
    with no_grad():
        return _checked(tensor).normal_(mean, std, generator=generator)


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draw uniformly, with variance gain² · 2 / (fan_in + fan_out). Suits sigmoid and tanh."""
    bound = math.sqrt(3) * _xavier_std(tensor, gain)
    return uniform_(tensor, -bound, bound, generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Draw normally, with variance gain² · 2 / (fan_in + fan_out). Suits sigmoid and tanh."""
    return normal_(tensor, 0.0, _xavier_std(tensor, gain), generator)


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """He initialisation: draw uniformly, with variance gain² / fan. Suits ReLU."""
    bound = math.sqrt(3) * _kaiming_std(tensor, a, mode, nonlinearity)
    return uniform_(tensor, -bound, bound, generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """He initialisation: draw normally, with variance gain² / fan. Suits ReLU."""
    return normal_(tensor, 0.0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def _xavier_std(tensor: Tensor, gain: float) -> float:
    fans = sum(_calculate_fan_in_and_fan_out(tensor))
    return gain * math.sqrt(2 / max(fans, 1))  # only an empty tensor has no fan


def _kaiming_std(tensor: Tensor, slope: float, mode: str, nonlinearity: str) -> float:
    fan_in, fan_out = _calculate_fan_in_and_fan_out(tensor)
    fan = {"fan_in": fan_in, "fan_out": fan_out}.get(mode.lower())
    if fan is None:
        raise ValueError(f"mode must be 'fan_in' or 'fan_out', but got {mode!r}.")
    return calculate_gain(nonlinearity, slope) / math.sqrt(max(fan, 1))


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    """Inputs per output and outputs per input. Programs call this by PyTorch's private name."""
    shape = tuple(_checked(tensor).shape)
    if len(shape) < 2:
        raise ValueError(
            f"Xavier and He initialisation need a weight of shape (out, in, ...), but got {shape}. "
            "For a bias, use zeros_, uniform_ or normal_."
        )
    outputs, inputs, *kernel = shape
    return inputs * math.prod(kernel), outputs * math.prod(kernel)


def _checked(tensor: Tensor) -> Tensor:
    if not isinstance(tensor, Tensor):
        raise TypeError(
            f"nn.init fills a Tensor, such as layer.weight, but got {type(tensor).__name__}."
        )
    return tensor


def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """Fill with random orthonormal rows, or columns if those are fewer, times `gain`."""
    if tensor.ndim < 2:
        raise ValueError(f"orthogonal_ needs a matrix, but got shape {tuple(tensor.shape)}.")
    if tensor.numel() == 0:
        return tensor
    draws = tensor.new_empty(len(tensor), tensor[0].numel()).normal_(generator=generator).numpy()
    wide = draws.shape[0] < draws.shape[1]
    q, r = np.linalg.qr(draws.T if wide else draws)
    q *= np.sign(np.diag(r))  # QR's own choice of signs would favour some directions
    with no_grad():
        return tensor.copy_(gain * (q.T if wide else q).reshape(tensor.shape))


def eye_(tensor: Tensor) -> Tensor:
    """Fill a matrix with ones on the diagonal and zeros elsewhere."""
    if _checked(tensor).ndim != 2:
        raise ValueError(f"eye_ needs a matrix, but got shape {tuple(tensor.shape)}.")
    rows, columns = tensor.shape
    with no_grad():
        return tensor.copy_(wrap(np.eye(rows, columns, dtype=bool)))


# The names that older programs use.
constant, normal, uniform, orthogonal = constant_, normal_, uniform_, orthogonal_
xavier_normal, xavier_uniform = xavier_normal_, xavier_uniform_
kaiming_normal, kaiming_uniform = kaiming_normal_, kaiming_uniform_
