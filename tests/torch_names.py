"""The PyTorch names that we promise, as dotted paths such as "nn.Linear" and "Tensor.add_"."""

import functools
from pathlib import Path

PREFIXES = {"both": ["", "Tensor."], "top": [""]}


def read_names():
    for line in (Path(__file__).parent / "data" / "torch-names.txt").read_text().splitlines():
        if not line or line.startswith("#"):
            continue
        where, names = line.split(":")
        for name in names.split():
            for prefix in PREFIXES.get(where, [f"{where}."]):
                yield prefix + name.removesuffix("+")
            if name.endswith("+"):
                yield f"Tensor.{name.removesuffix('+')}_"


NAMES = list(read_names())


def look_up(library, path):
    return functools.reduce(getattr, path.split("."), library)


def has(library, path):
    try:
        look_up(library, path)
    except AttributeError:
        return False
    return True
