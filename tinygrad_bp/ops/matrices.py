"""Ops on the matrices in the last two axes: triangles, diagonals, inverses and determinants."""

from typing import Any

import numpy as np

from tinygrad_bp.engine import Op
from tinygrad_bp.ops.indexing import Index, spread
from tinygrad_bp.ops.selection import gate


def _triangle(x: Any, k: int, lower: bool) -> Any:
    rows, columns = x.shape[-2:]
    keep = np.tri(rows, columns, k, bool) if lower else ~np.tri(rows, columns, k - 1, bool)
    return gate(x, keep) if x.dtype.kind == "f" else x * keep


tril: Op = Op(
    "tril",
    lambda x, k: _triangle(x, k, lower=True),
    lambda g, y, x, k: tril(g, k=k),
    reads="",
    formula="tril(g)",
)
triu: Op = Op(
    "triu",
    lambda x, k: _triangle(x, k, lower=False),
    lambda g, y, x, k: triu(g, k=k),
    reads="",
    formula="triu(g)",
)


def diagonal_index(length: int, offset: int) -> Index:
    """Where the first `length` entries of a diagonal are. Offsets above the main one are > 0."""
    steps = np.arange(length)
    return ..., steps + max(-offset, 0), steps + max(offset, 0)


diagonal = Op(
    "diagonal",
    lambda x, offset: np.diagonal(x, offset, -2, -1),  # which is read-only
    lambda g, y, x, offset: spread(g, index=diagonal_index(g.shape[-1], offset), shape=x.shape),
    reads="",
    view=True,
    formula="on_diagonal(g)",
)

inverse = Op(
    "inverse",
    np.linalg.inv,
    lambda g, y, x: -(y.mT @ g @ y.mT),
    reads="y",
    expects="square matrices that are not singular",
    formula="-(y.T @ g @ y.T)",
)


def _cofactors(x: Any) -> Any:
    determinant = np.linalg.det(x)[..., None, None]
    if np.all(determinant != 0):
        return determinant * np.linalg.inv(x).mT
    # A singular matrix has no inverse. Each singular value becomes the product of the others.
    u, s, vh = np.linalg.svd(x)
    others = np.prod(np.where(np.eye(s.shape[-1], dtype=bool), 1, s[..., None, :]), axis=-1)
    return np.linalg.det(u @ vh)[..., None, None] * (u * others[..., None, :]) @ vh


def _cofactors_rule(g: Any, y: Any, x: Any) -> Any:
    inverse_t = inverse(x).mT
    return np.sum(g * y, axis=(-2, -1), keepdims=True) * inverse_t - y @ g.mT @ inverse_t


cofactors = Op("cofactors", _cofactors, _cofactors_rule, reads="y x")
det = Op(
    "det",
    np.linalg.det,
    lambda g, y, x: g[..., None, None] * cofactors(x),
    reads="x",
    expects="square matrices",
    formula="g * cofactors(x)",
)


def _svd(x: Any) -> Any:
    u, s, vh = np.linalg.svd(x, full_matrices=False)
    return np.concatenate([u, s[..., None, :], vh.mT], axis=-2)


def _reciprocal_or_zero(x: Any) -> Any:
    return np.where(x == 0, 0, 1 / np.where(x == 0, 1, x))


def _svd_rule(g: Any, y: Any, x: Any) -> Any:
    rows = x.shape[-2]
    parts = slice(rows), slice(rows, rows + 1), slice(rows + 1, None)
    u, s, v = (y[..., part, :] for part in parts)
    of_u, of_s, of_v = (g[..., part, :] for part in parts)

    # The singular vectors turn among themselves, and also out of the space that they span.
    turn_u, turn_v = u.mT @ of_u, v.mT @ of_v
    turn = (turn_u - turn_u.mT) * s + s.mT * (turn_v - turn_v.mT)
    within = u * of_s + u @ (turn * _reciprocal_or_zero(s * s - (s * s).mT))
    out_u = (of_u - u @ turn_u) * _reciprocal_or_zero(s)
    out_v = (of_v - v @ turn_v) * _reciprocal_or_zero(s)
    return (within + out_u) @ v.mT + u @ out_v.mT


# x = U diag(s) Vᵀ, as one matrix: the rows of U, then s as a row, then the rows of V.
svd = Op("svd", _svd, _svd_rule, reads="y", expects="matrices of finite numbers")
