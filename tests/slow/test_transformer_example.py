"""The character-level transformer learns to spell, and to look back along its line."""

import re
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "transformer.py"


def test_the_transformer_learns(tmp_path):
    command = [sys.executable, "-X", "utf8", "-W", "error::RuntimeWarning", EXAMPLE]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr
    losses = [float(loss) for loss in re.findall(r"held-out loss (\S+)", result.stdout)]
    assert losses[0] > 3 and losses[-1] < 0.3
    assert int(re.search(r"(\d+) of 100 new lines", result.stdout)[1]) >= 85
