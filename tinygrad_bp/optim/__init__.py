"""Optimizers: the rules that turn gradients into new weights."""

from tinygrad_bp.optim import lr_scheduler
from tinygrad_bp.optim.optimizer import Optimizer
from tinygrad_bp.optim.sgd import SGD, CorrectionSGD

__all__ = ["SGD", "CorrectionSGD", "Optimizer", "lr_scheduler"]
