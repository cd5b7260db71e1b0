"""Schedules that follow a cosine or a line between a high rate and a low one."""

import math
from typing import Any

from tinygrad_bp.optim.optimizer import Optimizer
from tinygrad_bp.optim.scheduler import LRScheduler, per_group


def _cosine(start: float, end: float, done: float) -> float:
    """Half a cosine wave from `start` to `end`, as `done` goes from 0 to 1."""
    return end + (start - end) * (1 + math.cos(math.pi * done)) / 2


def _line(start: float, end: float, done: float) -> float:
    return start + (end - start) * done


class CosineAnnealingLR(LRScheduler):
    """Lower the rate along a cosine to `eta_min` in `T_max` epochs. It then rises again."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        if not T_max > 0:
            raise ValueError(f"T_max must be above 0, not {T_max}")
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """Move the rates in force one epoch along the cosine."""
        if self._is_initial:
            return self._rates()
        epoch, low = self.last_epoch, self.eta_min
        before, now = (_cosine(1, 0, each / self.T_max) for each in (epoch - 1, epoch))
        if (epoch - 1) % (2 * self.T_max) == self.T_max:  # at the bottom there is nothing to scale
            pairs = zip(self._rates(), self.base_lrs, strict=False)
            return [rate + (initial - low) * now for rate, initial in pairs]
        return [low + (rate - low) * (now / before) for rate in self._rates()]

    def _get_closed_form_lr(self) -> list[float]:
        done = self.last_epoch / self.T_max
        return [_cosine(initial, self.eta_min, done) for initial in self.base_lrs]


class CosineAnnealingWarmRestarts(LRScheduler):
    """Lower the rate along a cosine to `eta_min`, and start again from the top.

    The first descent takes `T_0` epochs, and each later one `T_mult` times as many as the last.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        if not all(isinstance(count, int) and count >= 1 for count in (T_0, T_mult)):
            raise ValueError(f"T_0 and T_mult must be integers from 1, not {T_0} and {T_mult}")
        self.T_0, self.T_i, self.T_mult, self.eta_min = T_0, T_0, T_mult, eta_min
        self.T_cur: float = last_epoch  # epochs into this descent, which takes T_i
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """Compute the rates at this point of the descent."""
        return [_cosine(initial, self.eta_min, self.T_cur / self.T_i) for initial in self.base_lrs]

    def step(self, epoch: float | None = None) -> None:
        """Go to the next epoch, or to `epoch`, which may be a fraction such as 2.25."""
        if epoch is None:
            self.last_epoch += 1
            self.T_cur += 1
            if self.T_cur >= self.T_i:
                self.T_cur, self.T_i = self.T_cur % self.T_i, self.T_i * self.T_mult
        elif not 0 <= epoch < math.inf:
            raise ValueError(f"epoch must be 0 or more, not {epoch}")
        else:
            self.last_epoch = math.floor(epoch)
            self.T_cur, self.T_i = (epoch % self.T_0 if self.T_mult == 1 else epoch), self.T_0
            while self.T_cur >= self.T_i:
                self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        self._set_rates(self.get_lr())


class OneCycleLR(LRScheduler):
    """Raise the rate to `max_lr`, then lower it far below its start. Step it after every batch.

    It starts at max_lr / div_factor, peaks after the share `pct_start` of the steps, and ends at
    its start / final_div_factor. The momentum, or Adam's first beta, moves the opposite way.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | list[float],
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: float | list[float] = 0.85,
        max_momentum: float | list[float] = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        if total_steps is None:
            total_steps = (epochs or 0) * (steps_per_epoch or 0)
        if not total_steps > 0:
            raise ValueError("OneCycleLR needs total_steps, or epochs and steps_per_epoch, above 0")
        if not 0 <= pct_start <= 1:
            raise ValueError(f"pct_start must be from 0 to 1, not {pct_start}")
        if anneal_strategy not in ("cos", "linear"):
            raise ValueError(f'anneal_strategy must be "cos" or "linear", not {anneal_strategy!r}')
        if cycle_momentum and not {"momentum", "betas"} & optimizer.defaults.keys():
            raise ValueError("this optimizer has no momentum to cycle; pass cycle_momentum=False")

        self.total_steps, self._anneal_func_type = total_steps, anneal_strategy
        self.cycle_momentum, self.use_beta1 = cycle_momentum, "betas" in optimizer.defaults
        self._schedule_phases = _phases(pct_start * total_steps - 1, total_steps - 1, three_phase)
        if last_epoch == -1:
            peaks = per_group(optimizer, "max_lr", max_lr)
            highs = per_group(optimizer, "max_momentum", max_momentum)
            lows = per_group(optimizer, "base_momentum", base_momentum)
            for index, group in enumerate(optimizer.param_groups):
                start = peaks[index] / div_factor
                group.update(initial_lr=start, max_lr=peaks[index], min_lr=start / final_div_factor)
                if cycle_momentum:
                    group.update(max_momentum=highs[index], base_momentum=lows[index])
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """Compute the rates of this step, and set its momentum."""
        step, start = self.last_epoch, 0.0
        if step > self.total_steps:
            raise ValueError(
                f"OneCycleLR was stepped {step} times, but made for {self.total_steps} steps. "
                "Set total_steps to the number of batches in all epochs together."
            )
        for phase in self._schedule_phases:
            if step <= phase["end_step"] or phase is self._schedule_phases[-1]:
                break
            start = phase["end_step"]
        length = phase["end_step"] - start
        done = (step - start) / length if length else 1.0
        curve = _cosine if self._anneal_func_type == "cos" else _line

        groups = self.optimizer.param_groups
        for group in groups if self.cycle_momentum else []:
            momentum = curve(group[phase["start_momentum"]], group[phase["end_momentum"]], done)
            if self.use_beta1:
                group["betas"] = (momentum, *group["betas"][1:])
            else:
                group["momentum"] = momentum
        return [curve(group[phase["start_lr"]], group[phase["end_lr"]], done) for group in groups]


def _phases(peak: float, last: int, three_phase: bool) -> list[dict[str, Any]]:
    """Each phase's last step, and the names of the group's settings that it runs between."""
    low, high = "base_momentum", "max_momentum"
    rows = [(peak, "initial_lr", "max_lr", high, low)]
    if three_phase:
        rows.append((2 * peak, "max_lr", "initial_lr", low, high))
        rows.append((last, "initial_lr", "min_lr", high, high))
    else:
        rows.append((last, "max_lr", "min_lr", low, high))
    columns = ("end_step", "start_lr", "end_lr", "start_momentum", "end_momentum")
    return [dict(zip(columns, row, strict=True)) for row in rows]
