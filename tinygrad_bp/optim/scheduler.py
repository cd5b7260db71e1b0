"""What all schedulers share, and the two that combine others."""

import bisect
from collections.abc import Sequence
from typing import Any

from tinygrad_bp.optim.optimizer import Optimizer
from tinygrad_bp.value.missing import refuse_pytorch


class LRScheduler:
    """The base of all schedulers. A subclass writes `get_lr`.

    Making a scheduler sets the rates of epoch 0, and each `step()` those of the next epoch.
    To resume, pass the last finished epoch as `last_epoch`, or use `load_state_dict`.
    """

    _is_initial = False  # true during the step that making the scheduler takes
    _get_lr_called_within_step = True  # subclasses written for PyTorch warn unless it is

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self._attach(optimizer)
        for index, group in enumerate(optimizer.param_groups):
            if last_epoch == -1:
                group.setdefault("initial_lr", group["lr"])
            elif "initial_lr" not in group:
                raise KeyError(
                    f"last_epoch={last_epoch} resumes a schedule, but param_groups[{index}] has no "
                    "initial_lr. Load the optimizer's state first, or leave last_epoch out."
                )
        self.base_lrs: list[float] = [group["initial_lr"] for group in optimizer.param_groups]
        self.last_epoch = last_epoch
        self._initial_step()

    def _attach(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            refuse_pytorch(optimizer)
            raise TypeError(
                f"{type(optimizer).__name__} is not an Optimizer. "
                f"Write {type(self).__name__}(optimizer, ...)."
            )
        self.optimizer = optimizer

    def _initial_step(self) -> None:
        self._step_count = 0
        self._is_initial = True
        self.step()
        self._is_initial = False

    def get_lr(self) -> list[float]:
        """Compute the rate of each parameter group for the epoch `self.last_epoch`."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr().")

    def get_last_lr(self) -> list[float]:
        """Return the rates that the latest `step()` set, one for each parameter group."""
        return list(self._last_lr)

    def step(self, epoch: int | None = None) -> None:
        """Set the rates of the next epoch, or of `epoch`. Call it after `optimizer.step()`."""
        self._step_count += 1
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._set_rates(self.get_lr() if epoch is None else self._get_closed_form_lr())

    def _get_closed_form_lr(self) -> list[float]:
        """The rates after a jump to `last_epoch`, where the rates in force say nothing."""
        return self.get_lr()

    def _rates(self) -> list[float]:
        """The rates in force."""
        return [group["lr"] for group in self.optimizer.param_groups]

    def _set_rates(self, rates: Sequence[float]) -> None:
        rates, groups = list(rates), self.optimizer.param_groups
        if len(rates) != len(groups):
            raise ValueError(
                f"{type(self).__name__} was made for {len(rates)} parameter groups, and "
                f"the optimizer now has {len(groups)}. Make the scheduler after add_param_group()."
            )
        for group, rate in zip(groups, rates, strict=True):
            group["lr"] = rate
        self._last_lr = rates

    def state_dict(self) -> dict[str, Any]:
        """Return the scheduler's state. The rates in force are part of the optimizer's."""
        return {name: value for name, value in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take over a state that `state_dict()` returned. If it does not fit, nothing changes."""
        self._check_saved(state_dict)
        vars(self).update(state_dict)

    def _check_saved(self, state_dict: dict[str, Any]) -> None:
        # A subclass from elsewhere may leave out what it likes.
        ours = type(self).__module__.startswith(f"{__package__}.")
        needed = {name for name in self.state_dict() if ours and not name.startswith("_")}
        if missing := needed - set(state_dict):
            raise ValueError(
                f"the saved state does not fit {type(self).__name__}: it has no "
                f"{', '.join(sorted(missing))}"
            )
        saved, groups = state_dict.get("_last_lr", ()), self.optimizer.param_groups
        if len(saved) > len(groups):
            raise ValueError(
                f"the state is for {len(saved)} parameter groups, and the optimizer has "
                f"{len(groups)}. Build the optimizer as it was when the state was saved."
            )


class _Combination(LRScheduler):
    """A scheduler made of others."""

    def __init__(self, optimizer: Optimizer, schedulers: Sequence[LRScheduler]) -> None:
        self._attach(optimizer)
        self._schedulers = list(schedulers)
        for scheduler in schedulers:
            if scheduler.optimizer is not optimizer:
                raise ValueError(f"the parts of a {type(self).__name__} need the same optimizer")
            if hasattr(scheduler, "patience"):
                raise ValueError("ReduceLROnPlateau needs a metric, so step it on its own")

    def state_dict(self) -> dict[str, Any]:
        """Return the state, with that of each part."""
        parts = [scheduler.state_dict() for scheduler in self._schedulers]
        return super().state_dict() | {"_schedulers": parts}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take over a saved state, and hand each part its own."""
        self._check_saved(state_dict)
        for scheduler, saved in zip(self._schedulers, state_dict["_schedulers"], strict=True):
            scheduler.load_state_dict(saved)
        vars(self).update(state_dict, _schedulers=self._schedulers)

    def _check_saved(self, state_dict: dict[str, Any]) -> None:
        super()._check_saved(state_dict)
        parts = state_dict.get("_schedulers", ())
        if len(parts) != len(self._schedulers):
            raise ValueError(
                f"the state is for {len(parts)} schedulers, and this {type(self).__name__} has "
                f"{len(self._schedulers)}"
            )
        for scheduler, saved in zip(self._schedulers, parts, strict=True):
            scheduler._check_saved(saved)


class ChainedScheduler(_Combination):
    """Step all of `schedulers` at each step, one after the other."""

    def __init__(
        self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None
    ) -> None:
        if not schedulers:
            raise ValueError("ChainedScheduler needs at least one scheduler")
        super().__init__(optimizer or schedulers[0].optimizer, schedulers)
        self._last_lr = self._rates()

    def step(self) -> None:  # type: ignore[override]
        """Set the rates of the next epoch."""
        for scheduler in self._schedulers:
            scheduler.step()
        self._last_lr = self._rates()


class SequentialLR(_Combination):
    """Follow one scheduler at a time, and start the next at each epoch in `milestones`."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        if len(milestones) != len(schedulers) - 1:
            raise ValueError(
                f"SequentialLR needs one milestone between each two schedulers, but got "
                f"{len(schedulers)} schedulers and {len(milestones)} milestones"
            )
        super().__init__(optimizer, schedulers)
        self._milestones = list(milestones)
        self.last_epoch = last_epoch + 1
        # Each part took a step when it was made, and only the first should have.
        self._set_rates([group["initial_lr"] for group in optimizer.param_groups])
        _rewind(self)
        schedulers[0]._initial_step()
        self._last_lr = self._rates()

    def step(self) -> None:  # type: ignore[override]
        """Set the rates of the next epoch."""
        self.last_epoch += 1
        scheduler = self._schedulers[bisect.bisect_right(self._milestones, self.last_epoch)]
        if self.last_epoch in self._milestones:
            scheduler.step(0)
        else:
            scheduler.step()
        self._last_lr = self._rates()


def _rewind(scheduler: LRScheduler) -> None:
    if isinstance(scheduler, _Combination):
        for part in scheduler._schedulers:
            _rewind(part)
    else:
        scheduler.last_epoch -= 1


def per_group(optimizer: Optimizer, name: str, setting: float | Sequence[float]) -> list[float]:
    """A setting for each parameter group, from one for all or from a list."""
    count = len(optimizer.param_groups)
    settings = list(setting) if isinstance(setting, Sequence) else [setting] * count
    if len(settings) != count:
        raise ValueError(f"{name} has {len(settings)} values for {count} parameter groups")
    return settings
