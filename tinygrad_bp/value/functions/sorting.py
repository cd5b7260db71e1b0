"""Putting entries in order, and counting them."""


class Methods:
    """The functions above that are also methods of a Tensor."""

    __slots__ = ()


__all__: list[str] = []
