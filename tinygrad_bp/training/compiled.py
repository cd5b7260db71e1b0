"""The loop over batches, in machine code."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from tinygrad_bp.compiler import compile
from tinygrad_bp.training.batches import Batches, Pair
from tinygrad_bp.training.history import History
from tinygrad_bp.training.interrupts import CtrlC
from tinygrad_bp.training.learner import Learner
from tinygrad_bp.training.run import Run
from tinygrad_bp.value import Tensor

SHORT_CALL = 0.02  # seconds. Calls grow up to about this, since Ctrl-C acts only between them.
MOST_STEPS = 1 << 16  # in one call


class CompiledRun(Run):
    """A Run whose step is compiled. Given a tuple of data, it takes many steps in each call."""

    def __init__(self, learner: Learner, history: History, ctrl_c: CtrlC) -> None:
        super().__init__(learner, history, ctrl_c)
        self.compiled: Any = compile(learner.step)
        self.steps_at_once = 16

    def train(self, batches: Batches, unwatched: int) -> Iterator[float]:
        """As `Run.train`. Batches that come one at a time take a call each."""
        if batches.table is None:
            yield from super().train(batches, unwatched)
        with self._explaining(batches):
            stacks = batches.stacks()
            if unwatched and len(stacks) == 1 and not batches.shuffled:
                yield from self._alike_epochs(stacks[0], unwatched)
            while True:
                total = sum(self._total(stack) for stack in stacks)
                yield total / self._weight(sum(len(x) * x.shape[1] for x, _ in stacks))
                stacks = batches.stacks() if batches.shuffled else stacks

    def _step(self, inputs: Tensor, targets: Tensor) -> float:
        self.ctrl_c.hold()
        loss: float = self.compiled(inputs, targets)
        self.ctrl_c.allow()
        return self._note(loss)

    def _total(self, stack: Pair) -> float:
        """Take a step on each batch of the stack, and add up the losses."""
        count, size = stack[0].shape[:2]
        return sum(map(sum, self._steps(stack, count))) * self._weight(size)

    def _alike_epochs(self, stack: Pair, epochs: int) -> Iterator[float]:
        """Go through the same batches again and again, with no regard for where an epoch ends."""
        count, size = stack[0].shape[:2]
        share = self._weight(size) / self._weight(count * size)
        waiting: list[float] = []
        for losses in self._steps(stack, count * epochs):
            waiting += losses
            finished = len(waiting) - len(waiting) % count
            yield from (np.reshape(waiting[:finished], (-1, count)).sum(1) * share).tolist()
            del waiting[:finished]

    def _steps(self, stack: Pair, steps: int) -> Iterator[list[float]]:
        """Take steps on the stack's batches in turn, and give their losses a call at a time."""
        done = 0
        while done < steps:
            self.ctrl_c.allow()
            self.ctrl_c.hold()
            order = np.arange(done, min(done + self.steps_at_once, steps)) % len(stack[0])
            start = time.perf_counter()
            taken, losses = self.compiled.over(stack, order)
            if (
                taken == self.steps_at_once < MOST_STEPS
                and time.perf_counter() - start < SHORT_CALL
            ):
                self.steps_at_once *= 2
            done += taken
            self._note(losses.item(0))
            self._note(losses.item(-1))
            yield losses.tolist()
