"""A switch for the tools that look inside a call, which machine code would hide from them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

SWITCHED_OFF = ContextVar("compile_switched_off", default=False)


@contextmanager
def uncompiled() -> Iterator[None]:
    """In this block, a compiled function or Module is the plain one, and counts no calls."""
    token = SWITCHED_OFF.set(True)
    try:
        yield
    finally:
        SWITCHED_OFF.reset(token)
