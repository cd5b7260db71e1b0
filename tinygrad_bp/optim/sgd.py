"""Gradient descent: with momentum, and with the XOR network's correction term."""

from collections.abc import Iterable
from typing import Any

from tinygrad_bp.ops.constants import constant
from tinygrad_bp.optim.optimizer import Group, Optimizer, Slot, as_float, require_not_negative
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
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        defaults = {
            "lr": lr,
            "momentum": momentum,
            "dampening": dampening,
            "weight_decay": weight_decay,
            "nesterov": nesterov,
            "maximize": maximize,
            "foreach": foreach,
            "differentiable": differentiable,
            "fused": fused,
        }
        super().__init__(params, defaults)

    def check_settings(self, group: Group) -> None:
        require_not_negative(group, "lr", "momentum", "weight_decay")
        if group["nesterov"] and (group["momentum"] == 0 or group["dampening"] != 0):
            raise ValueError("Nesterov momentum needs a momentum above 0 and no dampening")

    def update(self, slots: list[Slot], group: Group) -> None:
        lr, momentum = as_float(group["lr"]), as_float(group["momentum"])
        dampening, decay = as_float(group["dampening"]), as_float(group["weight_decay"])
        maximize, nesterov = group["maximize"], group["nesterov"]
        for weight, gradient, state in slots:
            direction = -gradient if maximize else gradient
            if decay:
                direction = direction + decay * weight
            if momentum:
                if state.get("momentum_buffer") is None:
                    state["momentum_buffer"] = wrap(direction.copy())
                    velocity = state["momentum_buffer"]._array
                else:
                    velocity = state["momentum_buffer"]._array
                    velocity *= _factor(momentum, weight.dtype)
                    velocity += (1 - dampening) * direction if dampening else direction
                direction = direction + momentum * velocity if nesterov else velocity
            weight -= _factor(lr, weight.dtype) * direction


def _factor(setting: float, dtype: Any) -> Any:
    """The setting in the form that NumPy multiplies by fastest, unless it is being traced."""
    return constant(setting, dtype) if type(setting) is float else setting


class CorrectionSGD(Optimizer):
    """w ← w − lr · gradient − correction · (the previous step's gradient).

    This is not momentum: it remembers one gradient only, and `lr` does not scale that term.
    """

    def __init__(self, params: Iterable[Any], lr: float, correction: float) -> None:
        super().__init__(params, {"lr": lr, "correction": correction})

    def check_settings(self, group: Group) -> None:
        require_not_negative(group, "lr", "correction")

    def update(self, slots: list[Slot], group: Group) -> None:
        lr, correction = as_float(group["lr"]), as_float(group["correction"])
        for weight, gradient, state in slots:
            weight -= lr * gradient
            if "previous_gradient" in state:
                weight -= correction * state["previous_gradient"]._array
            state["previous_gradient"] = wrap(gradient.copy())
