"""einsum, as a chain of matrix products: each dimension has a letter, and like letters meet."""

from __future__ import annotations

import collections
import math
import re
from typing import TYPE_CHECKING, Any

import tinygrad_bp.value as kinds
from tinygrad_bp.value.grad_fn import named

if TYPE_CHECKING:
    from tinygrad_bp.value import Tensor


_TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")

# The dimensions that "..." stands for get labels of their own, counted from the right.
Labels = list[str]


def einsum(equation: str, *operands: Any) -> Tensor:
    """Multiply tensors and sum over the letters that the output lacks, as in "ij,jk->ik"."""
    if not isinstance(equation, str):
        raise TypeError("einsum takes an equation first, as in einsum('ij,jk->ik', a, b)")
    listed = len(operands) == 1 and isinstance(operands[0], list | tuple)
    tensors = [kinds.Tensor._of(operand) for operand in (operands[0] if listed else operands)]
    try:
        terms, output = _parse(equation, tensors)
        lengths = _lengths(terms, tensors)
    except ValueError as error:
        shapes = " and ".join(str(tuple(tensor.shape)) for tensor in tensors)
        raise RuntimeError(f"einsum got {equation!r} for {shapes}, but {error}") from None

    factors = [_without_repeats(*pair, lengths) for pair in zip(tensors, terms, strict=True)]
    result, labels = factors.pop(0)
    while factors:
        other, other_labels = factors.pop(0)
        wanted = set(output).union(*(later for _, later in factors))
        result, labels = _contract(result, labels, other, other_labels, wanted, lengths)
    result, labels = _sum_out(result, labels, set(output))
    result = _arranged(result, labels, output)
    return named(result, "ViewBackward0") if len(tensors) > 1 else result


def _parse(equation: str, tensors: list[Tensor]) -> tuple[list[Labels], Labels]:
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    written = inputs.split(",")
    if not all(map(_TERM.fullmatch, [*written, output])):
        raise ValueError("each term must be letters, with at most one '...'")
    if len(written) != len(tensors):
        raise ValueError(f"the equation is for {len(written)} tensors")

    terms, widest = [], 0
    for term, tensor in zip(written, tensors, strict=True):
        unnamed = tensor.ndim - len(term.replace("...", ""))
        if unnamed < 0 or (unnamed and "..." not in term):
            raise ValueError(f"{term!r} does not fit {tensor.ndim} dimensions")
        terms.append(_labels(term, unnamed))
        widest = max(widest, unnamed)

    uses = collections.Counter(filter(str.isalpha, inputs))
    if not arrow:
        output = "..." + "".join(sorted(letter for letter, n in uses.items() if n == 1))
    letters = output.replace("...", "")
    if len(set(letters) & set(uses)) < len(letters):
        raise ValueError("each letter of the output must come once, and be in an input")
    return terms, _labels(output, widest)


def _labels(term: str, unnamed: int) -> Labels:
    before, dots, after = term.partition("...")
    return [*before, *(f"...{n}" for n in range(unnamed if dots else 0, 0, -1)), *after]


def _lengths(terms: list[Labels], tensors: list[Tensor]) -> dict[str, int]:
    lengths: dict[str, int] = {}
    for labels, tensor in zip(terms, tensors, strict=True):
        own: dict[str, int] = {}
        for label, length in zip(labels, tensor.shape, strict=True):
            known = lengths.get(label, 1)
            if own.setdefault(label, length) != length or 1 != known != length != 1:
                raise ValueError(f"{label} has both length {known} and length {length}")
            lengths[label] = known if length == 1 else length
    return lengths


def _without_repeats(x: Tensor, labels: Labels, lengths: dict[str, int]) -> tuple[Tensor, Labels]:
    """x at its full lengths, and only the diagonal where a letter comes twice."""
    for label in dict.fromkeys(labels):
        while labels.count(label) > 1:
            first = labels.index(label)
            second = labels.index(label, first + 1)
            x = x.diagonal(0, first, second)
            labels = [*(each for i, each in enumerate(labels) if i not in (first, second)), label]
    shape = tuple([lengths[label] for label in labels])
    return x if x.shape == shape else x.expand(shape), labels


def _sum_out(x: Tensor, labels: Labels, wanted: set[str]) -> tuple[Tensor, Labels]:
    axes = [axis for axis, label in enumerate(labels) if label not in wanted]
    return x.sum(axes) if axes else x, [label for label in labels if label in wanted]


def _arranged(x: Tensor, labels: Labels, order: Labels) -> Tensor:
    return x.permute([labels.index(label) for label in order])


def _contract(
    a: Tensor, of_a: Labels, b: Tensor, of_b: Labels, wanted: set[str], lengths: dict[str, int]
) -> tuple[Tensor, Labels]:
    """The product of two factors, summed over the letters that nothing later wants."""
    a, of_a = _sum_out(a, of_a, wanted.union(of_b))
    b, of_b = _sum_out(b, of_b, wanted.union(of_a))
    batch = [label for label in of_a if label in of_b and label in wanted]
    inner = [label for label in of_a if label not in wanted]
    rows = [label for label in of_a if label not in of_b]
    columns = [label for label in of_b if label not in of_a]

    def as_matrices(x: Tensor, labels: Labels, down: Labels, across: Labels) -> Tensor:
        groups = [*([label] for label in batch), down, across]
        shape = [math.prod([lengths[label] for label in group]) for group in groups]
        if labels != batch + down + across:
            x = _arranged(x, labels, batch + down + across)
        return x if list(x.shape) == shape else x.reshape(shape)

    left, right = as_matrices(a, of_a, rows, inner), as_matrices(b, of_b, inner, columns)
    product = left @ right if inner else left * right
    labels = batch + rows + columns
    return product.reshape([lengths[label] for label in labels]), labels
