"""Modules: layers, activations and losses that hold their own parameters."""

# ruff: noqa: F401

from tinygrad_bp.nn import functional, init
from tinygrad_bp.nn.layers.activations import ReLU, Sigmoid, Step, Tanh
from tinygrad_bp.nn.layers.containers import Sequential
from tinygrad_bp.nn.layers.custom import Activation
from tinygrad_bp.nn.layers.linear import Linear
from tinygrad_bp.nn.layers.losses import CrossEntropyLoss, L1Loss, MSELoss
from tinygrad_bp.nn.module import Module
from tinygrad_bp.nn.parameter import Parameter
