"""Layers that only change a shape."""

__all__: list[str] = []
