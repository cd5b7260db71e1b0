"""The examples show what they say they show. tests/test_xor.py runs the XOR example."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name, folder, pictures):
    command = [sys.executable, "-X", "utf8", "-W", "error::RuntimeWarning", EXAMPLES / name]
    result = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr
    for picture in pictures:
        assert (folder / "output" / picture).stat().st_size > 1000
    return result.stdout


def test_diabetes_repaired_is_within_two_percent_of_scikit_learn(tmp_path):
    printed = run("diabetes.py", tmp_path, ["diabetes_curves.png", "diabetes_comparison.png"])
    assert "finite differences: pass" in printed
    means = re.search(r"^ mean(.*)", printed, re.MULTILINE)[1]
    described, repaired, mlp, linear = map(float, means.split())
    assert linear == 2915  # Which shows that these are the ten usual splits.
    assert repaired == pytest.approx(mlp, rel=0.02)
    assert described > 1.5 * repaired


def test_initial_weights(tmp_path):
    printed = run("initial_weights.py", tmp_path, ["initial_weights.png"])
    losses = [float(number) for number in re.findall(r"MSE (\S+)", printed)]
    for zero, small, medium, large in (losses[:4], losses[4:]):
        assert medium < small < min(zero, large)
        assert medium < 0.01 and min(zero, large) > 0.1
