"""The training step that every workload of tensors times."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle

BATCHES = 8  # a model that saw one batch only would learn it by heart, and its gradients vanish


@dataclass(frozen=True)
class Training:
    """A model that is ready to train."""

    step: Callable[[], float]  # takes one step, and returns the loss
    rewind: Callable[[], None]  # goes back to the first weights and the first batch


@dataclass(frozen=True)
class Problem:
    """What to train, on what, and how."""

    model: Callable
    loss_fn: Callable
    batches: list  # pairs of NumPy arrays
    make_optimizer: Callable  # is given the parameters

    def training(self, lib, compiled: bool = False) -> Training:
        """Train with the library that made the model."""
        model, loss_fn = self.model, self.loss_fn
        batches = [(lib.tensor(x), lib.tensor(y)) for x, y in self.batches]
        first_weights = {name: value.clone() for name, value in model.state_dict().items()}
        optimizer = self.make_optimizer(model.parameters())
        upcoming = cycle(batches)

        def learn(x, y):
            optimizer.zero_grad()
            loss = loss_fn(model(x), y)
            loss.backward()
            optimizer.step()
            return loss

        def rewind():
            nonlocal upcoming
            model.load_state_dict(first_weights)
            upcoming = cycle(batches)

        if compiled:
            learn = lib.compile(learn, fullgraph=True)  # an eager step must not pass for native
        return Training(lambda: learn(*next(upcoming)).item(), rewind)


def optimizer_named(lib, name: str, lr: float = 0.01) -> Callable:
    """Return a maker of "SGD" or "momentum" at `lr`, or another class with its defaults."""
    if name in ("SGD", "momentum"):
        momentum = 0.9 if name == "momentum" else 0
        return lambda parameters: lib.optim.SGD(parameters, lr=lr, momentum=momentum)
    return getattr(lib.optim, name)
