"""Reverse-mode automatic differentiation, in the order to read it.

op.py         an operation: a forward function and a derivative rule per input
node.py       one use of an operation, and the chain rule at that one place
backward.py   the chain rule over a whole graph
version.py    noticing that a saved value has been overwritten
grad_mode.py  switching the recording off
"""

from tinygrad_bp.engine.backward import Step, ancestors, backpropagate
from tinygrad_bp.engine.grad_mode import (
    enable_grad,
    inference_mode,
    is_grad_enabled,
    mode,
    no_grad,
    set_grad_enabled,
)
from tinygrad_bp.engine.node import Dropped, Node, total, unbroadcast
from tinygrad_bp.engine.op import JointOp, Op, Pending
from tinygrad_bp.engine.version import Version, clock

__all__ = [
    "Dropped",
    "JointOp",
    "Node",
    "Op",
    "Pending",
    "Step",
    "Version",
    "ancestors",
    "backpropagate",
    "clock",
    "enable_grad",
    "inference_mode",
    "is_grad_enabled",
    "mode",
    "no_grad",
    "set_grad_enabled",
    "total",
    "unbroadcast",
]
