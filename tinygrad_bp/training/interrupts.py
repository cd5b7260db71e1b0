"""Ctrl-C, held back while stopping would leave a job half done."""

import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, Self


class CtrlC:
    """Inside `with CtrlC() as ctrl_c`, Ctrl-C acts only between `allow()` and `hold()`.

    At other times it waits for the next `allow()`. The handler is installed once and the two
    calls only flip a flag, so they are cheap enough for every step.
    """

    def __init__(self) -> None:
        self._allowed = False
        self._waiting = False
        self._usual_handler: Callable[[int, FrameType | None], Any] | None = None

    def __enter__(self) -> Self:
        handler = signal.getsignal(signal.SIGINT)
        # Python delivers signals to the main thread only.
        if callable(handler) and threading.current_thread() is threading.main_thread():
            self._usual_handler = handler
            signal.signal(signal.SIGINT, self._on_signal)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._usual_handler is not None:
            signal.signal(signal.SIGINT, self._usual_handler)
            # Nothing is left to interrupt, but a program's own handler must hear.
            if self._waiting and self._usual_handler is not signal.default_int_handler:
                self._usual_handler(signal.SIGINT, None)

    def allow(self) -> None:
        """Let Ctrl-C act from now on, starting with one that is waiting."""
        self._allowed = True
        if self._waiting:
            self._on_signal(signal.SIGINT, None)

    def hold(self) -> None:
        """Make Ctrl-C wait from now on."""
        self._allowed = False

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        self._waiting = not self._allowed
        if self._allowed and self._usual_handler is not None:
            self.hold()  # A second press must not break into the tidying up after the first.
            self._usual_handler(number, frame)
            self._allowed = True
