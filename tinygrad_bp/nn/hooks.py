"""Functions that run before or after a module's `forward`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tinygrad_bp.value.hooks import RemovableHandle

if TYPE_CHECKING:
    from tinygrad_bp.nn.module import Module


@dataclass(frozen=True, eq=False)
class Hook:
    """A user's function, and when and how to call it."""

    function: Callable[..., Any]
    before: bool
    with_kwargs: bool
    always_call: bool = False

    def attach(self, module: Module, prepend: bool) -> RemovableHandle:
        """Add this hook to the module's, first or last."""
        if not callable(self.function):
            raise TypeError(f"A hook must be a function, but got {type(self.function).__name__}.")
        module._hooks = (self, *module._hooks) if prepend else (*module._hooks, self)

        def remove() -> None:
            module._hooks = tuple(hook for hook in module._hooks if hook is not self)

        return RemovableHandle(remove)

    def __call__(self, module: Module, args: Any, kwargs: Any, *output: Any) -> Any:
        """Call the function with the arguments that it asked for."""
        if self.with_kwargs:
            return self.function(module, args, kwargs, *output)
        return self.function(module, args, *output)


def call_with_hooks(module: Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run `forward` between the hooks. A hook's result, unless None, replaces what it was shown."""
    output = None
    called = []
    try:
        for hook in module._hooks:
            if hook.before:
                args, kwargs = _arguments_after(hook, module, args, kwargs)
        output = module.forward(*args, **kwargs)
        for hook in module._hooks:
            if not hook.before:
                called.append(hook)
                result = hook(module, args, kwargs, output)
                output = output if result is None else result
    except Exception as error:
        for hook in module._hooks:
            if hook.always_call and hook not in called:
                try:
                    hook(module, args, kwargs, output)
                except Exception as second:  # the first error is the cause, so it is the one raised
                    error.add_note(f"A hook with always_call=True then failed too: {second!r}")
        raise
    return output


def _arguments_after(
    hook: Hook, module: Module, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    result = hook(module, args, kwargs)
    if result is None:
        return args, kwargs
    if not hook.with_kwargs:
        return (result if isinstance(result, tuple) else (result,)), kwargs
    if not (isinstance(result, tuple) and len(result) == 2):
        raise RuntimeError(
            f"{type(module).__name__}: a pre-hook with with_kwargs=True must return None or "
            f"(args, kwargs), but returned {type(result).__name__}."
        )
    return result
