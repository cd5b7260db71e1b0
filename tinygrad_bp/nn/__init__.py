"""Modules: layers, activations and losses that hold their own parameters."""

# ruff: noqa: F401, F403

from typing import TYPE_CHECKING

from tinygrad_bp.nn import functional, init, utils
from tinygrad_bp.nn.layers.activations import *
from tinygrad_bp.nn.layers.attention import *
from tinygrad_bp.nn.layers.containers import *
from tinygrad_bp.nn.layers.convolution import *
from tinygrad_bp.nn.layers.custom import *
from tinygrad_bp.nn.layers.dropout import *
from tinygrad_bp.nn.layers.embedding import *
from tinygrad_bp.nn.layers.linear import *
from tinygrad_bp.nn.layers.losses import *
from tinygrad_bp.nn.layers.normalization import *
from tinygrad_bp.nn.layers.pooling import *
from tinygrad_bp.nn.layers.recurrent import *
from tinygrad_bp.nn.layers.shapes import *
from tinygrad_bp.nn.module import Module as Module
from tinygrad_bp.nn.parameter import Parameter as Parameter
from tinygrad_bp.value.missing import lacks

if not TYPE_CHECKING:
    __getattr__ = lacks(__name__)
