"""The loop over batches."""

import math
from collections.abc import Callable
from typing import Any, NoReturn

from tinygrad_bp.optim import Optimizer
from tinygrad_bp.training.batches import Batches
from tinygrad_bp.training.divergence import RUNAWAY_GROWTH, DivergenceError, likely_cause, magnitude
from tinygrad_bp.training.history import History
from tinygrad_bp.training.interrupts import CtrlC
from tinygrad_bp.training.learner import Learner


class Run:
    """The passes over the data that one call of `fit` makes."""

    def __init__(
        self, learner: Learner, optimizer: Optimizer, history: History, ctrl_c: CtrlC
    ) -> None:
        self.learner, self.optimizer, self.history, self.ctrl_c = (
            learner,
            optimizer,
            history,
            ctrl_c,
        )
        self.first_loss: float | None = None
        self.latest_loss = 0.0

    def train(self, batches: Batches) -> float:
        """Make one step for each batch, and return the loss over all the rows."""
        return self._one_pass(batches, self._step)

    def evaluate(self, batches: Batches) -> float:
        """Return the loss over all the rows, and change nothing."""
        with self.learner.evaluating():
            return self._one_pass(batches, None)

    def _one_pass(self, batches: Batches, step: Callable[[Any, float], None] | None) -> float:
        total, rows = 0.0, 0
        self.ctrl_c.allow()
        for batch in batches:
            output, loss = self.learner.forward(*batch)
            value: float = loss.item()
            if not math.isfinite(value):
                self._diverged(f"The loss on {batches.name} is {value}", batch, output)
            if step is not None:
                step(loss, value)
            size = len(batch[0])
            total += value if self.learner.sums_rows else value * size
            rows += size
        self.ctrl_c.hold()
        return total if self.learner.sums_rows else total / rows

    def _step(self, loss: Any, value: float) -> None:
        self.optimizer.zero_grad()
        loss.backward()
        self.ctrl_c.hold()  # Either every parameter moves, or none does.
        self.optimizer.step()
        self.ctrl_c.allow()
        self.latest_loss = value
        if self.first_loss is None:
            self.first_loss = value

    def require_finite_weights(self) -> None:
        """Catch a ruinous step that no loss has shown, such as the very last."""
        if not math.isfinite(magnitude(self.learner.trained)):
            self._diverged("A weight is NaN or infinite", (), None, finished=True)

    def _diverged(self, finding: str, batch: Any, output: Any, finished: bool = False) -> NoReturn:
        first = self.first_loss
        grew = first is not None and self.latest_loss > RUNAWAY_GROWTH * abs(first)
        cause = likely_cause(batch, output, self.learner.trained, grew, stepped=first is not None)
        epoch = self.history.epochs
        when = f"after epoch {epoch - 1}" if finished else f"in epoch {epoch}"
        self.history.stop_reason = "diverged"
        raise DivergenceError(
            f"{finding} {when}. Likely cause: {cause} The epochs so far are in this error's "
            ".history.",
            self.history,
        )
