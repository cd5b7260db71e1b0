"""Activation functions as modules. The elementwise ones work on Scalars too."""

from __future__ import annotations

from typing import Any

from tinygrad_bp.nn import functional as F
from tinygrad_bp.nn.failures import refuse_data
from tinygrad_bp.nn.module import Module


class Sigmoid(Module):
    """The logistic function 1 / (1 + e⁻ᶻ)."""

    def forward(self, input: Any) -> Any:
        """Squash each element into (0, 1)."""
        return F.sigmoid(input)


class Tanh(Module):
    """The hyperbolic tangent."""

    def forward(self, input: Any) -> Any:
        """Squash each element into (−1, 1)."""
        return F.tanh(input)


class ReLU(Module):
    """The rectifier max(z, 0). With `inplace=True` it overwrites its input."""

    def __init__(self, inplace: bool = False) -> None:
        refuse_data(self, inplace)
        self.inplace = inplace

    def forward(self, input: Any) -> Any:
        """Set each negative element to 0."""
        return F.relu(input, self.inplace)

    def extra_repr(self) -> str:
        """`inplace`, if it is set."""
        return self._settings(inplace=False)


class Step(Module):
    """The hard limit. Its gradient is zero, so no layer before it can learn."""

    def forward(self, input: Any) -> Any:
        """Turn each element into 0 or 1."""
        return F.step(input)


class LeakyReLU(Module):
    """A rectifier that keeps a small slope below 0."""

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        refuse_data(self, negative_slope)
        self.negative_slope = negative_slope
        self.inplace = inplace

    def forward(self, input: Any) -> Any:
        """Scale each negative element by the slope."""
        return F.leaky_relu(input, self.negative_slope, self.inplace)

    def extra_repr(self) -> str:
        """The slope, and `inplace` if it is set."""
        return self._settings("negative_slope", inplace=False)


class ELU(Module):
    """The exponential linear unit: z above 0, and alpha · (eᶻ − 1) below."""

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        refuse_data(self, alpha)
        self.alpha = alpha
        self.inplace = inplace

    def forward(self, input: Any) -> Any:
        """Bend each negative element towards −alpha."""
        return F.elu(input, self.alpha, self.inplace)

    def extra_repr(self) -> str:
        """`alpha`, and `inplace` if it is set."""
        return self._settings("alpha", inplace=False)


class Hardtanh(Module):
    """The identity between two limits, and flat beyond them."""

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> None:
        refuse_data(self, min_val)
        self.min_val = min_val
        self.max_val = max_val
        self.inplace = inplace

    def forward(self, input: Any) -> Any:
        """Bring each element within the limits."""
        return F.hardtanh(input, self.min_val, self.max_val, self.inplace)

    def extra_repr(self) -> str:
        """The limits, and `inplace` if it is set."""
        return self._settings("min_val", "max_val", inplace=False)


class ReLU6(Module):
    """A rectifier that is flat again above 6."""

    def __init__(self, inplace: bool = False) -> None:
        refuse_data(self, inplace)
        self.inplace = inplace

    def forward(self, input: Any) -> Any:
        """Bring each element within 0 and 6."""
        return F.relu6(input, self.inplace)

    def extra_repr(self) -> str:
        """`inplace`, if it is set."""
        return self._settings(inplace=False)


class GELU(Module):
    """The Gaussian error linear unit z · Φ(z), exact or with `approximate="tanh"`."""

    def __init__(self, approximate: str = "none") -> None:
        refuse_data(self, approximate)
        self.approximate = approximate

    def forward(self, input: Any) -> Any:
        """Scale each element by the chance that a normal draw is below it."""
        return F.gelu(input, self.approximate)

    def extra_repr(self) -> str:
        """The approximation."""
        return f"approximate={self.approximate!r}"


class SiLU(Module):
    """The sigmoid linear unit z · sigmoid(z), also called swish."""

    def __init__(self, inplace: bool = False) -> None:
        refuse_data(self, inplace)
        self.inplace = inplace

    def forward(self, input: Any) -> Any:
        """Scale each element by its own sigmoid."""
        return F.silu(input, self.inplace)

    def extra_repr(self) -> str:
        """`inplace`, if it is set."""
        return self._settings(inplace=False)


class Softplus(Module):
    """The smooth rectifier log(1 + exp(beta · z)) / beta."""

    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        refuse_data(self, beta)
        self.beta = beta
        self.threshold = threshold

    def forward(self, input: Any) -> Any:
        """Make each element positive."""
        return F.softplus(input, self.beta, self.threshold)

    def extra_repr(self) -> str:
        """Both settings."""
        return self._settings("beta", "threshold")


class LogSigmoid(Module):
    """The logarithm of the logistic function."""

    def forward(self, input: Any) -> Any:
        """Turn each logit into a log-probability."""
        return F.logsigmoid(input)


class Softsign(Module):
    """z / (1 + |z|)."""

    def forward(self, input: Any) -> Any:
        """Squash each element into (−1, 1)."""
        return F.softsign(input)


class Softmax(Module):
    """Probabilities in proportion to eᶻ along `dim`."""

    def __init__(self, dim: int | None = None) -> None:
        refuse_data(self, dim)
        self.dim = dim

    def forward(self, input: Any) -> Any:
        """Turn logits into probabilities."""
        return F.softmax(input, self.dim)

    def extra_repr(self) -> str:
        """The dimension."""
        return self._settings("dim")


class LogSoftmax(Module):
    """The logarithm of Softmax, found without overflow."""

    def __init__(self, dim: int | None = None) -> None:
        refuse_data(self, dim)
        self.dim = dim

    def forward(self, input: Any) -> Any:
        """Turn logits into log-probabilities."""
        return F.log_softmax(input, self.dim)

    def extra_repr(self) -> str:
        """The dimension."""
        return self._settings("dim")


__all__ = [
    "ELU",
    "GELU",
    "Hardtanh",
    "LeakyReLU",
    "LogSigmoid",
    "LogSoftmax",
    "ReLU",
    "ReLU6",
    "SiLU",
    "Sigmoid",
    "Softmax",
    "Softplus",
    "Softsign",
    "Step",
    "Tanh",
]
