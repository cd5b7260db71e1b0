"""Recurrent cells: one step at a time, for a loop of your own."""

from typing import Any

from tinygrad_bp.nn.layers.recurrent_base import Recurrent, elman_mode
from tinygrad_bp.nn.parameter import Parameter
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.grad_fn import named


class _Cell(Recurrent):
    weight_ih: Parameter
    weight_hh: Parameter
    bias_ih: Parameter | None
    bias_hh: Parameter | None

    def __init__(
        self, mode: str, input_size: int, hidden_size: int, bias: bool, device: Any, dtype: Any
    ) -> None:
        super().__init__(mode, input_size, hidden_size, bias)
        self._add_weights("", input_size, device, dtype)
        if not bias:
            self.register_parameter("bias_ih", None)
            self.register_parameter("bias_hh", None)
        self.reset_parameters()

    def extra_repr(self) -> str:
        """The sizes, and whether the biases are left out."""
        return self._describe(bias=True)

    def _step(self, input: Tensor, hx: Any) -> tuple[Tensor, Any]:
        self._check_input(input, self.weight_ih, 2, "batch")
        layout = "A state has one row for each row of the input."
        h, c = self._first_state(hx, self.weight_ih, input._array.shape[:-1], layout)
        return self._run("", input, h, c)


class RNNCell(_Cell):
    """One step of an `RNN`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(elman_mode(nonlinearity), input_size, hidden_size, bias, device, dtype)
        self.nonlinearity = nonlinearity

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        """The next hidden state (batch, hidden_size), from an input (batch, input_size)."""
        return named(self._step(input, hx)[0], f"{self.nonlinearity.title()}Backward0")

    def extra_repr(self) -> str:
        """The sizes, and the settings that are not at their defaults."""
        return self._describe(bias=True, nonlinearity="tanh")


class GRUCell(_Cell):
    """One step of a `GRU`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__("GRU", input_size, hidden_size, bias, device, dtype)

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        """The next hidden state (batch, hidden_size), from an input (batch, input_size)."""
        return named(self._step(input, hx)[0], "AddBackward0")


class LSTMCell(_Cell):
    """One step of an `LSTM`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__("LSTM", input_size, hidden_size, bias, device, dtype)

    def forward(
        self, input: Tensor, hx: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, Tensor]:
        """The next (h, c), each (batch, hidden_size), from an input (batch, input_size)."""
        h, c = self._step(input, hx)
        # Both are views of one result, and changing one in place must not count against the other.
        return named(h, "MulBackward0"), named(c.clone(), "AddBackward0")
