"""Layers, losses, optimizers, data loading and saving."""

CASES = {}
