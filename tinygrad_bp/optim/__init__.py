"""Optimizers: the rules that turn gradients into new weights."""

from typing import TYPE_CHECKING

from tinygrad_bp.optim import lr_scheduler
from tinygrad_bp.optim.adam import Adam, AdamW
from tinygrad_bp.optim.adaptive import Adadelta, Adagrad, RMSprop
from tinygrad_bp.optim.optimizer import Optimizer
from tinygrad_bp.optim.sgd import SGD, CorrectionSGD
from tinygrad_bp.value.missing import lacks

__all__ = [
    "Optimizer",
    "SGD",
    "CorrectionSGD",
    "Adam",
    "AdamW",
    "RMSprop",
    "Adagrad",
    "Adadelta",
    "lr_scheduler",
]


if not TYPE_CHECKING:
    __getattr__ = lacks(__name__)
