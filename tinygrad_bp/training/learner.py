"""A model and its loss, with the differences between kinds of model smoothed over."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np

from tinygrad_bp.engine import no_grad
from tinygrad_bp.nn.module import Module
from tinygrad_bp.optim import Optimizer
from tinygrad_bp.value import Scalar, Tensor
from tinygrad_bp.value.functions.shapes import stack


class NotFinite(Exception):
    """A loss is NaN or infinite. The arguments are that loss, its batch and the model's output."""


class Learner:
    """What `fit` trains: a Module or a plain function, made of Tensors or of Scalars."""

    def __init__(
        self, model: Callable[..., Any], loss_fn: Callable[..., Any], optimizer: Optimizer
    ) -> None:
        if not isinstance(optimizer, Optimizer):
            kind = "class" if isinstance(optimizer, type) else type(optimizer).__name__
            raise TypeError(
                f"The optimizer is a {kind}. Write "
                "fit(model, loss_fn, optim.SGD(model.parameters(), lr=0.1), data, epochs=...)."
            )
        _require_callable("model", model, "nn.Linear(3, 1)")
        _require_callable("loss_fn", loss_fn, "nn.MSELoss()")
        self.model, self.loss_fn, self.optimizer = model, loss_fn, optimizer
        self.module = model if isinstance(model, Module) else Module()
        self.trained = [weight for group in optimizer.param_groups for weight in group["params"]]

        own = list(self.module.parameters())
        own_ids = {id(weight) for weight in own}
        self.outside_module = [weight for weight in self.trained if id(weight) not in own_ids]
        if own and len(self.outside_module) == len(self.trained):
            raise ValueError(
                "The optimizer holds none of this model's parameters, so the model would not "
                "learn. Make the optimizer again, from model.parameters()."
            )

        tensors = [weight for weight in own or self.trained if isinstance(weight, Tensor)]
        self.made_of_scalars = not tensors
        self.dtype = tensors[0]._array.dtype if tensors else np.dtype(np.float64)
        # An embedding looks its inputs up, so they must stay integers.
        self.indexed = any(hasattr(layer, "num_embeddings") for layer in self.module.modules())
        self.sums_rows = getattr(loss_fn, "reduction", None) == "sum"

    def step(self, inputs: Tensor, targets: Tensor) -> float:
        """Learn from one batch, which stays as it is, and return its loss."""
        loss = self.find_gradients(inputs.clone(), targets.clone())
        self.optimizer.step()
        return loss

    def find_gradients(self, inputs: Tensor, targets: Tensor) -> float:
        """Give each parameter its gradient for one batch, and return the loss."""
        loss = self.loss(inputs, targets)
        self.optimizer.zero_grad()
        loss.backward()
        value: float = loss.item()
        return value

    def loss(self, inputs: Tensor, targets: Tensor) -> Any:
        """Return the loss of one batch, or raise NotFinite."""
        output = self._row_by_row(inputs, targets) if self.made_of_scalars else self.model(inputs)
        if output is None:
            raise TypeError("The model returned None. End its forward with `return`.")
        # Class labels have one axis fewer than the output. Integers of its shape are amounts.
        integers = not targets.is_floating_point()
        if integers and isinstance(output, Tensor) and output.shape == targets.shape:
            targets = targets.to(output.dtype)
        loss = self.loss_fn(output, targets)
        if not (isinstance(loss, Scalar) or (isinstance(loss, Tensor) and loss.numel() == 1)):
            found = (
                f"shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else type(loss).__name__
            )
            raise TypeError(
                f"loss_fn must return one tracked number for the batch, but it returned {found}. "
                "End it with .mean(), and leave .item() out."
            )
        if not abs(loss.item()) < math.inf:  # unlike math.isfinite, this can be traced
            raise NotFinite(loss.item(), (inputs, targets), output)
        return loss

    def _row_by_row(self, inputs: Tensor, targets: Tensor) -> Tensor:
        """Run a model of Scalars on each row of floats, and gather its outputs in one Tensor."""
        rows = [self.model(row) for row in inputs.tolist()]
        output = stack([stack(row) if isinstance(row, list | tuple) else row for row in rows])
        # One number per row suits targets of shape (N,) and of shape (N, 1).
        return output.reshape(targets.shape) if output.numel() == targets.numel() else output

    @contextmanager
    def training(self) -> Iterator[None]:
        """Be in training mode. If the model already is, layers frozen by eval() stay frozen."""
        with self._modes_restored():
            if not self.module.training:
                self.module.train()
            yield

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Be in evaluation mode, and record no graph."""
        with self._modes_restored(), no_grad():
            self.module.eval()
            yield

    @contextmanager
    def _modes_restored(self) -> Iterator[None]:
        modes = [(layer, layer.training) for layer in self.module.modules()]
        try:
            yield
        finally:
            for layer, mode in modes:
                layer.training = mode

    def remember_weights(self) -> Callable[[], None]:
        """Copy the parameters and buffers, and return a function that puts them back."""
        state = deepcopy(self.module.state_dict())
        others = [deepcopy(weight.data) for weight in self.outside_module]

        def restore() -> None:
            self.module.load_state_dict(state)
            for weight, saved in zip(self.outside_module, others, strict=True):
                weight.data = saved

        return restore


def _require_callable(name: str, thing: object, example: str) -> None:
    if isinstance(thing, type):
        raise TypeError(f"{name} is a class. Write {thing.__name__}(), with brackets.")
    if not callable(thing):
        raise TypeError(
            f"{name} is a {type(thing).__name__}. Pass a module, such as {example}, or a function."
        )
