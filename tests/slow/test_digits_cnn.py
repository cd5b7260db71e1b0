"""The digits example learns."""

import re
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "digits_cnn.py"


def test_it_reads_98_percent_of_the_held_out_digits(tmp_path):
    command = [sys.executable, "-W", "error::RuntimeWarning", EXAMPLE]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    right, count = map(int, re.search(r"accuracy .* \((\d+) of (\d+)\)", result.stdout).groups())
    assert count == 360
    assert right / count >= 0.98
