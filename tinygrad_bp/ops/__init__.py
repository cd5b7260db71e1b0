"""The op records, by family. They know NumPy and nothing of Tensors.

A rule may use operators, NumPy functions, other ops, indexing, and `.shape`, `.ndim`, `.dtype`,
`.T`, `.mT` and `.reshape`. Other methods, such as `size` and `max`, differ on a Tensor.
"""
