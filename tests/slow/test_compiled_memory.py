"""Machine code stays for the life of a process, so each piece must be small."""

import subprocess
import sys

import pytest

SEARCH = """
import resource
import tinygrad_bp as tb

def peak_after(widths):
    for width in widths:
        tb.compile(lambda x: (x @ x.T).tanh(), fullgraph=True)(tb.ones(3, width))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

before = peak_after(range(1, 50))
print(peak_after(range(50, 150)) - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in KiB on Linux only")
def test_a_search_over_many_shapes_keeps_little_memory():
    done = subprocess.run([sys.executable, "-c", SEARCH], capture_output=True, check=True)
    assert int(done.stdout) < 20_000
