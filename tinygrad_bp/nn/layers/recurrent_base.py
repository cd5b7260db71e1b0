"""What recurrent layers and their cells share: the weights, the checks, and the call of the op."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tinygrad_bp.nn import functional as F
from tinygrad_bp.nn import init
from tinygrad_bp.nn.failures import conversion
from tinygrad_bp.nn.module import Module
from tinygrad_bp.nn.parameter import Parameter
from tinygrad_bp.ops import recurrent as ops
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import apply, wrap
from tinygrad_bp.value.creation import empty
from tinygrad_bp.value.missing import refuse_pytorch
from tinygrad_bp.value.promotion import MIXING_ALLOWED

# For each mode, its op and how many gates its weights hold, one above the other.
MODES = {
    "RNN_TANH": (ops.rnn_tanh, 1),
    "RNN_RELU": (ops.rnn_relu, 1),
    "GRU": (ops.gru, 3),
    "LSTM": (ops.lstm, 4),
}


class Recurrent(Module):
    """One or more sets of recurrent weights, told apart by a suffix to their names."""

    def __init__(
        self, mode: str, input_size: int, hidden_size: int, bias: bool, proj_size: int = 0
    ) -> None:
        if mode not in MODES:
            raise ValueError(f"The mode must be one of {list(MODES)}, but it is {mode!r}.")
        if hidden_size < 1:
            raise ValueError(
                f"{type(self).__name__}: hidden_size must be 1 or more, but it is {hidden_size}."
            )
        self.mode = mode
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.bias = bias
        self.proj_size = proj_size

    def reset_parameters(self) -> None:
        """Draw every weight and bias uniformly within ±1/√hidden_size."""
        bound = 1 / math.sqrt(self.hidden_size)
        for parameter in self.parameters():
            init.uniform_(parameter, -bound, bound)

    def _add_weights(self, suffix: str, inputs: int, device: Any, dtype: Any) -> None:
        rows = MODES[self.mode][1] * self.hidden_size
        shapes: dict[str, tuple[int, ...]] = {
            "weight_ih": (rows, inputs),
            "weight_hh": (rows, self.proj_size or self.hidden_size),
        }
        if self.bias:
            shapes |= {"bias_ih": (rows,), "bias_hh": (rows,)}
        if self.proj_size:
            shapes["weight_hr"] = (self.proj_size, self.hidden_size)
        for name, shape in shapes.items():
            weight = Parameter(empty(shape, device=device, dtype=dtype))
            self.register_parameter(name + suffix, weight)

    def _weights(self, suffix: str) -> list[Any]:
        """One set in the op's order, with None for those that it goes without."""
        names = ("weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr")
        return [getattr(self, name + suffix, None) for name in names]

    def _run(self, suffix: str, x: Tensor, h: Tensor, c: Tensor | None) -> tuple[Tensor, Any]:
        """The hidden state after each step, and an LSTM's last memory."""
        *weights, projection = self._weights(suffix)
        result = apply(MODES[self.mode][0], x, h, c, *weights, projection)
        if c is None:
            return result, None
        output = result[:-1] if x.ndim > h.ndim else result[0]
        return output if projection is None else F.linear(output, projection), result[-1]

    def _check_input(self, input: Any, weight: Tensor, ndim: int, layout: str) -> None:
        """`layout` names the `ndim` dimensions of a batch; a single sample has one fewer."""
        self._check_tensor("the input", input, weight)
        shape = input._array.shape
        if len(shape) not in (ndim - 1, ndim) or shape[-1] != self.input_size:
            error = RuntimeError if len(shape) in (ndim - 1, ndim) else ValueError
            raise error(
                f"{self} takes an input of shape ({layout}, {self.input_size}), or that without "
                f"the batch, but got {shape}. Reshape it, or change input_size."
            )

    def _check_tensor(self, what: str, value: Any, weight: Tensor) -> None:
        if not isinstance(value, Tensor):
            refuse_pytorch(value)
            fix = f"Write tensor(x){conversion(weight)}."
            if isinstance(value, tuple) and what == "h":
                fix = "Only an LSTM has a pair (h, c)."
            raise TypeError(f"{self}: {what} must be a Tensor, not {type(value).__name__}. {fix}")
        if value._array.dtype != weight._array.dtype and not MIXING_ALLOWED.get():
            fix = "the model" if value.is_floating_point() else "token numbers with an Embedding"
            raise RuntimeError(
                f"{self}: {what} is {value.dtype}, but the weights are {weight.dtype}. "
                f"Convert it with {conversion(weight)}, or convert {fix}."
            )

    def _first_state(
        self, hx: Any, weight: Tensor, leading: tuple[int, ...], layout: str
    ) -> tuple[Tensor, Any]:
        """h and c, checked, or zeros if none are given. `layout` explains their `leading` sizes."""
        shapes = [(*leading, self.proj_size or self.hidden_size)]
        if self.mode == "LSTM":
            shapes.append((*leading, self.hidden_size))
        if hx is None:
            parts = [wrap(np.zeros(shape, weight._array.dtype)) for shape in shapes]
        else:
            parts = self._pair(hx) if self.mode == "LSTM" else [hx]
            for name, part, shape in zip("hc", parts, shapes, strict=False):
                self._check_tensor(name, part, weight)
                if part._array.shape != shape:
                    raise RuntimeError(
                        f"{self} expected the state {name} to have shape {shape} for this input, "
                        f"but got {tuple(part.shape)}. {layout} Leave it out to start from zeros."
                    )
        return parts[0], parts[1] if self.mode == "LSTM" else None

    def _pair(self, hx: Any) -> list[Any]:
        if not isinstance(hx, tuple | list) or len(hx) != 2:
            raise TypeError(
                f"{self} has two states, but got one {type(hx).__name__} that is not a pair. "
                "Pass them as (h, c)."
            )
        return list(hx)

    def _describe(self, **defaults: object) -> str:
        """For `extra_repr`: the sizes, and then the settings that differ from these defaults."""
        sizes, options = f"{self.input_size}, {self.hidden_size}", self._settings(**defaults)
        return f"{sizes}, {options}" if options else sizes


def elman_mode(nonlinearity: str) -> str:
    """The mode of a plain RNN with this activation."""
    if nonlinearity not in ("tanh", "relu"):
        raise ValueError(f"An RNN's nonlinearity is 'tanh' or 'relu', but got {nonlinearity!r}.")
    return f"RNN_{nonlinearity.upper()}"
