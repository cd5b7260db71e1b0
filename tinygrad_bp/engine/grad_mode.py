"""Whether operations are being recorded. Each thread has its own answer."""

import contextlib
import functools
import inspect
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

__all__ = ["enable_grad", "inference_mode", "is_grad_enabled", "no_grad", "set_grad_enabled"]

F = TypeVar("F", bound=Callable[..., Any])


class _Mode(threading.local):
    recording = True
    tracer: Any = None  # set while `compile` follows this thread, with stand-ins for the arrays


mode = _Mode()


def is_grad_enabled() -> bool:
    """Whether this thread records operations for backward."""
    return mode.recording


class _Switch:
    """Sets the mode inside a `with` block or a decorated function, and then puts it back."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        if args and callable(args[0]):  # a decorator without its parentheses
            return cast(Any, cls)()(args[0])
        return super().__new__(cls)

    def __init__(self, recording: bool) -> None:
        self._recording = recording
        self._earlier: list[bool] = []

    def __enter__(self) -> None:
        self._earlier.append(mode.recording)
        mode.recording = self._recording

    def __exit__(self, *exception: object) -> None:
        mode.recording = self._earlier.pop()

    def __call__(self, function: F) -> F:
        @functools.wraps(function)
        def switched(*args: Any, **kwargs: Any) -> Any:
            with _Switch(self._recording):
                return function(*args, **kwargs)

        @functools.wraps(function)
        def switched_generator(*args: Any, **kwargs: Any) -> Any:
            # Its body runs a stretch at a time, and the caller's own mode holds in between.
            generator = function(*args, **kwargs)
            resume, sent = _Switch(self._recording)(generator.send), None
            with contextlib.closing(generator):
                while True:
                    try:
                        item = resume(sent)
                    except StopIteration as end:
                        return end.value
                    sent = yield item

        return cast(F, switched_generator if inspect.isgeneratorfunction(function) else switched)


class no_grad(_Switch):
    """Record nothing, in `with no_grad():` or in a function under `@no_grad()`."""

    def __init__(self) -> None:
        super().__init__(False)


class enable_grad(_Switch):
    """Record again, inside `no_grad`."""

    def __init__(self) -> None:
        super().__init__(True)


class inference_mode(_Switch):
    """Another name for `no_grad`; `inference_mode(False)` records."""

    def __init__(self, mode: bool = True) -> None:
        super().__init__(not mode)


class set_grad_enabled(_Switch):
    """Switch recording on or off: for good as a plain call, or for a `with` block or function."""

    def __init__(self, mode: bool) -> None:
        super().__init__(mode)
        super().__enter__()

    def __enter__(self) -> None:
        """The call has switched already."""

    def __call__(self, function: F) -> F:
        self.__exit__()  # as a decorator, it switches when the function runs
        return super().__call__(function)
