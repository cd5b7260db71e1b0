"""A graph made small enough to read: each step without a box is folded into one that uses it."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

from tinygrad_bp.drawing import text
from tinygrad_bp.drawing.graph import (
    Fold,
    Graph,
    Vertex,
    describe_nodes,
    number_the_nameless,
    top_of,
)
from tinygrad_bp.drawing.history import Gradient, Numbers, gradient_of
from tinygrad_bp.drawing.names import Names
from tinygrad_bp.drawing.outline import FEW_LEAVES, Outline
from tinygrad_bp.ops.embedding import embedding
from tinygrad_bp.value import Value

# Up to this many folded operations are written out as one expression.
LONGEST_EXPRESSION = 16


def fold(root: Value, names: Names, max_nodes: int, depth: int | None = None) -> Graph:
    """The graph with the Modules at `depth` shut, in up to `max_nodes` boxes and some constants."""
    if depth is not None and (type(depth) is not int or depth < 0):
        raise ValueError(f"depth counts the levels of Modules to open, from 0, but got {depth!r}")
    outline = Outline(top_of(root, max_nodes), names, depth)
    return _Folding(outline, max_nodes).graph(root)


class _Folding:
    """Shares out the steps of an outline among the chosen ones, and describes the result."""

    def __init__(self, outline: Outline, max_nodes: int) -> None:
        self.outline, self.max_nodes = outline, max_nodes
        self.uses = Counter(source for feeds in outline.steps.values() for source in feeds)
        self.boxes = sorted(outline.choose(max_nodes, self.uses))

        # Each step goes into the earliest box that needs it, so arrows still point forward.
        chosen = set(self.boxes)
        self.box_of = {box: box for box in self.boxes}
        self.first_user: dict[int, int] = {}
        for step, feeds in reversed(outline.steps.items()):
            box = self.box_of[step]
            for source in feeds:
                self.first_user[source] = step
                if source not in chosen:
                    self.box_of[source] = min(box, self.box_of.get(source, box))

        self._named_indices: dict[str, Vertex] = {}
        self.operations: dict[int, list[int]] = defaultdict(list)
        self.leaves: dict[int, list[int]] = defaultdict(list)
        for step in outline.steps:
            if step not in chosen:
                kind = self.operations if outline.nodes[step].op else self.leaves
                kind[self.box_of[step]].append(step)

    def graph(self, root: Value) -> Graph:
        """The boxes, each after the constants that it uses."""
        outline = self.outline
        listed = {box: self._listed(box) for box in self.boxes}
        shown = [*self.boxes, *(leaf for leaves in listed.values() for leaf in leaves)]
        # The first user of a value knows what it was in the forward pass.
        needed = {*shown, *(self.first_user.get(step, step) for step in shown)}
        needed.update(order for box in self.boxes for order in self._inside(box))
        nodes = [outline.nodes[order] for order in sorted(needed)]
        described = describe_nodes(root, outline.names, nodes, self.max_nodes)
        self.vertex = {v.node.order: v for v in described.vertices if v.node}

        constants = {box: self._constants(box) for box in self.boxes}
        vertices = [v for box in self.boxes for v in (*constants[box], self.vertex[box])]
        vertices = list(dict.fromkeys(vertices))
        folds = {box: self._module(box) for box in self.boxes if box in outline.calls}
        number_the_nameless([*vertices, *(self.vertex[step] for step in shown)])
        for vertex in described.vertices:
            vertex.name = vertex.name or "…"

        folds |= {box: self._expression(box) for box in self.boxes if self._is_merged(box)}
        is_overview = any(fold.parameters for fold in folds.values())
        for box, fold in folds.items():
            if not self._is_written_out(box):
                fold.hidden = Counter(map(self._kind, self.operations[box]))
            fold.leaves = [self.vertex[leaf] for leaf in listed[box]]
            fold.more_leaves = len(self.leaves[box]) - len(fold.leaves)
            self.vertex[box].fold = fold
            self.vertex[box].inputs = [*constants[box], *self._sources(box)]
        self._cluster()
        for vertex in vertices:
            vertex.brief = is_overview
        is_cut = any(source is ... for vertex in vertices for source in vertex.inputs)
        return Graph(vertices, described.left_out if is_cut else 0)

    def _listed(self, box: int) -> list[int]:
        numbers = [leaf for leaf in self.leaves[box] if not self.outline.nodes[leaf].shape]
        return numbers[:FEW_LEAVES]

    def _is_merged(self, box: int) -> bool:
        """Whether it is an operation with an input that has no box of its own."""
        parents = (parent.order for parent in self.outline.nodes[box].parents if parent)
        is_direct = all(self.box_of.get(parent) == parent for parent in parents)
        return not is_direct and box not in self.outline.calls

    def _is_written_out(self, box: int) -> bool:
        steps = self.operations[box]
        return (
            len(steps) <= LONGEST_EXPRESSION
            and all(self.uses[step] == 1 for step in steps)
            and all(step not in self.outline.calls for step in (box, *steps))
        )

    def _inside(self, box: int) -> list[int]:
        """The nodes whose constants the box shows: of many, only the first few."""
        steps = [*self.operations[box], box] if self._is_written_out(box) else [box]
        members = self.outline.members
        return [*(order for s in steps for order in members.get(s, [s])[:LONGEST_EXPRESSION]), box]

    def _constants(self, box: int) -> list[Vertex]:
        inputs = (source for order in self._inside(box) for source in self.vertex[order].inputs)
        found = [source for source in inputs if isinstance(source, Vertex) and not source.node]
        if call := self.outline.calls.get(box):
            # Its buffers, frozen weights and nameless masks are a Module's own business.
            found = [*self._indices(box), *found]
            found = [v for v in found if not v.name.startswith(f"{call.name}.")]
            if found and not found[0].name and not self._sources(box):
                found[0].name, found[0].named = "input", False  # what else could it work on?
            found = [v for v in found if v.name]
        return list(dict.fromkeys(found))

    def _indices(self, box: int) -> Iterator[Vertex]:
        """What its embeddings look up. Those are a setting of the op, and not among its inputs."""
        for order in dict.fromkeys(self._inside(box)):
            node = self.outline.nodes[order]
            if node.op is embedding:
                rows = node.options["rows"]
                name = self.outline.names.of_copy(rows)
                vertex = Vertex(name, rows.shape, Numbers(rows))
                yield self._named_indices.setdefault(name, vertex) if name else vertex

    def _sources(self, box: int) -> list[Vertex]:
        steps = [*self.operations[box], box]
        boxes = {self.box_of[source] for step in steps for source in self.outline.steps[step]}
        return [self.vertex[source] for source in sorted(boxes - {box})]

    def _kind(self, step: int) -> str:
        op, call = self.outline.nodes[step].op, self.outline.calls.get(step)
        return call.kind.__name__ if call else op.name if op else ""

    def _expression(self, box: int) -> Fold:
        steps = self.operations[box] if self._is_written_out(box) else []
        return Fold(text.expression(self.vertex[box], {self.vertex[step] for step in steps}))

    def _module(self, box: int) -> Fold:
        """A shut Module. It goes by its path, unless its output has a name."""
        call, vertex = self.outline.calls[box], self.vertex[box]
        # The model's name is on its cluster. It is repeated only where a number would be left.
        inner = call.name.partition(".")[2]
        path = inner if inner[:1].isalpha() and self.outline.around[box][0] != call else call.name
        fold = Fold(
            f"{path}, {call.kind.__name__}" if vertex.name and path else call.kind.__name__,
            is_module=True,
        )
        vertex.name = vertex.name or path

        runs = [other for other in self.outline.calls.values() if other.module is call.module]
        if call.module is not None and len(runs) > 1:
            fold.repeat = (runs.index(call) + 1, len(runs))

        reached = vertex.gradient_state is not Gradient.PENDING
        used = [self.outline.nodes[order] for order in sorted(self.outline.parameters[box])]
        fold.gradients = [gradient_of(node, reached)[1] for node in used] if reached else []
        parameters = used if call.module is None else call.module.parameters()
        fold.parameters = sum(math.prod(parameter.shape) for parameter in parameters)
        return fold

    def _cluster(self) -> None:
        """Put each box in the calls that made it, and each parameter with its first user."""
        outline = self.outline
        for box in self.boxes:
            calls = outline.around.get(box, ())
            shut = outline.calls.get(box)
            self.vertex[box].within = calls[: calls.index(shut)] if shut else calls
        for box in self.boxes:
            if outline.nodes[box].op is None and box in self.first_user:
                calls = self.vertex[self.box_of[self.first_user[box]]].within
                self.vertex[box].within = tuple(c for c in calls if outline.is_parameter(box, c))
        # A frame around one box, as for an activation, would only repeat its formula.
        sizes = Counter(call for box in self.boxes for call in self.vertex[box].within)
        for box in self.boxes:
            vertex = self.vertex[box]
            vertex.within = tuple(c for c in vertex.within if sizes[c] > 1 or vertex.fold)
