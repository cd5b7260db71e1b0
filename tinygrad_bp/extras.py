"""Optional dependencies, imported only by the features that use them."""

import importlib
import sys
from types import ModuleType

# As in pyproject.toml. The command names these packages and not our extra, so that it works from
# any folder, whether tinygrad_bp came from a clone, a wheel or a git URL.
EXTRAS = {
    "draw": ["pygraphviz>=2.0.4", "matplotlib>=3.9"],
    "compile": ["llvmlite>=0.50"],
}


def require(module_name: str, extra: str) -> ModuleType:
    """Import an optional module, or raise ImportError with the command that installs `extra`."""
    package = module_name.partition(".")[0]
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        # Something that the package itself needs is missing: its own error says more.
        if (error.name or "").partition(".")[0] != package:
            raise
        python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
        packages = " ".join(f'"{requirement}"' for requirement in EXTRAS[extra])
        raise ImportError(
            f"This needs {package}, from the {extra} extra. "
            f"Run: {python} -m pip install {packages}",
            name=package,
        ) from None
