"""Writes docs/pytorch-names.md from the package itself: python -m tests.names_page"""

import inspect
import textwrap
from pathlib import Path

import tinygrad_bp as tb
from tests.torch_names import look_up

PAGE = Path(__file__).parent.parent / "docs" / "pytorch-names.md"

INTRODUCTION = """\
# PyTorch's names

Change `torch` to `tinygrad_bp` in a program's imports, or leave it as it is and run:

```sh
tinygrad-bp run script.py [arguments]
```

There `torch` and its submodules mean ours. Packages built on PyTorch, such as torchvision, cannot
be used.

These are all the public names, the few of our own among them. They have PyTorch 2.13's parameters,
defaults and results, apart from [the differences](differences.md).
"""

PLACES = """
Tensor autograd autograd.functional nn nn.Module nn.functional nn.init nn.utils optim
optim.Optimizer optim.lr_scheduler utils.data linalg testing cuda accelerator backends.mps
"""


def public_names(owner):
    def is_ours(name):
        member = getattr(owner, name)
        home = getattr(member, "__module__", None) or "tinygrad_bp"
        if inspect.ismodule(owner) and not hasattr(owner, "__path__"):
            return callable(member) and home.startswith(owner.__name__)
        return not inspect.ismodule(member) and home.startswith("tinygrad_bp")

    if hasattr(owner, "__all__"):
        return sorted(name for name in owner.__all__ if not inspect.ismodule(getattr(owner, name)))
    hidden = {"TYPE_CHECKING", "lacks"}
    return [name for name in dir(owner) if name[0] != "_" and name not in hidden and is_ours(name)]


def page():
    owners = {"tinygrad_bp": tb} | {place: look_up(tb, place) for place in PLACES.split()}
    sections = [
        f"\n## {title}\n\n{textwrap.fill(' '.join(f'`{n}`' for n in public_names(owner)), 120)}\n"
        for title, owner in owners.items()
    ]
    return INTRODUCTION + "".join(sections)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
