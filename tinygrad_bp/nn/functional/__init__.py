"""The layers and losses as plain functions, with their weights passed in."""

from tinygrad_bp.nn.functional.activations import log_softmax, relu, sigmoid, softmax, step, tanh
from tinygrad_bp.nn.functional.classification import cross_entropy
from tinygrad_bp.nn.functional.linear import linear
from tinygrad_bp.nn.functional.regression import l1_loss, mse_loss

__all__ = [
    "cross_entropy",
    "l1_loss",
    "linear",
    "log_softmax",
    "mse_loss",
    "relu",
    "sigmoid",
    "softmax",
    "step",
    "tanh",
]
