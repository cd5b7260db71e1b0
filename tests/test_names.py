"""Every PyTorch name that we promise exists."""

import tinygrad_bp as tb
from tests.torch_names import NAMES, has


def test_the_list_is_read_in_full():
    assert {"add", "Tensor.add", "Tensor.add_", "zeros", "nn.functional.relu"} <= set(NAMES)
    assert "Tensor.zeros" not in NAMES


def test_every_listed_name_exists():
    assert [name for name in NAMES if not has(tb, name)] == []
