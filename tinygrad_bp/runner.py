"""Running a script so that `torch`, and each of its submodules, means ours."""

import importlib
import runpy
import sys
import traceback
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

# Packages that are built on PyTorch's own compiled code.
_NEED_PYTORCH = {"torchvision", "torchaudio", "torchtext"}


class TorchAlias(MetaPathFinder, Loader):
    """Answers `import torch.x` with the very module tinygrad_bp.x, never a second copy."""

    def find_spec(self, fullname: str, path: object, target: object = None) -> ModuleSpec | None:
        """Take on `torch` and its submodules, and leave other imports alone."""
        package = fullname.partition(".")[0]
        if package in _NEED_PYTORCH:
            raise ModuleNotFoundError(
                f"{package} needs the real PyTorch, and cannot be used with tinygrad_bp. Load the "
                "data as NumPy arrays instead, with scikit-learn for example.",
                name=fullname,
            )
        return ModuleSpec(fullname, self) if package == "torch" else None

    def exec_module(self, module: ModuleType) -> None:
        """Put our module in the place of the empty one that was made."""
        name = module.__name__
        ours = name.replace("torch", "tinygrad_bp", 1)
        try:
            # The import system returns whatever stands in sys.modules after this.
            sys.modules[name] = importlib.import_module(ours)
        except ModuleNotFoundError as error:
            if error.name != ours:
                raise
            raise ModuleNotFoundError(
                f"{name} is not among the parts of PyTorch that tinygrad_bp offers; "
                "docs/pytorch-names.md lists them",
                name=name,
            ) from None


def run_script(script: Path, arguments: Sequence[str]) -> None:
    """Run `script` as `python script arguments...` would, on tinygrad_bp."""
    sys.meta_path.insert(0, TorchAlias())
    sys.argv = [str(script), *arguments]
    sys.path[0] = str(script.resolve().parent)
    try:
        runpy.run_path(str(script), run_name="__main__")
    except Exception as error:
        # The traceback starts in the script, as it would under `python`.
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != str(script):
            frames = frames.tb_next
        traceback.print_exception(error.with_traceback(frames))
        sys.exit(1)
