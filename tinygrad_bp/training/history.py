"""The record of a training run."""

from dataclasses import dataclass, field
from typing import Any, Literal

from tinygrad_bp.extras import require

StopReason = Literal["epochs", "target_loss", "patience", "interrupted", "diverged"]


@dataclass(repr=False)
class History:
    """What `fit` measured, one entry for each finished epoch. Epochs count from 0.

    Attributes:
        loss: The training loss.
        val_loss: The validation loss after the epoch; empty without validation data.
        lr: The learning rate of the optimizer's first parameter group during the epoch.
        best_epoch: The first epoch with the lowest watched loss; None until an epoch finishes.
        stop_reason: Why training ended.
    """

    loss: list[float] = field(default_factory=list)
    val_loss: list[float] = field(default_factory=list)
    lr: list[float] = field(default_factory=list)
    best_epoch: int | None = None
    stop_reason: StopReason = "epochs"

    @property
    def epochs(self) -> int:
        """The number of finished epochs."""
        return len(self.loss)

    @property
    def watched(self) -> list[float]:
        """The losses that decide what is best: validation if there is any, else training."""
        return self.val_loss or self.loss

    @property
    def best_loss(self) -> float | None:
        """The watched loss of the best epoch."""
        return None if self.best_epoch is None else self.watched[self.best_epoch]

    def record(self, loss: float, val_loss: float | None, lr: float) -> None:
        """Add a finished epoch."""
        self.loss.append(loss)
        self.lr.append(lr)
        if val_loss is not None:
            self.val_loss.append(val_loss)
        best = self.best_loss
        if best is None or self.watched[-1] < best:
            self.best_epoch = self.epochs - 1

    def plot(self, ax: Any = None, labels: tuple[str, str] = ("training", "validation")) -> Any:
        """Plot the losses and mark the best epoch, on the matplotlib Axes `ax` or on new ones.

        Return the Axes: `history.plot().figure.savefig("loss.png")` writes the picture.
        """
        if ax is None:
            _, ax = require("matplotlib.pyplot", "draw").subplots(layout="constrained")
        ax.plot(self.loss, label=labels[0], color="#0072B2")
        if self.val_loss:
            ax.plot(self.val_loss, label=labels[1], color="#D55E00")
        if self.best_epoch is not None:
            best = f"best: {self.best_loss:.5g} at epoch {self.best_epoch}"
            ax.plot(self.best_epoch, self.best_loss, "o", color="black", label=best)
            losses = self.loss + self.val_loss
            # On a linear scale, a tenfold fall flattens all that comes after it.
            if 0 < 10 * min(losses) < max(losses):
                ax.set_yscale("log")
        ax.set(xlabel="epoch", ylabel="loss")
        ax.legend()
        return ax

    def __repr__(self) -> str:
        best = ""
        if self.best_epoch is not None:
            best = f"best_epoch={self.best_epoch}, best_loss={self.best_loss:.6g}, "
        return f"History(epochs={self.epochs}, {best}stop_reason={self.stop_reason!r})"
