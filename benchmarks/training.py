"""The training step that every workload of tensors times."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import cycle

BATCHES = 8  # a model that saw one batch only would learn it by heart, and its gradients vanish


@dataclass(frozen=True)
class Training:
    """A model that is ready to train."""

    step: Callable[[], object]  # takes one step, and returns the loss
    rewind: Callable[[], None]  # goes back to the first weights and the first batch


def training(lib, model, loss_fn, batches, make_optimizer):
    """Train `model` on `batches`, pairs of NumPy arrays, with make_optimizer(parameters)."""
    batches = [(lib.tensor(x), lib.tensor(y)) for x, y in batches]
    first_weights = {name: value.clone() for name, value in model.state_dict().items()}
    optimizer = make_optimizer(model.parameters())
    upcoming = cycle(batches)

    def step():
        x, y = next(upcoming)
        optimizer.zero_grad()
        loss = loss_fn(model(x), y)
        loss.backward()
        optimizer.step()
        return loss

    def rewind():
        nonlocal optimizer, upcoming
        model.load_state_dict(first_weights)
        optimizer = make_optimizer(model.parameters())
        upcoming = cycle(batches)

    return Training(step, rewind)


def sgd_training(lib, model, loss_fn, batches, lr=0.01):
    """`training` by SGD with momentum."""
    return training(lib, model, loss_fn, batches, partial(lib.optim.SGD, lr=lr, momentum=0.9))
