"""The steps of a backward pass at which people go wrong, each kind found in the graph."""

from __future__ import annotations

import functools
import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tinygrad_bp.checking.diagnosis.graph import Gradients, Graph, Step, op_name
from tinygrad_bp.checking.diagnosis.spans import Span, find_spans
from tinygrad_bp.checking.inputs import Array
from tinygrad_bp.checking.recording import Recording
from tinygrad_bp.drawing.families import PRODUCTS, REARRANGING
from tinygrad_bp.engine import Node, unbroadcast

_SUMS = ("add", "sub")
_STATISTICS = ("sum", "mean", "var", "std")


@dataclass(eq=False)
class Link(Step):
    """A product of the source with a weight."""

    weight: Node
    matrix: Array  # the weight's numbers

    def back(self, gradient: Array, matrix: Array | None = None) -> Array:
        """What the source gets of the result's gradient, perhaps through another matrix."""
        node, matrix = self.result, self.matrix if matrix is None else matrix
        if op_name(node) == "mul" and not node.shape:
            return np.asarray(gradient * matrix)
        parents, values = node.parents, list(node.values)
        values[1 + parents.index(self.weight)] = matrix
        needed = [parent == self.source for parent in parents]
        assert node.op is not None
        share = node.op.gradients(gradient, values, needed, node.options)[needed.index(True)]
        return np.asarray(unbroadcast(np.asarray(share), self.source.shape))

    def with_unit(self, gradient: Array, unit: int, alone: bool) -> Array:
        """The deltas of the next layer with only this unit's, or with it in the place of all."""
        in_columns = op_name(self.result) == "matmul" and self.result.parents[0] == self.weight
        axis = -2 if in_columns and len(self.source.shape) > 1 else -1
        deltas = np.moveaxis(gradient, axis, 0)
        changed = np.zeros_like(deltas)
        changed[unit if alone else ...] = deltas[unit]
        return np.moveaxis(changed, 0, axis)


@dataclass(eq=False)
class Fork(Step):
    """A value with several uses. Each of the `paths` holds the nodes that make one use of it."""

    paths: list[list[Node]]


