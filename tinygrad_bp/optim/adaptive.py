"""Adam's forerunners, which scale each weight's step by the size of its past gradients."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tinygrad_bp.optim.averaging import AveragingOptimizer
from tinygrad_bp.optim.optimizer import Array, Group, as_float, require_not_negative
from tinygrad_bp.value import Tensor


class Adagrad(AveragingOptimizer):
    """w ← w − lr · gradient / (√s + eps), where s is the sum of all squared gradients so far.

    With `lr_decay`, the rate of step t is lr / (1 + (t − 1) · lr_decay).
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        defaults = {
            "lr": lr,
            "lr_decay": lr_decay,
            "eps": eps,
            "weight_decay": weight_decay,
            "initial_accumulator_value": initial_accumulator_value,
            "foreach": foreach,
            "maximize": maximize,
            "differentiable": differentiable,
            "fused": fused,
        }
        super().__init__(params, defaults)
        for group in self.param_groups:  # in PyTorch, these sums exist before the first step
            for parameter in group["params"]:
                if isinstance(parameter, Tensor):
                    self._start(self.state[parameter], parameter._array, group)

    def check_settings(self, group: Group) -> None:
        require_not_negative(
            group, "lr", "lr_decay", "weight_decay", "initial_accumulator_value", "eps"
        )

    def averages(self, group: Group) -> dict[str, float]:
        return {"sum": group["initial_accumulator_value"]}

    def descent(self, gradient: Array, step: float, group: Group, *averages: Array) -> Array:
        (total,) = averages
        total += gradient * gradient
        change = _over_root(gradient, total, group)
        change *= as_float(group["lr"]) / (1 + (step - 1) * as_float(group["lr_decay"]))
        return change


class RMSprop(AveragingOptimizer):
    """w ← w − lr · gradient / (√v + eps), where v is a running average of the squared gradient.

    `alpha` says how slowly v moves. With `centered`, the gradient's variance takes v's place.
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "momentum": momentum,
            "alpha": alpha,
            "eps": eps,
            "centered": centered,
            "weight_decay": weight_decay,
            "capturable": capturable,
            "foreach": foreach,
            "maximize": maximize,
            "differentiable": differentiable,
        }
        super().__init__(params, defaults)

    def check_settings(self, group: Group) -> None:
        require_not_negative(group, "lr", "eps", "momentum", "weight_decay", "alpha")

    def averages(self, group: Group) -> dict[str, float]:
        velocity = {"momentum_buffer": 0} if group["momentum"] else {}
        mean = {"grad_avg": 0} if group["centered"] else {}
        return {"square_avg": 0, **velocity, **mean}

    def descent(self, gradient: Array, step: float, group: Group, *averages: Array) -> Array:
        alpha, spread = as_float(group["alpha"]), averages[0]
        _average_square(spread, gradient, alpha)
        if group["centered"]:
            mean = averages[-1]
            mean += (1 - alpha) * (gradient - mean)
            spread = spread - mean * mean
        direction = _over_root(gradient, spread, group)
        if group["momentum"]:
            velocity = averages[1]
            velocity *= as_float(group["momentum"])
            velocity += direction
            direction = velocity
        return as_float(group["lr"]) * direction


class Adadelta(AveragingOptimizer):
    """w ← w − lr · Δ, where Δ = gradient · √(u + eps) / √(v + eps).

    u and v are running averages of Δ² and of the squared gradient. `rho` says how slowly they move.
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "rho": rho,
            "eps": eps,
            "weight_decay": weight_decay,
            "maximize": maximize,
            "capturable": capturable,
            "foreach": foreach,
            "differentiable": differentiable,
        }
        super().__init__(params, defaults)

    def check_settings(self, group: Group) -> None:
        require_not_negative(group, "lr", "eps", "weight_decay")
        if not 0 <= group["rho"] <= 1:
            raise ValueError(f"rho must be from 0 to 1, not {group['rho']}")

    def averages(self, group: Group) -> dict[str, float]:
        return {"square_avg": 0, "acc_delta": 0}

    def descent(self, gradient: Array, step: float, group: Group, *averages: Array) -> Array:
        square, square_of_delta = averages
        rho, eps = as_float(group["rho"]), as_float(group["eps"])
        _average_square(square, gradient, rho)
        delta: Array = np.sqrt((square_of_delta + eps) / (square + eps))
        delta *= gradient
        _average_square(square_of_delta, delta, rho)
        delta *= as_float(group["lr"])
        return delta


def _average_square(average: Array, newest: Array, keep: float) -> None:
    """average ← keep · average + (1 − keep) · newest²."""
    share = (1 - keep) * newest
    share *= newest
    average *= keep
    average += share


def _over_root(gradient: Array, square: Array, group: Group) -> Array:
    """gradient / (√square + eps), in one new array."""
    result: Array = np.sqrt(square)
    result += as_float(group["eps"])
    np.divide(gradient, result, out=result)
    return result
