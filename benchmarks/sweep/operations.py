"""Functions and methods of tensors, and random draws."""

CASES = {}
