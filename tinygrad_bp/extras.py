"""Optional dependencies, imported only by the features that use them."""

import importlib
from types import ModuleType


def require(module_name: str, extra: str) -> ModuleType:
    """Import an optional module, or raise ImportError with the command that installs `extra`."""
    package = module_name.partition(".")[0]
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        # Something that the package itself needs is missing: its own error says more.
        if (error.name or "").partition(".")[0] != package:
            raise
        raise ImportError(
            f'This needs {package}. In the tinygrad_bp folder, run: pip install ".[{extra}]"',
            name=package,
        ) from None
