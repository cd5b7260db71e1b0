"""Lengths and angles of vectors."""

__all__: list[str] = []
