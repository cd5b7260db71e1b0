"""Schedulers, which change an optimizer's learning rates as training goes on."""

from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

from tinygrad_bp.optim.optimizer import Optimizer


class LRScheduler:
    """The base of all schedulers. A subclass writes `get_lr`.

    Making a scheduler sets the rates of epoch 0, and each `step()` those of the next epoch.
    To resume, pass the last finished epoch as `last_epoch`, or use `load_state_dict`.
    """

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(
                f"{type(optimizer).__name__} is not an Optimizer. "
                f"Write {type(self).__name__}(optimizer, ...)."
            )
        for index, group in enumerate(optimizer.param_groups):
            if last_epoch == -1:
                group.setdefault("initial_lr", group["lr"])
            elif "initial_lr" not in group:
                raise KeyError(
                    f"last_epoch={last_epoch} resumes a schedule, but param_groups[{index}] has no "
                    "initial_lr. Load the optimizer's state first, or leave last_epoch out."
                )
        self.optimizer = optimizer
        self.base_lrs: list[float] = [group["initial_lr"] for group in optimizer.param_groups]
        self.last_epoch = last_epoch
        self._step_count = 0
        self.step()

    def get_lr(self) -> list[float]:
        """Compute the rate of each parameter group for the epoch `self.last_epoch`."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr().")

    def get_last_lr(self) -> list[float]:
        """Return the rates that the latest `step()` set, one for each parameter group."""
        return list(self._last_lr)

    def step(self, epoch: int | None = None) -> None:
        """Set the rates of the next epoch, or of `epoch`. Call it after `optimizer.step()`."""
        groups = self.optimizer.param_groups
        if len(groups) != len(self.base_lrs):
            raise ValueError(
                f"{type(self).__name__} was made for {len(self.base_lrs)} parameter groups, and "
                f"the optimizer now has {len(groups)}. Make the scheduler after add_param_group()."
            )
        self._step_count += 1
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._last_lr = list(self.get_lr())
        for group, rate in zip(groups, self._last_lr, strict=True):
            group["lr"] = rate

    def state_dict(self) -> dict[str, Any]:
        """Return the scheduler's state. The rates in force are part of the optimizer's."""
        return {name: value for name, value in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take over a state that `state_dict()` returned."""
        vars(self).update(state_dict)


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
        saved = state_dict["lr_lambdas"]
        if len(saved) != len(self.lr_lambdas):
            raise ValueError(
                f"The state is for {len(saved)} parameter groups, and this LambdaLR has "
                f"{len(self.lr_lambdas)}. Build the optimizer as it was when the state was saved."
            )
        for factor, attributes in zip(self.lr_lambdas, saved, strict=True):
            if attributes:
                vars(factor).update(attributes)
        super().load_state_dict(state_dict | {"lr_lambdas": self.lr_lambdas})
