"""Write api.md and pytorch-names.md from the package itself: `python -m docs.reference`."""

import functools
import inspect
import operator
import textwrap
from pathlib import Path

import tinygrad_bp as tb
import tinygrad_bp.exercises

DOCS = Path(__file__).parent

# Where PyTorch's names are, below `tinygrad_bp`.
PYTORCH_MODULES = [
    *("autograd", "autograd.functional", "nn", "nn.functional", "nn.init", "nn.utils"),
    *("optim", "optim.lr_scheduler", "utils.data", "linalg", "testing"),
    *("cuda", "accelerator", "backends.mps"),
]
PYTORCH_CLASSES = ["Tensor", "nn.Module", "optim.Optimizer"]
NAMESPACES = [
    "tinygrad_bp",
    *(f"tinygrad_bp.{name}" for name in [*PYTORCH_MODULES, "exercises", "engine"]),
]

# The names that get a full entry, under the page that explains them.
OURS = {
    "[Values](tour.md)": "Value Scalar Tensor.label Tensor.clear_grad",
    "[Checking](checking.md)": "check check_step Report",
    "[Drawing](drawing.md)": "draw draw_network",
    "[The chain rule](explain.md)": "explain step_through",
    "[Training](training.md)": "fit History DivergenceError optim.CorrectionSGD",
    "[Compiling](compiling.md)": "compile",
    "[Saving](saving.md)": "CheckpointError",
    "[Exercises](exercises.md)": " ".join(f"exercises.{n}" for n in tinygrad_bp.exercises.__all__),
    "[Extending](backpropagation.md)": """
        nn.Activation nn.Step nn.functional.step engine.Op engine.JointOp
        optim.Optimizer.update optim.Optimizer.check_settings
    """,
}

NOTICE = "<!-- Written by `python -m docs.reference`. Edit that script, or the docstrings. -->"

API = f"""\
# API reference

{NOTICE}

These are our own names, after `import tinygrad_bp as tb`. The rest are
[PyTorch's](pytorch-names.md). For the exercises, also `import tinygrad_bp.exercises`.
"""

NAMES = f"""\
# PyTorch's names

{NOTICE}

These have PyTorch 2.13's parameters, defaults and results, apart from
[the differences](differences.md). `help(tb.cumsum)` describes one. Our own names are in
[the API reference](api.md).
"""


def look_up(path):
    return operator.attrgetter(path)(tb)


def is_ours(thing):
    return (getattr(thing, "__module__", None) or "tinygrad_bp").startswith("tinygrad_bp")


def public_names(owner):
    """What a module or class offers, without its submodules and what it merely imports."""

    def is_offered(name):
        thing = getattr(owner, name)
        if inspect.ismodule(thing) or name in {"TYPE_CHECKING", "lacks", "on_first_use"}:
            return False
        if hasattr(owner, "__all__"):
            return name in owner.__all__
        if inspect.ismodule(owner) and not hasattr(owner, "__path__"):
            return callable(thing) and thing.__module__ == owner.__name__
        return is_ours(thing)

    return [name for name in dir(owner) if not name.startswith("_") and is_offered(name)]


def members(cls):
    """The public methods and properties that we wrote for a class, in the order of the source."""
    kinds = property | functools.cached_property | staticmethod | classmethod
    found = [
        name
        for base in cls.__mro__
        for name, thing in vars(base).items()
        if is_ours(base) and (inspect.isfunction(thing) or isinstance(thing, kinds))
    ]
    return [name for name in dict.fromkeys(found) if not name.startswith("_")]


def parameters(thing):
    """The signature as a call would spell it: no annotations, and no `self`."""
    if not callable(thing) or (isinstance(thing, type) and issubclass(thing, Exception)):
        return ""
    bare = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(thing).parameters.values()
        if each.name != "self"
    ]
    return str(inspect.Signature(bare))


def entry(path):
    """A name's signature and docstring, as `help` would show them, and then its members'."""
    thing = look_up(path)
    parts = {f"tb.{path}": thing}
    if isinstance(thing, type):
        new = [name for name in members(thing) if not hasattr(thing.__base__, name)]
        parts |= {f".{name}": getattr(thing, name) for name in new if name in vars(thing)}
    text = "\n\n".join(
        textwrap.fill(name + parameters(part), 100, subsequent_indent=" " * 8)
        + "\n"
        + textwrap.indent(inspect.getdoc(part) or "", "    ")
        for name, part in parts.items()
    )
    if thing is tb.Value:
        shared = f"Both kinds have these methods of PyTorch's: {', '.join(sorted(members(thing)))}."
        text += "\n\n" + textwrap.indent(textwrap.fill(shared, 96), "    ")
    return f"\n### {path}\n\n```help\n{text}\n```\n"


def api_page():
    sections = (
        f"\n## {title}\n" + "".join(map(entry, paths.split())) for title, paths in OURS.items()
    )
    return API + "".join(sections)


def names_page():
    ours = " ".join(OURS.values()).split()
    page = NAMES
    for place in ["", *sorted(PYTORCH_MODULES + PYTORCH_CLASSES)]:
        names = public_names(look_up(place) if place else tb)
        listed = [f"`{name}`" for name in names if f"{place}.{name}".lstrip(".") not in ours]
        page += f"\n## {place or 'tinygrad_bp'}\n\n{textwrap.fill(' '.join(listed), 120)}\n"
    return page


PAGES = {"api.md": api_page, "pytorch-names.md": names_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page(), encoding="utf-8")
