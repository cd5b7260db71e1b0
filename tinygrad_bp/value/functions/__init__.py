"""PyTorch's functions, by family. Each is also the Tensor method of the same name."""
