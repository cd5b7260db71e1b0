"""What is not there: a name that we lack or have yet to load, or an object of the real PyTorch."""

import importlib
from collections.abc import Callable
from typing import Any, NoReturn


def lacks(owner: str) -> Callable[[str], NoReturn]:
    """A `__getattr__` for a module or a class."""

    def refuse(name: str) -> NoReturn:
        message = f"{owner} has no attribute {name!r}"
        if not name.startswith("_"):
            message += (
                ". If PyTorch has it, it is not among the names that tinygrad_bp offers; "
                "docs/pytorch-names.md lists them"
            )
        raise AttributeError(message)

    return refuse


def on_first_use(
    namespace: dict[str, Any], parts: dict[str, list[str]]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`, for submodules and the names that each gives it."""
    package = namespace["__name__"]
    homes = {name: part for part, names in parts.items() for name in names}
    submodules = {part.partition(".")[0] for part in parts}

    def list_names() -> list[str]:
        return sorted({*namespace, *homes, *submodules})

    def load(name: str) -> Any:
        if name in submodules:
            return importlib.import_module(f"{package}.{name}")
        if name in homes:
            namespace[name] = getattr(importlib.import_module(f"{package}.{homes[name]}"), name)
            return namespace[name]
        if name == "__all__":  # `import *` asks
            return [name for name in list_names() if not name.startswith("_")]
        lacks(package)(name)

    return load, list_names


def refuse_pytorch(thing: object) -> None:
    """Stop a half-changed import at the first PyTorch object that reaches us."""
    for kind in type(thing).__mro__:
        if kind.__module__.partition(".")[0] == "torch":
            raise mixed_with_pytorch(f"PyTorch's {type(thing).__name__}")


def mixed_with_pytorch(what: str) -> TypeError:
    """The error for a program that imports both libraries."""
    return TypeError(
        f"{what} cannot be mixed with tinygrad_bp's tensors and modules. Change every `torch` "
        "import, or run the script unchanged with `tinygrad-bp run`. To carry data across, write "
        "from_numpy(t.detach().numpy())."
    )
