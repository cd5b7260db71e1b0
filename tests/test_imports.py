"""Importing the package loads little, and every name is there all the same."""

import ast
import inspect
import subprocess
import sys

import pytest

import tinygrad_bp as tb


def test_importing_loads_nothing_heavy():
    script = (
        "import sys, numpy; before = set(sys.modules); import tinygrad_bp; "
        "assert {'draw', 'nn', 'fit'} <= set(dir(tinygrad_bp)); print(*set(sys.modules) - before)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    packages = {name.partition(".")[0] for name in loaded}
    assert packages - sys.stdlib_module_names - {"numpy", "cython_runtime"} <= {
        "tinygrad_bp",
        *(name for name in packages if name.startswith("_cython")),
    }
    parts = {name.split(".")[1] for name in loaded if name.startswith("tinygrad_bp.")}
    assert parts == {"engine", "ops", "value", "accelerator", "backends", "cuda"}


@pytest.mark.parametrize("package", [tb, tb.autograd], ids=["tb", "autograd"])
def test_editors_see_the_names_that_load_on_first_use(package):
    (branch,) = [x for x in ast.parse(inspect.getsource(package)).body if isinstance(x, ast.If)]
    for_editors = {}
    exec(ast.unparse(branch.body), for_editors)
    del for_editors["__builtins__"]
    for name, thing in for_editors.items():
        assert getattr(package, name) is thing
        assert name in dir(package)

    table = ast.literal_eval(branch.orelse[0].value.args[1])
    assert {name for part, names in table.items() for name in names or [part]} == set(for_editors)


def test_a_star_brings_everything():
    names = {}
    exec("from tinygrad_bp import *", names)
    assert {"tensor", "nn", "draw", "float32"} <= names.keys()
