"""Gradient descent: with momentum, and with the XOR network's correction term."""

from collections.abc import Iterable
from typing import Any

from tinygrad_bp.optim.optimizer import Array, Group, Optimizer, State, require_not_negative
from tinygrad_bp.value.apply import wrap


class SGD(Optimizer):
    """w ← w − lr · v, where the velocity v ← momentum · v + (1 − dampening) · gradient.

    `weight_decay` adds that multiple of w to the gradient. With `nesterov`, the step looks ahead
    along the velocity.
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "momentum": momentum,
            "dampening": dampening,
            "weight_decay": weight_decay,
            "nesterov": nesterov,
            "maximize": maximize,
        }
        super().__init__(params, defaults)

    def check_settings(self, group: Group) -> None:
        require_not_negative(group, "lr", "momentum", "weight_decay")
        if group["nesterov"] and (group["momentum"] == 0 or group["dampening"] != 0):
            raise ValueError("Nesterov momentum needs a momentum above 0 and no dampening")

    def update(self, weight: Array, gradient: Array, state: State, group: Group) -> None:
        direction = -gradient if group["maximize"] else gradient
        if group["weight_decay"]:
            direction = direction + float(group["weight_decay"]) * weight

        if momentum := float(group["momentum"]):
            if state.get("momentum_buffer") is None:
                state["momentum_buffer"] = wrap(direction.copy())
                velocity = state["momentum_buffer"]._array
            else:
                velocity = state["momentum_buffer"]._array
                velocity *= momentum
                velocity += (
                    (1 - group["dampening"]) * direction if group["dampening"] else direction
                )
            direction = direction + momentum * velocity if group["nesterov"] else velocity

        weight -= float(group["lr"]) * direction


class CorrectionSGD(Optimizer):
    """w ← w − lr · gradient − correction · (the previous step's gradient).

    This is not momentum: it remembers one gradient only, and `lr` does not scale that term.
    """

    def __init__(self, params: Iterable[Any], lr: float, correction: float) -> None:
        super().__init__(params, {"lr": lr, "correction": correction})

    def check_settings(self, group: Group) -> None:
        require_not_negative(group, "lr", "correction")

    def update(self, weight: Array, gradient: Array, state: State, group: Group) -> None:
        weight -= float(group["lr"]) * gradient
        if "previous_gradient" in state:
            weight -= float(group["correction"]) * state["previous_gradient"]._array
        state["previous_gradient"] = wrap(gradient.copy())
