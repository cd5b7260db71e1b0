"""Looking up rows by index."""

__all__: list[str] = []
