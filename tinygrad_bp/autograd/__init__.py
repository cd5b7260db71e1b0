"""PyTorch's faces on the engine and the checker."""

from typing import TYPE_CHECKING

from tinygrad_bp.autograd import functional
from tinygrad_bp.autograd.anomaly import detect_anomaly, set_detect_anomaly
from tinygrad_bp.autograd.function import Function
from tinygrad_bp.autograd.variable import Variable
from tinygrad_bp.engine import enable_grad, no_grad, set_grad_enabled
from tinygrad_bp.value.gradients import backward, grad
from tinygrad_bp.value.missing import on_first_use

__all__ = [
    "Function",
    "Variable",
    "backward",
    "detect_anomaly",
    "enable_grad",
    "functional",
    "grad",
    "gradcheck",
    "gradgradcheck",
    "no_grad",
    "set_detect_anomaly",
    "set_grad_enabled",
]

if TYPE_CHECKING:
    from tinygrad_bp.autograd.gradient_checks import gradcheck, gradgradcheck
else:
    __getattr__, __dir__ = on_first_use(
        globals(), {"gradient_checks": ["gradcheck", "gradgradcheck"]}
    )
