"""Recurrent layers, which run over a whole sequence."""

from typing import Any

from tinygrad_bp.nn import functional as F
from tinygrad_bp.nn.functional.dropout import check_rate
from tinygrad_bp.nn.layers.recurrent_base import Recurrent, elman_mode
from tinygrad_bp.nn.layers.recurrent_cells import GRUCell, LSTMCell, RNNCell
from tinygrad_bp.nn.parameter import Parameter
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.functions.shapes import cat, stack
from tinygrad_bp.value.grad_fn import named


class RNNBase(Recurrent):
    """A stack of recurrent layers of the kind that `mode` names.

    batch_first    the input and the output are (batch, time, features); the states are unchanged
    dropout        the rate between layers while training; none follows the last layer
    bidirectional  each layer also reads the sequence backwards, and joins both outputs
    proj_size      an LSTM multiplies each h by one more weight, to make it this narrow
    """

    weight_ih_l0: Parameter

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(mode, input_size, hidden_size, bias, proj_size)
        name = type(self).__name__
        check_rate(name, dropout)
        if num_layers < 1:
            raise ValueError(f"{name}: num_layers must be 1 or more, but it is {num_layers}.")
        if proj_size and not (mode == "LSTM" and 0 < proj_size < hidden_size):
            raise ValueError(
                f"{name}: got proj_size={proj_size}, but only an LSTM has one, and it must be "
                f"positive and less than hidden_size, which is {hidden_size}."
            )
        self.num_layers = num_layers
        self.batch_first = batch_first
        self.dropout = float(dropout)
        self.bidirectional = bidirectional
        outputs = (proj_size or hidden_size) * (2 if bidirectional else 1)
        for layer in range(num_layers):
            for suffix in self._suffixes(layer):
                self._add_weights(suffix, outputs if layer else input_size, device, dtype)
        self.reset_parameters()

    def forward(self, input: Tensor, hx: Any = None) -> tuple[Tensor, Any]:
        """The last layer's output at each time, and every layer's final state.

        The input is (time, batch, input_size), and a state (layers × directions, batch,
        hidden_size). For a single sequence, both go without the batch. An LSTM's state is a pair
        (h, c). Without `hx`, the first state is zeros.
        """
        layout = "batch, time" if self.batch_first else "time, batch"
        self._check_input(input, self.weight_ih_l0, 3, layout)
        swap = self.batch_first and input.ndim == 3
        x = input.transpose(0, 1) if swap else input
        if not len(x):
            raise RuntimeError(
                f"{self} needs a sequence of one step or more, but got shape {tuple(input.shape)}."
            )
        count = self.num_layers * (2 if self.bidirectional else 1)
        first_h, first_c = self._first_state(hx, self.weight_ih_l0, (count, *x.shape[1:-1]), _STATE)

        last_h: list[Tensor] = []
        last_c: list[Tensor] = []
        for layer in range(self.num_layers):
            if layer:
                x = F.dropout(x, self.dropout, self.training)
            outputs = []
            for backwards, suffix in enumerate(self._suffixes(layer)):
                place = len(last_h)
                h, c = first_h[place], None if first_c is None else first_c[place]
                output, c = self._run(suffix, x.flip(0) if backwards else x, h, c)
                last_h.append(output[-1])
                last_c.append(c)
                outputs.append(output.flip(0) if backwards else output)
            x = cat(outputs, -1) if self.bidirectional else outputs[0]

        results = [x, stack(last_h)] if first_c is None else [x, stack(last_h), stack(last_c)]
        fused = self.mode == "LSTM" and not self.proj_size  # PyTorch's names tell of its kernels
        if swap:
            results[0] = named(x.transpose(0, 1), f"TransposeBackward{0 if fused else 1}")
        elif input.ndim == 2:
            results = [named(result, "SqueezeBackward1") for result in results]
        elif not self.bidirectional:
            named(x, "MkldnnRnnLayerBackward0" if fused else "StackBackward0")
        return results[0], results[1] if first_c is None else tuple(results[1:])

    @property
    def all_weights(self) -> list[list[Parameter]]:
        """The parameters, in one list for each layer and direction."""
        return [
            [weight for weight in self._weights(suffix) if weight is not None]
            for layer in range(self.num_layers)
            for suffix in self._suffixes(layer)
        ]

    def flatten_parameters(self) -> None:
        """Nothing: it matters only on a GPU."""

    def extra_repr(self) -> str:
        """The sizes, and the settings that are not at their defaults."""
        return self._describe(
            proj_size=0, num_layers=1, bias=True, batch_first=False, dropout=0, bidirectional=False
        )

    def _suffixes(self, layer: int) -> list[str]:
        return [f"_l{layer}", f"_l{layer}_reverse"] if self.bidirectional else [f"_l{layer}"]


_STATE = (
    "A state is (layers × directions, batch, size) even with batch_first, and has no batch if the "
    "input has none. The last batch of an epoch may be smaller."
)


class RNN(RNNBase):
    """Elman's network: h' = tanh(W x + b + U h + b'), or ReLU in the place of tanh.

    The further arguments are those of `RNNBase`, from `bias` on.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        mode = elman_mode(nonlinearity)
        super().__init__(mode, input_size, hidden_size, num_layers, *args, **kwargs)
        self.nonlinearity = nonlinearity


class GRU(RNNBase):
    """Gated recurrent units. The weights hold the reset gate, the update gate and the candidate.

    The further arguments are those of `RNNBase`, from `num_layers` on.
    """

    def __init__(self, input_size: int, hidden_size: int, *args: Any, **kwargs: Any) -> None:
        super().__init__("GRU", input_size, hidden_size, *args, **kwargs)


class LSTM(RNNBase):
    """Long short-term memory. The weights hold the gates in the order input, forget, cell, output.

    The further arguments are those of `RNNBase`, from `num_layers` on.
    """

    def __init__(self, input_size: int, hidden_size: int, *args: Any, **kwargs: Any) -> None:
        super().__init__("LSTM", input_size, hidden_size, *args, **kwargs)


__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNBase", "RNNCell"]
