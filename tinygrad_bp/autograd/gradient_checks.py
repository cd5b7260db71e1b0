"""`check` under PyTorch's signatures, for functions that return tensors of any shape."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_bp.checking import check
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.gradients import grad


class GradcheckError(RuntimeError):
    """The gradients of a function are wrong, or finite differences cannot tell."""


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """Whether autodiff agrees with finite differences, for the inputs that require grad.

    `check` chooses its own steps and error bounds, which take the place of eps, atol and rtol.
    """
    inputs = _several(inputs)
    varied = [i for i, x in enumerate(inputs) if isinstance(x, Tensor) and x.requires_grad]
    if not varied:
        raise ValueError("gradcheck needs at least one input with requires_grad=True")

    def loss(*tensors: Tensor) -> Any:
        given = dict(zip(varied, tensors, strict=True))
        return _projected(func(*(given.get(i, x) for i, x in enumerate(inputs))))

    report = check(loss, tuple(inputs[i] for i in varied))
    if raise_exception and not report:
        raise GradcheckError(str(report))
    return report.ok


def gradgradcheck(func: Callable[..., Any], inputs: Any, **options: Any) -> bool:
    """`gradcheck` for the gradient of `func`."""

    def gradient(*args: Any) -> Any:
        tracked = [x for x in args if isinstance(x, Tensor) and x.requires_grad]
        return grad(_projected(func(*args)), tracked, create_graph=True, materialize_grads=True)

    return gradcheck(gradient, inputs, **options)


def _several(things: Any) -> tuple[Any, ...]:
    return tuple(things) if isinstance(things, tuple | list) else (things,)


def _projected(outputs: Any) -> Any:
    """One number in which every entry counts differently, so that errors cannot cancel."""
    random = np.random.default_rng(0)
    floats = [y for y in _several(outputs) if y.is_floating_point()]
    return sum((y * random.uniform(0.5, 1.5, y.shape)).sum() for y in floats)
