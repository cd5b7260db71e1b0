"""The parts that load on first use, met for the first time by `compile` and by a type checker."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import tinygrad_bp as tb
from tests.torch_names import NAMES


def run(script, cwd):
    command = [sys.executable, "-W", "error", "-c", f"import tinygrad_bp as tb\n{script}"]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd)


@pytest.mark.parametrize("lib", ["tb", "libraries[0]"])
def test_a_compiled_function_may_be_the_first_to_use_a_part(lib, tmp_path):
    script = f"""
libraries = [tb]
w = tb.ones(3, requires_grad=True)
@tb.compile(fullgraph=True)
def slope(x):
    return {lib}.autograd.grad({lib}.cosine_similarity(w * x, w * x, 0) + (w * x).sum(), w)[0]
for _ in range(3):
    assert tb.allclose(slope(tb.full((3,), 2.0)), tb.full((3,), 2.0))
assert slope.native_calls
"""
    assert run(script, tmp_path).stderr == ""


def test_an_effect_is_refused_before_its_part_has_loaded(tmp_path):
    script = "tb.compile(lambda x: tb.save(x, 'x.pt'), fullgraph=True)(tb.ones(3))"
    assert "tb.save" in run(script, tmp_path).stderr.splitlines()[-1]
    assert not list(tmp_path.iterdir())


def test_a_strict_type_checker_sees_the_public_names(tmp_path):
    ours = "Value check check_step Report draw draw_network explain step_through fit History"
    names = [*ours.split(), *(name for name in NAMES if not name.startswith("Tensor."))]
    lines = ["import tinygrad_bp as tb", *(f"tb.{name}" for name in names), "tb.no_such_name"]
    (tmp_path / "user.py").write_text("\n".join(lines))
    result = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "user.py"],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env={**os.environ, "MYPYPATH": str(Path(tb.__file__).parent.parent)},
    )
    errors = [line for line in result.stdout.splitlines() if ": error:" in line]
    assert len(errors) == 1 and "no_such_name" in errors[0], errors
