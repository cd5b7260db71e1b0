"""Diagonals, triangles, determinants and inverses."""


class Methods:
    """The functions above that are also methods of a Tensor."""

    __slots__ = ()


__all__: list[str] = []
