"""Schedules that multiply the rate by a factor.

All but LambdaLR scale the rate in force. So they can be chained, and they carry on from a rate
that was changed by hand.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from types import FunctionType
from typing import Any

from tinygrad_bp.optim.optimizer import Optimizer
from tinygrad_bp.optim.scheduler import LRScheduler


class _Scaling(LRScheduler):
    """A schedule given twice: as this epoch's factor, and as the product of all so far."""

    def _factor(self, epoch: int) -> float:
        raise NotImplementedError

    def _product(self, epoch: int) -> float:
        raise NotImplementedError

    def get_lr(self) -> list[float]:
        """Scale each rate in force by this epoch's factor."""
        return [rate * self._factor(self.last_epoch) for rate in self._rates()]

    def _get_closed_form_lr(self) -> list[float]:
        return [initial * self._product(self.last_epoch) for initial in self.base_lrs]


class StepLR(_Scaling):
    """Multiply the rate by `gamma` every `step_size` epochs."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        if not step_size > 0:
            raise ValueError(f"step_size must be above 0, not {step_size}")
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.gamma if epoch and epoch % self.step_size == 0 else 1

    def _product(self, epoch: int) -> float:
        return self.gamma ** (epoch // self.step_size)


class MultiStepLR(_Scaling):
    """Multiply the rate by `gamma` at each epoch in `milestones`."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        self.milestones, self.gamma = Counter(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.gamma ** self.milestones[epoch]

    def _product(self, epoch: int) -> float:
        return self.gamma ** sum(milestone <= epoch for milestone in self.milestones.elements())


class ExponentialLR(_Scaling):
    """Multiply the rate by `gamma` every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return 1 if self._is_initial else self.gamma

    def _product(self, epoch: int) -> float:
        return self.gamma**epoch


class ConstantLR(_Scaling):
    """Use `factor` times the rate for the first `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not 0 <= factor <= 1:
            raise ValueError(f"factor must be from 0 to 1, not {factor}")
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        if epoch == 0:
            return self.factor
        return 1 / self.factor if epoch == self.total_iters else 1

    def _product(self, epoch: int) -> float:
        return self.factor if epoch < self.total_iters else 1


class LinearLR(_Scaling):
    """Move the rate's factor in a line from `start_factor` to `end_factor`, as in a warm-up."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not (0 < start_factor <= 1 and 0 <= end_factor <= 1):
            raise ValueError(
                "start_factor must be above 0, end_factor 0 or more, and neither above 1, but "
                f"they are {start_factor} and {end_factor}"
            )
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        if epoch == 0:
            return self.start_factor
        if self._is_initial or epoch > self.total_iters:
            return 1
        return self._product(epoch) / self._product(epoch - 1)

    def _product(self, epoch: int) -> float:
        done = min(epoch / self.total_iters, 1)
        return self.start_factor * (1 - done) + self.end_factor * done


class LambdaLR(LRScheduler):
    """Set each rate to its initial value times `lr_lambda(epoch)`.

    `lr_lambda` is one function, or a list with one for each parameter group.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        groups = len(optimizer.param_groups)
        self.lr_lambdas = (
            list(lr_lambda) if isinstance(lr_lambda, Sequence) else [lr_lambda] * groups
        )
        if len(self.lr_lambdas) != groups:
            raise ValueError(
                f"Expected {groups} lr_lambdas, but got {len(self.lr_lambdas)}. "
                "Give one function, or one for each parameter group."
            )
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """Scale each initial rate by its function's value for this epoch."""
        pairs = zip(self.base_lrs, self.lr_lambdas, strict=True)
        return [initial * factor(self.last_epoch) for initial, factor in pairs]

    def state_dict(self) -> dict[str, Any]:
        """Return the state: a callable object gives its attributes, a plain function None."""
        attributes = [
            None if isinstance(factor, FunctionType) else dict(getattr(factor, "__dict__", {}))
            for factor in self.lr_lambdas
        ]
        return super().state_dict() | {"lr_lambdas": attributes}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take over a saved state, keeping this scheduler's own functions."""
        self._check_saved(state_dict)
        saved = state_dict["lr_lambdas"]
        if len(saved) != len(self.lr_lambdas):
            raise ValueError(
                f"The state is for {len(saved)} parameter groups, and this scheduler has "
                f"{len(self.lr_lambdas)}. Build the optimizer as it was when the state was saved."
            )
        for factor, attributes in zip(self.lr_lambdas, saved, strict=True):
            if attributes:
                vars(factor).update(attributes)
        super().load_state_dict(state_dict | {"lr_lambdas": self.lr_lambdas})


class MultiplicativeLR(LambdaLR):
    """Multiply the rate in force by `lr_lambda(epoch)` every epoch."""

    def get_lr(self) -> list[float]:
        """Scale each rate in force by its function's value for this epoch."""
        pairs = zip(self._rates(), self.lr_lambdas, strict=False)
        return [rate * (1 if self._is_initial else f(self.last_epoch)) for rate, f in pairs]
