"""`compile`: a function on tensors as machine code.

guards/    the survey of all that a call can reach, and the tests that it is unchanged
tracing/   stand-ins for arrays, which turn a dry run into a graph of a few primitives
graph.py   that graph
passes/    from the graph to kernels and their memory
native/    machine code
program.py kernels and memory, ready to run
calling/   the compiled function, which ties these together
switch.py  turns it off while the checker or a drawing looks on
"""

from collections.abc import Callable
from typing import Any, TypeVar, overload

from tinygrad_bp.nn.module import Module

F = TypeVar("F", bound=Callable[..., Any])


@overload
def compile(model: F, *, fullgraph: bool = ..., **options: Any) -> F: ...
@overload
def compile(*, fullgraph: bool = ..., **options: Any) -> Callable[[F], F]: ...
def compile(
    model: Any = None,
    *,
    fullgraph: bool = False,
    disable: bool = False,
    mode: Any = None,
    dynamic: Any = None,
    backend: Any = None,
    options: Any = None,
    **unknown: Any,
) -> Any:
    """Make a function or a Module run as machine code, with the results that it has without.

        @compile
        def step(x, y):
            optimizer.zero_grad()
            loss = loss_fn(model(x), y)
            loss.backward()
            optimizer.step()
            return loss

    A call that machine code could not repeat runs eagerly, with one warning that says why;
    with `fullgraph`, it is an error instead. What is returned counts its `.traces`,
    `.native_calls` and `.eager_calls`.

    `disable` leaves the function as it is. `mode`, `dynamic`, `backend` and `options` tune
    PyTorch's compiler, and change nothing here.
    """
    if unknown:
        raise TypeError(f"compile() has no option named {', '.join(unknown)}")
    if model is None:
        return lambda function: compile(function, fullgraph=fullgraph, disable=disable)
    if not callable(model) or isinstance(model, type):
        found = f"the class {model.__name__}" if isinstance(model, type) else type(model).__name__
        raise TypeError(
            f"compile() takes a function or a Module, not {found}. Write compile(step) or "
            "compile(Model()), and call what it returns."
        )
    if disable:
        return model

    from tinygrad_bp.compiler import native  # noqa: F401  (it says if llvmlite is missing)
    from tinygrad_bp.compiler.calling.function import Compiled
    from tinygrad_bp.compiler.calling.module import compiled_module

    if getattr(type(model), "_is_compiled", False):
        model = model.__wrapped__
    compiled = Compiled(model, fullgraph)
    return compiled_module(compiled) if isinstance(model, Module) else compiled