class Network(Graph):
    """A graph, with its steps by kind. `first` is the node of the first wrong gradient."""

    def __init__(self, recording: Recording, given: Sequence[tuple[str, Node]], first: Node):
        super().__init__(recording, given)
        self.first = first
        self.after_first = self.downstream([first])

    @functools.cached_property
    def spans(self) -> list[Span]:
        """Activations and softmax."""
        return find_spans(self)

    @functools.cached_property
    def span_of(self) -> dict[Node, Span]:
        """The span that a node is inside."""
        return {node: span for span in self.spans for node in span.inside}

    @functools.cached_property
    def links(self) -> list[Link]:
        """Products with a weight, but for those with mere data, which takes no gradient."""
        return [
            Link(node, source, weight, self.recording.value(weight))
            for node in self.nodes
            if op_name(node) in (*PRODUCTS, "mul")
            for source, weight in itertools.permutations(node.parents[:2], 2)
            if source in self.layer and weight in self.weight and source != weight
        ]

    @functools.cached_property
    def forks(self) -> list[Fork]:
        """Values that are used more than once. The uses within one activation count as one."""
        forks = []
        for node in self.nodes:
            paths: dict[Any, list[Node]] = {}
            for user in self.users[node]:
                paths.setdefault(self.span_of.get(user, user), []).append(user)
            within = node in self.span_of and self.span_of[node].result != node
            if len(paths) > 1 and not within and not self._is_taken_apart(node):
                kind = "input" if node in self.weight else ""
                forks.append(Fork(self.users[node][-1], node, list(paths.values()), kind=kind))
        return forks

    def _is_taken_apart(self, node: Node) -> bool:
        """Whether each use reads another part, as of W[i][j] in a loop."""
        users = self.users[node]
        if any(op_name(user) != "index" for user in users):
            return False
        return len({repr(user.options["index"]) for user in users}) == len(users)

    @functools.cached_property
    def spine(self) -> list[Node]:
        """The loss, and all that it is a plain weighted sum of."""
        found = {self.loss}
        for node in reversed(self.nodes):
            name, parents = op_name(node), self.parents[node]
            scales = name in ("mul", "div") and sum(p is not None for p in node.parents) == 1
            linear = scales and (name == "mul" or node.parents[1] is None)
            if node in found and (linear or name in (*_SUMS, *REARRANGING, "neg", "sum", "mean")):
                found.update(parent for parent in parents if parent not in self.weight)
        return [node for node in self.nodes if node in found]

    @functools.cached_property
    def terms(self) -> list[Step]:
        """The terms of each sum in the loss."""
        sums = {n for n in self.spine if op_name(n) in _SUMS and len(self.parents[n]) == 2}
        return [
            Step(term, term, kind="" if self._sees_data(term) else "penalty")
            for term in self.spine
            if term not in sums and not sums.isdisjoint(self.users[term])
        ]

    def distinct_terms(self) -> list[Step]:
        """The terms, unless one loop makes them all: to lose a sample is another mistake."""
        return self.terms if len({self.instruction(s.source) for s in self.terms}) > 1 else []

    def _sees_data(self, term: Node) -> bool:
        return self.layer[term] > 0 or self.layer[self.loss] == 0

    @functools.cached_property
    def counts(self) -> set[int]:
        """The numbers that could be the N of a mean: of samples, of outputs, or of both."""
        shapes = {node.shape for node in self.spine}
        shapes |= {p.shape for n in self.spine for p in self.parents[n] if p not in self.weight}
        turns = Counter(self.instruction(node) for node in self.spine).values()
        sizes = {*itertools.chain(*shapes), *map(math.prod, shapes)}
        return {*sizes, *turns, *(size * turn for size in sizes for turn in turns)} - {0, 1}

    def divides_by(self, count: int) -> bool:
        """Whether the loss is divided by this count, or by a multiple of it."""
        for node in filter(self._sees_data, self.spine):
            weight = float(np.abs(self.recording.gradient(node)).max(initial=0))
            divisors = [1 / weight / count] if weight else []
            if op_name(node) in ("mse_loss", "cross_entropy"):
                divisors.append(1 / node.options["scale"] / count)
            if any(math.isclose(d, round(d), rel_tol=1e-6) for d in divisors if d < 1e5):
                return True
        return False

    def whole(self) -> Iterator[Step]:
        """The start of the backward pass."""
        yield Step(self.loss, self.loss)

    def activations(self) -> list[Span]:
        """The elementwise spans."""
        return [span for span in self.spans if span.axis is None]

    def softmaxes(self) -> list[Span]:
        """The spans that are a softmax."""
        return [span for span in self.spans if span.axis is not None]

    def matrices(self) -> list[Link]:
        """The links whose weight is a matrix, with a row or a column for each next unit."""
        products = [link for link in self.links if op_name(link.result) in ("matmul", "linear")]
        return [link for link in products if link.matrix.ndim == 2]

    def weighings(self) -> list[Step]:
        """The step from a product to its weight, for weights that have other uses too."""
        return [
            Step(user, node)
            for node, whole in self.weight.items()
            for user in self.users[node]
            if op_name(user) in PRODUCTS and len(self.users[whole]) > 1
        ]

    def fans(self) -> list[Fork]:
        """Units that feed each unit of the next layer by a product of its own."""
        linked = {(link.source, link.result) for link in self.links}
        return [
            fork
            for fork in self.forks
            if not fork.kind and all((fork.source, path[0]) in linked for path in fork.paths)
        ]

    def single_paths(self) -> list[Fork]:
        """Each path, by its number, of the forks that have too many to lose all but one."""
        return [
            Fork(path[-1], fork.source, fork.paths, kind=fork.kind, variant=number)
            for fork in self.forks
            if 2 < len(fork.paths) <= 5
            for number, path in enumerate(fork.paths)
        ]

    def arrival(self, node: Node, kind: str = "", variant: Any = None) -> Step:
        """The step by which a node gets its gradient."""
        user = (self.users[node] or [node])[0]
        while user in self.weight and self.users[user]:
            user = self.users[user][0]
        result = self.span_of[user].result if user in self.span_of else user
        return Step(result, node, kind=kind, variant=variant)

    def claimed(self, variant: Any = None) -> list[Step]:
        """The arrival of each gradient that the user gave."""
        biases = {self.weight[step.source] for step in self.biases()}
        return [
            self.arrival(node, "bias" if node in biases else "weight" * (not node.op), variant)
            for node in self.given
            if node in self.layer
        ]

    def deltas(self, variant: Any = None) -> list[Step]:
        """The arrival of each intermediate gradient that the user gave."""
        return [step for step in self.claimed(variant) if not step.kind]

    def entrywise(self) -> list[Step]:
        """The arrivals that are a single op of their source's shape, and no matrix product."""
        return [
            step
            for step in self.claimed()
            if self.users[step.source] == [step.result]
            and step.result.shape == step.source.shape
            and step.result not in self.span_of
            and op_name(step.result) not in PRODUCTS
            and (self.recording.gradient(step.result) != 1).any()  # or there is nothing to lose
        ]

    def biases(self, variant: Any = None) -> list[Step]:
        """Inputs that are added to something."""
        return [
            Step(user, node, variant=variant)
            for node in self.weight
            for user in self.users[node]
            if op_name(user) == "add" or (op_name(user) == "linear" and user.parents[2] == node)
        ]

    def spread_biases(self, variant: Any = None) -> list[Step]:
        """Biases that are used once, for many samples."""
        return [
            Step(step.result, self.weight[step.source], variant=variant)
            for step in self.biases()
            if step.result.shape != step.source.shape and len(self.users[step.source]) == 1
        ]

    def lookups(self) -> list[Step]:
        """Indexing by an array, which may pick an entry twice."""
        return [
            Step(node, self.parents[node][0])
            for node in self.nodes
            if op_name(node) == "embedding"
            or (op_name(node) == "index" and np.ndarray in map(type, node.options["index"]))
        ]

    def statistics(self) -> Iterator[Step]:
        """Each mean and variance that is spread back over the values it came from."""
        for node in self.nodes:
            if op_name(node) in _STATISTICS and node not in self.span_of and self._returns(node):
                (source,) = self.parents[node]
                if op_name(source) != "exp":
                    squares = op_name(source) in ("pow", "square", "mul")
                    squares = squares and self.recording.value(source).min() >= 0
                    spread = squares or op_name(node) in ("var", "std")
                    yield Step(node, node, kind="variance" if spread else "mean")

    def _returns(self, statistic: Node) -> bool:
        shape, node = self.parents[statistic][0].shape, statistic
        while self.users[node] and math.prod(node.shape) == math.prod(statistic.shape):
            node = self.users[node][0]
        return node.shape == shape != statistic.shape

    def fused_norms(self) -> list[Step]:
        """The normalisations that are one op."""
        nodes = [node for node in self.nodes if op_name(node) == "normalize"]
        return [Step(node, x) for node in nodes if (x := node.parents[0]) is not None]

    def passed(self, step: Step, gradient: Gradients) -> Array:
        """What a step that is made rightly sends back to its source."""
        arriving = gradient(step.result)
        if isinstance(step, Span):
            return step.sign * step.back(arriving)
        return self.share(step.result, step.source, arriving)

    def along(self, fork: Fork, paths: list[list[Node]], gradient: Gradients) -> Array:
        """What a fork gets back along some of its paths."""
        shares = [self.share(user, fork.source, gradient(user)) for path in paths for user in path]
        return sum(shares, np.zeros(fork.source.shape))

    def gradient_of_part(self, weight: Node) -> Array:
        """The whole gradient of an input, rearranged as `weight` is."""
        if weight.op is None:
            return self.recording.gradient(weight)
        whole = self.gradient_of_part(self.parents[weight][0])
        return np.asarray(weight.op.forward(whole, **weight.options))
