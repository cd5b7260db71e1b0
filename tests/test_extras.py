"""What a missing extra says. tests/slow/test_install.py runs the command that it gives."""

import shlex
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import tinygrad_bp as tb
from tinygrad_bp.extras import EXTRAS, require

PYPROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))


def test_a_module_that_is_there_is_returned():
    assert require("numpy.linalg", "draw") is np.linalg


@pytest.mark.parametrize("extra", EXTRAS)
def test_the_commands_follow_pyproject(extra):
    assert EXTRAS[extra] == PYPROJECT["project"]["optional-dependencies"][extra]


@pytest.mark.parametrize("python", ["/course/.venv/bin/python", "/my course/.venv/bin/python"])
def test_the_command_installs_into_the_running_python(monkeypatch, python):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    monkeypatch.setattr(sys, "executable", python)
    with pytest.raises(ImportError, match="^This needs matplotlib") as raised:
        tb.History().plot()
    command = str(raised.value).partition("Run: ")[2]
    assert shlex.split(command) == [python, "-m", "pip", "install", *EXTRAS["draw"]]


def test_a_broken_package_keeps_its_own_error(tmp_path, monkeypatch):
    (tmp_path / "half_installed.py").write_text("import its_lost_dependency")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ModuleNotFoundError, match="its_lost_dependency"):
        require("half_installed", "draw")
