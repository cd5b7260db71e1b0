"""Schedulers, which change an optimizer's learning rates as training goes on."""

from typing import TYPE_CHECKING

from tinygrad_bp.optim.cycles import CosineAnnealingLR, CosineAnnealingWarmRestarts, OneCycleLR
from tinygrad_bp.optim.plateau import ReduceLROnPlateau
from tinygrad_bp.optim.scheduler import ChainedScheduler, LRScheduler, SequentialLR
from tinygrad_bp.optim.schedules import (
    ConstantLR,
    ExponentialLR,
    LambdaLR,
    LinearLR,
    MultiplicativeLR,
    MultiStepLR,
    StepLR,
)
from tinygrad_bp.value.missing import lacks

__all__ = [
    "LRScheduler",
    "StepLR",
    "MultiStepLR",
    "ExponentialLR",
    "ConstantLR",
    "LinearLR",
    "LambdaLR",
    "MultiplicativeLR",
    "CosineAnnealingLR",
    "CosineAnnealingWarmRestarts",
    "OneCycleLR",
    "ReduceLROnPlateau",
    "ChainedScheduler",
    "SequentialLR",
]

_LRScheduler = LRScheduler  # the name that many tutorials subclass


if not TYPE_CHECKING:
    __getattr__ = lacks(__name__)
