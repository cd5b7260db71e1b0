"""A compiled Module is a second object on the same attributes, whose call alone differs."""

from __future__ import annotations

import functools
from typing import Any, ClassVar

from tinygrad_bp.compiler.calling.function import Compiled
from tinygrad_bp.nn.module import Module


class CompiledModule:
    """Goes before a Module's own class. Members, mode and hooks are those of the original."""

    __slots__ = ()

    _is_compiled = True
    _plain_class: ClassVar[Any]
    _compiled: Compiled

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return cls._plain_class(*args, **kwargs)  # for type(self)(...), as in slicing a Sequential

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._compiled(*args, **kwargs)

    @property
    def __wrapped__(self) -> Any:
        return self._compiled.__wrapped__

    _orig_mod = __wrapped__  # PyTorch's name

    def __getattr__(self, name: str) -> Any:
        if name in ("traces", "native_calls", "eager_calls") and name not in vars(self):
            return getattr(self._compiled, name)
        return getattr(self.__wrapped__, name)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return compiled_module, (self._compiled,)


def compiled_module(compiled: Compiled) -> Any:
    """The Module that `compiled` wraps, with `compiled` as its call."""
    module: Any = compiled.__wrapped__
    twin = object.__new__(_compiled_class(module.__class__))
    object.__setattr__(twin, "__dict__", vars(module))
    object.__setattr__(twin, "_compiled", compiled)
    return twin


@functools.lru_cache(maxsize=64)
def _compiled_class(plain: type[Module]) -> Any:
    members = {"__slots__": ("_compiled",), "_plain_class": plain, "__doc__": plain.__doc__}
    return type(plain.__name__, (CompiledModule, plain), members)
