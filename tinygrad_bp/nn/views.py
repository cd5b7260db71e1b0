"""Looks at a module: its members as mappings, and its printed form."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from typing import TYPE_CHECKING, Any

from tinygrad_bp.nn.tree import Kind, Tree, below, is_above

if TYPE_CHECKING:
    from tinygrad_bp.nn.module import Module


class MemberView(Mapping[str, Any]):
    """A module's own members of one kind, as in `_modules`, `_parameters` and `_buffers`."""

    def __init__(self, module: Module, kind: Kind) -> None:
        self._members = Tree(module).members(module, kind)
        adders: dict[Kind, Callable[[str, Any], None]] = {
            "module": module.add_module,
            "parameter": module.register_parameter,
            "buffer": module.register_buffer,
        }
        self._add = adders[kind]

    def __getitem__(self, name: str) -> Any:
        return self._members[name]

    def __setitem__(self, name: str, value: object) -> None:
        self._add(str(name), value)
        self._members[str(name)] = value

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __repr__(self) -> str:
        return repr(self._members)


def describe(module: Module, fold: bool = False) -> str:
    """The module's class, its `extra_repr` and its submodules, laid out as PyTorch prints them.

    With `fold`, neighbours that print alike share a line: `(0-2): 3 x ReLU()`.
    """
    children = module._modules
    with below((id(module),)):
        texts = {name: "..." if is_above(x) else repr(x) for name, x in children.items()}
    lines = []
    for _, alike in groupby(texts, texts.get if fold else None):
        first, *rest = alike
        label = f"({first}-{rest[-1]}): {1 + len(rest)} x" if rest else f"({first}):"
        lines.append(f"{label} {texts[first]}")
    extra = module.extra_repr()
    if not lines and "\n" not in extra:
        return f"{type(module).__name__}({extra})"
    body = "\n".join([extra, *lines] if extra else lines).replace("\n", "\n  ")
    return f"{type(module).__name__}(\n  {body}\n)"
