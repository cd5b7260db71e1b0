"""Comparisons, logic, and tests for NaN and infinity."""


class Methods:
    """The functions above that are also methods of a Tensor."""

    __slots__ = ()


__all__: list[str] = []
