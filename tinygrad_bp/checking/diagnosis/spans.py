"""Activations and softmax, recognised by their values, so that the spelling does not matter."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tinygrad_bp.checking.diagnosis.graph import Graph, Step, op_name
from tinygrad_bp.checking.inputs import Array
from tinygrad_bp.drawing.families import PRODUCTS
from tinygrad_bp.engine import Node, backpropagate

_LONGEST = 24  # nodes in one spelling
_CHOOSING = {"relu", "maximum", "where", "clamp", "clamp_min", "gate", "leaky_relu", "elu"}


class Curve(NamedTuple):
    """An activation, with the formulas for its slope that people write by hand."""

    function: Callable[[Any], Any]
    of_input: Any = None  # the slope as a function of z
    of_output: Any = None  # and as one of a
    formula: str = ""


def _sigmoid(z: Any) -> Any:
    return 1 / (1 + np.exp(-z))


CURVES = {
    "sigmoid": Curve(
        _sigmoid, lambda z: _sigmoid(z) * _sigmoid(-z), lambda a: a * (1 - a), "{a} * (1 - {a})"
    ),
    "tanh": Curve(np.tanh, lambda z: 1 - np.tanh(z) ** 2, lambda a: 1 - a * a, "1 - {a}**2"),
    "ReLU": Curve(lambda z: np.maximum(z, 0), formula="({z} > 0)"),
    "softplus": Curve(
        lambda z: np.logaddexp(0, z), _sigmoid, lambda a: 1 - np.exp(-a), "sigmoid({z})"
    ),
    "ELU": Curve(
        lambda z: np.where(z > 0, z, np.expm1(z)),
        lambda z: np.where(z > 0, 1, np.exp(z)),
        lambda a: np.where(a > 0, 1, a + 1),
        "where({z} > 0, 1, {a} + 1)",
    ),
    "softsign": Curve(lambda z: z / (1 + np.abs(z)), lambda z: 1 / (1 + np.abs(z)) ** 2),
    "SiLU": Curve(lambda z: z * _sigmoid(z)),
    "GELU": Curve(lambda z: z * _sigmoid(np.sqrt(8 / np.pi) * (z + 0.044715 * z**3))),
}
_OPS = {"leaky_relu": "leaky ReLU", "gelu": "GELU", "hardtanh": "hardtanh"}


@dataclass(eq=False)
class Span(Step):
    """The nodes `inside` that compute a = f(z), where z is `sign` times the source."""

    inside: frozenset[Node]
    z: Array
    a: Array
    sign: int = 1
    axis: int | None = None  # of a softmax

    def back(self, gradient: Array) -> Array:
        """The right gradient of z, given that of a."""

        def step(node: Node, share: Any) -> list[tuple[Node, Any]]:
            return node.send_back(share) if node in self.inside else []

        gradients = dict(backpropagate({self.result: gradient}, step))
        return np.asarray(self.sign * gradients[self.source])

    @functools.cached_property
    def slope(self) -> Array:
        """The right slope of an activation at each entry."""
        return self.back(np.ones(self.a.shape))

    @property
    def curve(self) -> Curve:
        """The formulas that belong to this activation."""
        return CURVES.get(self.kind, Curve(np.positive))


def find_spans(graph: Graph) -> list[Span]:
    """Each activation and softmax, but for those that are part of another's spelling."""
    value = graph.recording.value
    tolerance = max(1e-10, 100 * graph.recording.epsilon())

    @functools.cache
    def images(source: Node, sign: int) -> list[tuple[str, int | None, Array]]:
        return list(_images(sign * value(source), sign))

    def recognised(result: Node) -> Span | None:
        a = value(result)
        sources = list(sole_sources(graph, result))
        # exp(-x @ W - b) never computes z itself. But 1 - a is not a second sigmoid.
        for sign in (1,) if op_name(result) in ("sub", "add") else (1, -1):
            for source, inside in reversed(sources):
                z = sign * value(source)
                known = images(source, sign)
                if sign == 1:
                    known = [*known, *_particular(z, a, inside)]
                for kind, axis, image in known:
                    if _same(a, image, tolerance) and _is_evident(graph, kind, source, inside):
                        return Span(result, source, inside, z, a, sign, axis, kind=kind)
        return None

    spans: list[Span] = []
    taken: set[Node] = set()
    for node in reversed(graph.nodes):
        if node not in taken and node not in graph.weight and (span := recognised(node)):
            spans.append(span)
            taken |= span.inside
    return spans


def sole_sources(graph: Graph, result: Node) -> Iterator[tuple[Node, frozenset[Node]]]:
    """Each node of the same shape that `result` is a function of, with the nodes between."""
    inside: set[Node] = set()
    frontier = {result}
    while len(inside) < _LONGEST:
        node = max(frontier, key=lambda node: node.order)
        if node in graph.weight or op_name(node) in PRODUCTS:
            return
        inside.add(node)
        frontier = (frontier - {node}) | set(graph.parents[node])
        source, *others = frontier
        closed = all(inside.issuperset(graph.users[n]) for n in inside if n != result)
        if closed and not others and source.shape == result.shape:
            yield source, frozenset(inside)


def _images(z: Array, sign: int) -> Iterator[tuple[str, int | None, Array]]:
    """What each known function makes of z."""
    for kind in CURVES if sign == 1 else ["sigmoid"]:
        yield kind, None, CURVES[kind].function(z)
    for axis, length in enumerate(z.shape):
        if length > 1 and sign == 1 and z.size:
            powers = np.exp(z - z.max(axis, keepdims=True))
            yield "softmax", axis, powers / powers.sum(axis, keepdims=True)


def _particular(z: Array, a: Array, inside: frozenset[Node]) -> Iterator[tuple[str, None, Array]]:
    """The activations that have a setting to find, or that only their own op computes."""
    if len(inside) == 1 and (name := op_name(*inside)) in _OPS:
        yield _OPS[name], None, a
    elif z.size and (lowest := z.min()) < 0 and 0 < (leak := a.flat[z.argmin()] / lowest) < 1:
        yield "leaky ReLU", None, np.maximum(z, leak * z)


def _same(a: Array, image: Array, tolerance: float) -> bool:
    if not a.size or abs(a.item(0) - image.item(0)) > 1e-4 * (1 + abs(a.item(0))):
        return False  # most pairs end here, cheaply
    return bool(np.abs(a - image).max() <= tolerance * np.abs(image).max())


def _is_evident(graph: Graph, kind: str, source: Node, inside: frozenset[Node]) -> bool:
    """Whether the values prove it: on one side of zero, a ReLU looks like any product."""
    z = graph.recording.value(source)
    if z.min() < 0 < z.max():
        return True
    names = set(map(op_name, inside))
    if kind in ("ReLU", "leaky ReLU", "ELU"):
        masked = names == {"mul"} and kind == "ReLU" and source not in graph.weight
        return not names.isdisjoint(_CHOOSING) or (masked and graph.layer[source] > 0 > z.max())
    return not names <= {"add", "sub", "mul", "neg", "copy", "cast", "reshape", *_CHOOSING}
