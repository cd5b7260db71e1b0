"""Optimizers: the rules that turn gradients into new weights."""

from tinygrad_bp.optim import lr_scheduler
from tinygrad_bp.optim.adam import Adam, AdamW
from tinygrad_bp.optim.adaptive import Adadelta, Adagrad, RMSprop
from tinygrad_bp.optim.optimizer import Optimizer
from tinygrad_bp.optim.sgd import SGD, CorrectionSGD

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
