"""Training steps timed beside PyTorch, JAX and micrograd. Run `python -m benchmarks --help`."""
