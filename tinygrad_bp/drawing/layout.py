"""A derivation as lines of plain text or of LaTeX."""

import math
from typing import NamedTuple

from tinygrad_bp.drawing.equations import Equations
from tinygrad_bp.drawing.formulas import named
from tinygrad_bp.drawing.graph import Graph
from tinygrad_bp.drawing.notation import LATEX, PLAIN
from tinygrad_bp.drawing.terms import Term

# Sides that together take no more characters than this share a line.
WIDTH = 88


class Block(NamedTuple):
    """Terms that are all equal, and remarks on them."""

    sides: list[Term]
    remarks: list[str]

    def lines(self, width: int = 0) -> list[str]:
        """Plain text, with a line for each side, unless all fit in `width`."""
        left, *right = (PLAIN.write(side) for side in self.sides)
        margin = " " * len(left)
        if self._fits(width) or not right:
            lines = [" = ".join([left, *right])]
        else:
            chain = f"{left} = " + f"\n{margin} = ".join(right)
            if self.sides[-1].kind == "numbers" and len(right[-1]) > WIDTH / 2:
                rows = right[-1].replace("], [", f"],\n{margin}    [")
                chain = chain.removesuffix(right[-1]) + rows
            lines = chain.split("\n")
        return lines + [f"{margin}   ({PLAIN.words(remark)})" for remark in self.remarks]

    def rows(self) -> list[str]:
        """The rows of LaTeX's `aligned`."""
        left, *right = (LATEX.write(side) for side in self.sides)
        if self._fits(WIDTH) and right:
            right = [" = ".join(right)]
        rows = [f"&= {side}" for side in right] or ["&"]
        remarks = [rf"&\quad {LATEX.words(f'({remark})')}" for remark in self.remarks]
        return [f"{left} {rows[0]}", *rows[1:], *remarks]

    def _fits(self, width: int) -> bool:
        return len(" = ".join(PLAIN.write(side) for side in self.sides)) <= width


class Derivation:
    """What `explain` returns. It prints as plain text, and a notebook typesets it."""

    def __init__(self, graph: Graph) -> None:
        equations = Equations(graph, inline=True)
        values = equations.written_out()
        # A constant without a name gets one, and so the reader must be told what it is.
        forward = [
            Block([named(vertex), Term("numbers", value=vertex.numbers.then)], [])
            for vertex in graph.vertices
            if not (vertex.node or vertex.named or vertex.numbers.then is None)
        ]
        forward += [
            Block([named(vertex), equations.definition(node, vertex)], [])
            for node, vertex in values
            if node.op is not None
        ]
        backward = [
            Block(equations.gradient(node, vertex), equations.remarks(node, vertex))
            for node, vertex in reversed(values)
        ]
        self._sections = {"Forward": forward, "Backward": backward}
        self._notes = []
        if any(math.prod(vertex.shape) > 1 for vertex in graph.vertices):
            self._notes.append("A dot multiplies entry by entry; a space is a matrix product.")
        root = equations.root
        if math.prod(root.shape) != 1:
            self._notes.append(
                f"{root.name} has shape {root.shape}: these are the gradients of its sum."
            )
        if graph.left_out:
            self._notes.append(
                f"Cut short: {graph.left_out:,} more values are left out (…). "
                "Raise max_nodes to see them."
            )

    def latex(self) -> str:
        """An `aligned` environment, to go between \\[ and \\] in a document with amsmath."""
        groups = []
        for title, blocks in self._sections.items():
            groups += [[rf"&\textbf{{{title}}}"]] if blocks else []
            groups += [block.rows() for block in blocks]
        groups += [[f"&{LATEX.words(note)}"] for note in self._notes]
        body = " \\\\[12pt]\n".join(" \\\\[4pt]\n".join(rows) for rows in groups)
        return f"\\begin{{aligned}}\n{body}\n\\end{{aligned}}"

    def _repr_latex_(self) -> str:
        return f"$$\n{self.latex()}\n$$"

    def __repr__(self) -> str:
        paragraphs = [
            "\n  ".join([title, *(line for block in blocks for line in block.lines(WIDTH))])
            for title, blocks in self._sections.items()
            if blocks
        ]
        notes = ["\n".join(map(PLAIN.words, self._notes))] if self._notes else []
        return "\n\n".join([*paragraphs, *notes])
