"""Memory stays flat over 100,000 steps, with the cycle collector off."""

import pytest

from benchmarks import memory


@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])
def test_a_long_run_adds_no_memory(compiled):
    # One leaked object for each step would be 1.5 MB at the least.
    assert memory.alone(memory.drift, compiled) < 1
