"""Training steps timed beside PyTorch and micrograd. Run `python -m benchmarks --help`."""
