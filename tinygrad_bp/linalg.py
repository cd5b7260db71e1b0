"""Linear algebra, under the names of PyTorch's `linalg`."""
