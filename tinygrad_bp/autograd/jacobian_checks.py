"""What gradcheck's options ask for beyond `check`. Each check returns its complaint, or ""."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tinygrad_bp.checking.inputs import Array, numbers_of
from tinygrad_bp.checking.program import Program
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import wrap
from tinygrad_bp.value.gradients import grad


def several(things: Any) -> tuple[Any, ...]:
    """The items of a tuple or list, or else the one thing."""
    return tuple(things) if isinstance(things, tuple | list) else (things,)


def signed_weights(outputs: Sequence[Any]) -> list[Array]:
    """A random weight for each entry, the same every time, and none of them near zero."""
    random = np.random.default_rng(0)
    draws = [random.uniform(-1, 1, y.shape) for y in outputs]
    return [np.asarray(draw + np.copysign(0.5, draw)) for draw in draws]


class Jacobians:
    """The derivatives of `outputs()` by the parameters of a program."""

    def __init__(self, program: Program, outputs: Callable[[], list[Tensor]]) -> None:
        self._program = program
        self._outputs = outputs
        self._leaves = program.inputs.leaves
        self._values = self._values_at(program.point)
        self._weights = signed_weights(self._values)

    def unrepeatable(self, tolerance: float) -> str:
        """Two backward passes through one graph must agree."""
        first, second = self._backward([dict(enumerate(self._weights))] * 2)
        if np.allclose(first, second, rtol=0, atol=tolerance, equal_nan=True):
            return ""
        return (
            f"backward is not deterministic: two passes differ by {np.abs(first - second).max():g}"
            f", and nondet_tol is {tolerance:g}"
        )

    def mismatch(self, eps: float, atol: float, rtol: float, projected: bool) -> str:
        """Autodiff must be within the tolerances of central differences with step `eps`."""
        claimed = [self._jacobian(output, projected) for output in range(len(self._values))]
        for position, leaf in enumerate(self._leaves):
            for entry, probe in enumerate(_probes(leaf.array, projected)):
                ahead, behind = (self._nudged(position, step * probe) for step in (eps, -eps))
                for output, blocks in enumerate(claimed):
                    slopes = np.ravel(ahead[output] - behind[output]) / (2 * eps)
                    claims = blocks[position][:, entry]
                    if projected:
                        slopes = np.array([np.vdot(_unit(ahead[output]), slopes)])
                        claims = blocks[position] @ probe.ravel()
                    if (wrong := np.flatnonzero(~np.isclose(claims, slopes, rtol, atol))).size:
                        row = wrong[0]
                        where = "projected" if projected else f"row {row}, column {entry}"
                        return (
                            f"Jacobian mismatch for output {output} by {leaf.name}, {where}: "
                            f"autodiff gives {claims[row]:.9g} but the slope is {slopes[row]:.9g} "
                            f"(eps={eps:g}, atol={atol:g}, rtol={rtol:g}). Leave those three out "
                            "for a full report that allows for kinks and rounding."
                        )
        return ""

    def _jacobian(self, output: int, projected: bool) -> list[Array]:
        """A matrix for each input, with a row for each probe of the output."""
        rows = self._backward({output: probe} for probe in _probes(self._values[output], projected))
        ends = np.cumsum([leaf.array.size for leaf in self._leaves])
        return np.split(np.reshape(rows, (len(rows), ends[-1])), ends[:-1], axis=1)

    def _values_at(self, point: Sequence[Array]) -> list[Array]:
        return self._program.call(lambda: list(map(numbers_of, self._outputs())), point)

    def _nudged(self, position: int, nudge: Array) -> list[Array]:
        point = list(self._program.point)
        point[position] = np.asarray(point[position] + nudge)
        return self._values_at(point)

    def _backward(self, seedings: Iterable[dict[int, Array]]) -> list[Array]:
        """For each seeding of some outputs, the gradients of all the inputs, end to end."""
        inputs = [leaf.original for leaf in self._leaves]

        def passes() -> Iterable[Array]:
            outputs = self._outputs()
            for seeds in seedings:
                live = [position for position in seeds if outputs[position].requires_grad]
                ends = [outputs[position] for position in live]
                starts = [wrap(seeds[p].astype(self._values[p].dtype)) for p in live]
                gradients = [np.zeros(x.shape) for x in inputs]
                if live:
                    gradients = [*grad(ends, inputs, starts, True, materialize_grads=True)]
                yield np.concatenate([numbers_of(gradient).ravel() for gradient in gradients])

        return self._program.call(lambda: list(passes()))


def _probes(array: Array, projected: bool) -> Iterator[Array]:
    """Directions of length 1 in the array's shape: a random one, or one for each entry."""
    if not projected:
        yield from (np.eye(1, array.size, k).reshape(array.shape) for k in range(array.size))
    elif array.size:
        yield _unit(array)


def _unit(array: Array) -> Array:
    (weights,) = signed_weights([array])
    return np.asarray(weights / np.linalg.norm(weights))
