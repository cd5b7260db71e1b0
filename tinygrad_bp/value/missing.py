"""Where a PyTorch program meets our limits: a name that we lack, or an object of the real one."""

from collections.abc import Callable
from typing import NoReturn


def lacks(owner: str) -> Callable[[str], NoReturn]:
    """A `__getattr__` for a module or a class."""

    def refuse(name: str) -> NoReturn:
        message = f"{owner} has no attribute {name!r}"
        if not name.startswith("_"):
            message += (
                ". If PyTorch has it, it is not among the names that tinygrad_bp offers; "
                "docs/pytorch-names.md lists them."
            )
        raise AttributeError(message)

    return refuse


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
