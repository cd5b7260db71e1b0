"""Adam and AdamW."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tinygrad_bp.optim.averaging import AveragingOptimizer
from tinygrad_bp.optim.optimizer import Array, Group, as_float, require_not_negative


class Adam(AveragingOptimizer):
    """w ← w − lr · m̂ / (√v̂ + eps), for running averages m of the gradient and v of its square.

    `betas` say how slowly m and v move. The hats undo their start from 0. With `amsgrad`, the
    largest v so far is used.
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "betas": tuple(betas),
            "eps": eps,
            "weight_decay": weight_decay,
            "amsgrad": amsgrad,
            "maximize": maximize,
            "foreach": foreach,
            "capturable": capturable,
            "differentiable": differentiable,
            "fused": fused,
            "decoupled_weight_decay": decoupled_weight_decay,
        }
        super().__init__(params, defaults)

    def check_settings(self, group: Group) -> None:
        require_not_negative(group, "lr", "eps", "weight_decay")
        if len(group["betas"]) != 2 or not all(0 <= beta < 1 for beta in group["betas"]):
            raise ValueError(f"betas must be two numbers from 0 to below 1, not {group['betas']}")

    def averages(self, group: Group) -> dict[str, float]:
        largest = {"max_exp_avg_sq": 0} if group["amsgrad"] else {}
        return {"exp_avg": 0, "exp_avg_sq": 0, **largest}

    def descent(self, gradient: Array, step: float, group: Group, *averages: Array) -> Array:
        mean, square = averages[:2]
        beta1, beta2 = map(as_float, group["betas"])

        work: Array = gradient * (1 - beta1)  # the only new array
        mean *= beta1
        mean += work
        np.multiply(gradient, 1 - beta2, out=work)
        work *= gradient
        square *= beta2
        square += work
        if group["amsgrad"]:
            square = np.maximum(averages[2], square, out=averages[2])

        # The hats go into the two constants, which saves passes over the arrays.
        root = (1 - beta2**step) ** 0.5
        np.sqrt(square, out=work)
        work += as_float(group["eps"]) * root
        np.divide(mean, work, out=work)
        work *= as_float(group["lr"]) * root / (1 - beta1**step)
        return work


class AdamW(Adam):
    """Adam whose weight decay shrinks w by lr · weight_decay · w, apart from the averages."""

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params,
            lr,
            betas,
            eps,
            weight_decay,
            amsgrad,
            foreach=foreach,
            maximize=maximize,
            capturable=capturable,
            differentiable=differentiable,
            fused=fused,
            decoupled_weight_decay=True,
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for group in self.param_groups:
            group["decoupled_weight_decay"] = True  # even if the state was an Adam's
