"""`fit`: the loop over epochs."""

import inspect
import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any

from tinygrad_bp.optim import Optimizer
from tinygrad_bp.training.batches import Batches
from tinygrad_bp.training.compiled import CompiledRun
from tinygrad_bp.training.history import History
from tinygrad_bp.training.interrupts import CtrlC
from tinygrad_bp.training.learner import Learner
from tinygrad_bp.training.run import Run
from tinygrad_bp.value.generator import Generator


def fit(
    model: Callable[..., Any],
    loss_fn: Callable[..., Any],
    optimizer: Optimizer,
    data: Any,
    epochs: int = 100,
    *,
    batch_size: int | None = None,
    shuffle: bool | None = None,
    generator: Generator | None = None,
    validation: Any = None,
    scheduler: Any = None,
    target_loss: float | None = None,
    patience: int | None = None,
    restore_best: bool = False,
    progress: bool = True,
    compile: bool = False,
) -> History:
    """Train `model` on `data`, and return the `History` of its losses.

    The watched loss, which decides when to stop and which epoch is best, is the validation loss,
    or the training loss if there is no validation data. Ctrl-C ends training between two steps,
    with a warning, and returns the history so far.

    Args:
        model: A Module or a function. One made of Scalars is called on each row, as Python floats.
        loss_fn: Called as `loss_fn(output, targets)` on the Tensors of a batch.
        optimizer: Holds the parameters to train.
        data: A tuple `(inputs, targets)` of arrays, lists, pandas objects or tensors, with one row
            per sample; or batches of such pairs, as a DataLoader gives.
        epochs: The most passes over the data.
        batch_size: Rows per step: 1 is per-sample descent, and None is full-batch.
        shuffle: Whether each epoch takes the rows in a new order, as it does unless this is False.
        generator: The source of that order; by default the one that `manual_seed` seeds.
        validation: Data to measure after each epoch, in evaluation mode.
        scheduler: Stepped after each epoch, with the watched loss if its `step` needs a metric.
        target_loss: Stop once the watched loss is this low.
        patience: Stop after this many epochs in a row without a new best.
        restore_best: End with the parameters and buffers as they were after the best epoch.
        progress: Show a progress bar.
        compile: Run the steps as machine code, as `compile` does; where it can, many in one call.

    Raises:
        DivergenceError: The loss or a weight became NaN or infinite. It carries the history.
    """
    from tqdm import tqdm

    if getattr(epochs, "ndim", 0) or isinstance(epochs, list):
        raise TypeError(
            "fit takes inputs and targets as one pair. Write "
            "fit(model, loss_fn, optimizer, (inputs, targets), epochs=...)."
        )
    _check_counts(epochs=epochs, batch_size=batch_size, patience=patience)
    if not isinstance(data, tuple) and (batch_size, shuffle, generator) != (None, None, None):
        raise ValueError(
            "batch_size, shuffle and generator apply only when data is a tuple (inputs, targets), "
            f"but it is a {type(data).__name__}. Pass a tuple, or give them to the DataLoader."
        )
    learner = Learner(model, loss_fn, optimizer)
    step_scheduler = _scheduler_stepper(scheduler, optimizer)
    form = (learner.dtype, learner.indexed, batch_size)
    batches = Batches("data", data, *form, shuffle is None or shuffle, generator)
    held_out = None if validation is None else Batches("validation", validation, *form)

    history = History()
    ctrl_c = CtrlC()
    run = (CompiledRun if compile else Run)(learner, history, ctrl_c)
    watchers = (validation, scheduler, target_loss, patience)
    watched = restore_best or any(watcher is not None for watcher in watchers)
    losses = run.train(batches, unwatched=0 if watched else epochs)
    # The weights move while an epoch's loss is measured, so it cannot judge those to be kept.
    remeasured = Batches("data", data, *form) if restore_best and held_out is None else None
    restore_weights = None
    with ctrl_c, learner.training(), tqdm(total=epochs, unit="epoch", disable=not progress) as bar:
        try:
            for epoch in range(epochs):
                lr = float(optimizer.param_groups[0]["lr"])
                loss = next(losses)
                val_loss = None if held_out is None else run.evaluate(held_out)
                if remeasured is not None:
                    loss = run.evaluate(remeasured)
                history.record(loss, val_loss, lr)
                if restore_best and history.best_epoch == epoch:
                    restore_weights = learner.remember_weights()
                step_scheduler(history.watched[-1])
                if progress:
                    _show(bar, loss, val_loss)
                if _should_stop(history, target_loss, patience):
                    break
            run.require_finite_weights()
        except KeyboardInterrupt:
            history.stop_reason = "interrupted"
        finally:
            ctrl_c.hold()
            if restore_weights is not None:
                restore_weights()
    if history.stop_reason == "interrupted":
        warnings.warn(
            f"fit was interrupted after {history.epochs} of {epochs} epochs.", stacklevel=2
        )
    return history


def _check_counts(**counts: object) -> None:
    for name, count in counts.items():
        if count is not None and not (isinstance(count, Integral) and int(count) >= 1):
            raise ValueError(f"{name} must be a whole number, 1 or more, but it is {count!r}.")


def _scheduler_stepper(scheduler: Any, optimizer: Optimizer) -> Callable[[float], object]:
    """Return a function that takes the watched loss and steps the scheduler."""
    if scheduler is None:
        return lambda loss: None
    if isinstance(scheduler, type):
        raise TypeError(f"scheduler is a class. Write {scheduler.__name__}(optimizer, ...).")
    if getattr(scheduler, "optimizer", optimizer) is not optimizer:
        raise ValueError("The scheduler belongs to another optimizer. Make it again from this one.")
    try:
        inspect.signature(scheduler.step).bind()
    except TypeError:  # It needs an argument: it is a scheduler that watches for a plateau.
        return lambda loss: scheduler.step(loss)
    return lambda loss: scheduler.step()


def _should_stop(history: History, target_loss: float | None, patience: int | None) -> bool:
    """Decide whether to stop early, and note the reason in the history."""
    epochs_since_best = history.epochs - 1 - (history.best_epoch or 0)
    if target_loss is not None and history.watched[-1] <= target_loss:
        history.stop_reason = "target_loss"
    elif patience is not None and epochs_since_best >= patience:
        history.stop_reason = "patience"
    return history.stop_reason != "epochs"


def _show(bar: Any, loss: float, val_loss: float | None) -> None:
    held_out = "" if val_loss is None else f", val_loss={val_loss:.4g}"
    bar.set_postfix_str(f"loss={loss:.4g}{held_out}", refresh=False)
    bar.update()
