"""The loop over batches."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from tinygrad_bp.training.batches import Batches
from tinygrad_bp.training.divergence import RUNAWAY_GROWTH, DivergenceError, likely_cause, magnitude
from tinygrad_bp.training.history import History
from tinygrad_bp.training.interrupts import CtrlC
from tinygrad_bp.training.learner import Learner, NotFinite
from tinygrad_bp.value import Tensor


class Run:
    """The passes over the data that one call of `fit` makes."""

    def __init__(self, learner: Learner, history: History, ctrl_c: CtrlC) -> None:
        self.learner, self.history, self.ctrl_c = learner, history, ctrl_c
        self.first_loss: float | None = None
        self.latest_loss = 0.0

    def train(self, batches: Batches, unwatched: int) -> Iterator[float]:
        """Make one step for each batch, and give the loss over all the rows, epoch after epoch.

        The first `unwatched` epochs may run before they are asked for.
        """
        while True:
            yield self._one_pass(batches, self._step)

    def evaluate(self, batches: Batches) -> float:
        """Return the loss over all the rows, and change nothing."""
        with self.learner.evaluating():
            return self._one_pass(batches, lambda *batch: self.learner.loss(*batch).item())

    def _one_pass(self, batches: Batches, loss_of: Callable[[Tensor, Tensor], float]) -> float:
        total, rows = 0.0, 0
        self.ctrl_c.allow()
        with self._explaining(batches):
            for inputs, targets in batches:
                total += loss_of(inputs, targets) * self._weight(len(inputs))
                rows += len(inputs)
        self.ctrl_c.hold()
        return total / self._weight(rows)

    def _weight(self, rows: int) -> int:
        """How much the loss of so many rows counts."""
        return 1 if self.learner.sums_rows else rows

    def _step(self, inputs: Tensor, targets: Tensor) -> float:
        loss = self.learner.find_gradients(inputs, targets)
        self.ctrl_c.hold()  # Either every parameter moves, or none does.
        self.learner.optimizer.step()
        self.ctrl_c.allow()
        return self._note(loss)

    def _note(self, loss: float) -> float:
        self.latest_loss = loss
        if self.first_loss is None:
            self.first_loss = loss
        return loss

    @contextmanager
    def _explaining(self, batches: Batches) -> Iterator[None]:
        try:
            yield
        except NotFinite as found:
            loss, batch, output = found.args
            self._diverged(f"The loss on {batches.name} is {loss}", batch, output)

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
        ) from None
