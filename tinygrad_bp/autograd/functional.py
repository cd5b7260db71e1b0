"""Jacobians, Hessians and their products with vectors, for a function and a point.

`inputs` is a tensor or a tuple of them, and each result is nested in the same way. With `strict`,
an output that does not depend on an input is an error rather than zeros.
"""

from collections.abc import Callable, Sequence
from typing import Any

from tinygrad_bp.engine import enable_grad
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.creation import eye, ones_like, zeros, zeros_like
from tinygrad_bp.value.functions.joining import stack
from tinygrad_bp.value.gradients import grad

Func = Callable[..., Any]


@enable_grad()
def vjp(
    func: Func, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """func(inputs), and v times its Jacobian."""
    xs, output = _call(func, inputs, create_graph)
    ys = _several(output)
    products = _pull_back(ys, xs, _vectors(v, ys), create_graph, strict)
    return _like(output, ys, create_graph), _like(inputs, products, create_graph)


@enable_grad()
def jvp(
    func: Func, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """func(inputs), and its Jacobian times v."""
    xs, output = _call(func, inputs, create_graph)
    ys = _several(output)
    # u·J is linear in u, so differentiating it by u gives J·v from two backward passes.
    us = [zeros_like(y, requires_grad=True) for y in ys]
    pulled = _pull_back(ys, xs, us, True, strict)
    products = _pull_back(pulled, us, _vectors(v, xs), create_graph, strict)
    return _like(output, ys, create_graph), _like(output, products, create_graph)


@enable_grad()
def jacobian(
    func: Func,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """Every derivative, of shape output.shape + input.shape, by a backward pass for each output."""
    xs, output = _call(func, inputs, create_graph)
    blocks = []
    for y in _several(output):
        seeds = eye(y.numel(), dtype=y.dtype)
        rows = [_pull_back([y], xs, [seed.view(y.shape)], create_graph, strict) for seed in seeds]
        columns = [stack(column) for column in zip(*rows, strict=True)] or [zeros(0)] * len(xs)
        shaped = [column.view(y.shape + x.shape) for column, x in zip(columns, xs, strict=True)]
        blocks.append(_like(inputs, shaped, create_graph))
    return tuple(blocks) if isinstance(output, tuple) else blocks[0]


def hessian(
    func: Func,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """Every second derivative of a function that returns one number."""

    def gradient(*xs: Tensor) -> Any:
        return vjp(func, xs if isinstance(inputs, tuple) else xs[0], None, True, strict)[1]

    return jacobian(gradient, inputs, create_graph, strict)


def hvp(
    func: Func, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """func(inputs), which is one number, and its Hessian times v."""
    outputs = []

    def gradient(*xs: Tensor) -> Any:
        output, slope = vjp(func, xs if isinstance(inputs, tuple) else xs[0], None, True, strict)
        outputs.append(output)
        return slope

    _, product = vjp(gradient, inputs, v, create_graph, strict)  # the Hessian is symmetric
    return _like(outputs[0], outputs, create_graph), product


vhp = hvp


def _several(things: Any) -> Sequence[Tensor]:
    several = things if isinstance(things, tuple) else (things,)
    for thing in several:
        if not isinstance(thing, Tensor):
            raise TypeError(f"expected a tensor or a tuple of them, not {type(thing).__name__}")
    return several


def _like(model: Any, tensors: Sequence[Tensor], create_graph: bool) -> Any:
    results = tuple(tensor if create_graph else tensor.detach() for tensor in tensors)
    return results if isinstance(model, tuple) else results[0]


def _call(func: Func, inputs: Any, create_graph: bool) -> tuple[list[Tensor], Any]:
    """Each input with a place of its own in the graph, and what func makes of them."""
    xs = [
        x.clone() if create_graph and x.requires_grad else x.detach().requires_grad_()
        for x in _several(inputs)
    ]
    return xs, func(*xs)


def _vectors(v: Any, like: Sequence[Tensor]) -> Sequence[Tensor]:
    if v is not None:
        return _several(v)
    if len(like) != 1 or like[0].numel() != 1:
        shapes = " and ".join(str(tuple(tensor.shape)) for tensor in like)
        raise RuntimeError(f"expected a single number, or else a vector v of shape {shapes}")
    return [ones_like(like[0])]


def _pull_back(
    ys: Sequence[Tensor],
    xs: Sequence[Tensor],
    vs: Sequence[Tensor],
    create_graph: bool,
    strict: bool,
) -> Sequence[Tensor]:
    pairs = [(y, v) for y, v in zip(ys, vs, strict=True) if y.requires_grad or strict]
    outputs, seeds = [y for y, _ in pairs], [v for _, v in pairs]
    return grad(outputs, xs, seeds, True, create_graph, materialize_grads=not strict)
