"""The layers and losses as plain functions, with their weights passed in."""

# ruff: noqa: F403

from typing import TYPE_CHECKING

from tinygrad_bp.nn.functional.activations import *
from tinygrad_bp.nn.functional.attention import *
from tinygrad_bp.nn.functional.classification import *
from tinygrad_bp.nn.functional.convolution import *
from tinygrad_bp.nn.functional.dropout import *
from tinygrad_bp.nn.functional.embedding import *
from tinygrad_bp.nn.functional.linear import *
from tinygrad_bp.nn.functional.normalization import *
from tinygrad_bp.nn.functional.padding import *
from tinygrad_bp.nn.functional.pooling import *
from tinygrad_bp.nn.functional.probabilities import *
from tinygrad_bp.nn.functional.regression import *
from tinygrad_bp.nn.functional.vectors import *
from tinygrad_bp.value.missing import lacks

if not TYPE_CHECKING:
    __getattr__ = lacks(__name__)
