"""Numbers and formulas as short plain text."""

from collections.abc import Collection
from typing import Any

import numpy as np

from tinygrad_bp.drawing.graph import Vertex
from tinygrad_bp.engine import Node
from tinygrad_bp.ops.embedding import embedding
from tinygrad_bp.ops.indexing import select

# Arrays of up to this many rows and columns are written out.
MOST_ROWS, MOST_COLUMNS = 8, 8
# A formula names up to this many inputs.
MOST_INPUTS = 5

_OPERATORS = {"add": "+", "sub": "−", "mul": "×", "div": "/", "pow": "**", "matmul": "@"}
_TIGHTEST = 3
_BINDING = {"add": 1, "sub": 1, "mul": 2, "div": 2, "matmul": 2}
_BINDING |= dict.fromkeys(["neg", "pow", select.name, embedding.name], _TIGHTEST)


def number(value: Any) -> str:
    """Four significant digits, or three beside an exponent or leading zeros. Only zero is "0"."""
    if isinstance(value, int | np.integer | np.bool):
        return str(value).replace("-", "−")
    if np.isnan(value):
        return "NaN"
    value = float(value) + 0.0  # which turns -0.0 into 0.0
    text = f"{value:.4g}" if 0.1 <= abs(value) < 9999.5 else f"{value:.3g}"
    if 0 < abs(value) < 0.001:
        text = f"{value:.2e}"
    text = text.replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")
    return text.replace("inf", "∞").replace("-", "−")


def rows(numbers: Any) -> list[list[str]]:
    """A small array entry by entry, with a vector as a column; any other as a summary."""
    array = np.asarray(numbers)
    if array.size == 0:
        return [["empty"]]
    grid = array if array.ndim <= 2 else array.squeeze()
    if grid.ndim < 2:
        grid = grid.reshape(-1, 1)
    if grid.ndim == 2 and len(grid) <= MOST_ROWS and grid.shape[1] <= MOST_COLUMNS:
        return _aligned(grid) or [[number(entry) for entry in row] for row in grid]
    return _summary(array)


def _aligned(grid: Any) -> list[list[str]] | None:
    """The entries with one count of decimals, unless that would hide a small one or add nothing."""
    sizes = np.abs(grid[grid != 0].astype(np.float64))
    if sizes.size < 2 or not 0.001 <= sizes.max() < 1000 or (sizes == sizes.round()).all():
        return None
    decimals = min(3 - int(np.floor(np.log10(sizes.max()))), 4 if sizes.max() >= 0.01 else 5)
    if sizes.min() < 10.0**-decimals:
        return None
    return [
        [f"{entry:.{decimals}f}".replace("-", "−") if entry else "0" for entry in row]
        for row in grid
    ]


@np.errstate(all="ignore")
def _summary(array: Any) -> list[list[str]]:
    """The range and spread of the finite entries, and a count of the others."""
    finite = array[np.isfinite(array)]
    lines = []
    if finite.size:
        lines += [
            ["min", number(finite.min())],
            ["max", number(finite.max())],
            ["mean", number(finite.mean(dtype=np.float64))],
            ["std", number(finite.std(dtype=np.float64))],
        ]
    counts = {"NaN": np.isnan(array).sum(), "±∞": np.isinf(array).sum()}
    return lines + [[kind, f"{count:,} of them"] for kind, count in counts.items() if count]


def formula(vertex: Vertex) -> str:
    """How a vertex comes from its inputs, as in "x @ w" or "sigmoid(z)"; "" if it is an input."""
    if vertex.node is None or vertex.node.op is None:
        return ""
    if vertex.fold:
        return vertex.fold.formula
    return _applied(
        vertex.node, [_operand(source) for source in vertex.inputs if source is not None]
    )


def expression(vertex: Vertex, inlined: Collection[Vertex]) -> str:
    """The formula of a vertex, with those of the `inlined` ones in the place of their names."""
    assert vertex.node is not None
    outer = _binding(vertex)
    inputs = []
    for position, source in enumerate(s for s in vertex.inputs if s is not None):
        if not (isinstance(source, Vertex) and source in inlined):
            inputs.append(_operand(source))
            continue
        inner, part = _binding(source), expression(source, inlined)
        reads_on = inner == outer < _TIGHTEST and position == 0  # a − b − c, but not a ** b ** c
        is_clear = not outer or not inner or inner > outer or reads_on
        inputs.append(part if is_clear else f"({part})")
    return _applied(vertex.node, inputs)


def _binding(vertex: Vertex) -> int:
    """How tightly its operator binds; 0 for a function, which has brackets of its own."""
    return _BINDING.get(vertex.node.op.name, 0) if vertex.node and vertex.node.op else 0


def _applied(node: Node, inputs: list[str]) -> str:
    assert node.op is not None
    op = node.op.name
    if op in _OPERATORS and len(inputs) == 2:
        left, right = (f"({text})" if text.startswith("−") else text for text in inputs)
        return f"{left} {_OPERATORS[op]} {right}"
    if op == "neg":
        return f"−{inputs[0]}"
    options = node.options
    if node.op is select:
        return f"{inputs[0]}[{_index(options['index'])}]"
    if node.op is embedding:
        return f"{inputs[0]}[{_index((options['rows'],))}]"
    if len(inputs) > MOST_INPUTS:
        inputs[MOST_INPUTS - 2 : -1] = ["…"]
    if dims := _dims(node):
        inputs.append(dims)
    return f"{op}({', '.join([*inputs, *settings(node)])})"


def settings(node: Node) -> list[str]:
    """The numbers that shape an elementwise op, as in "delta=0.5"."""
    options = node.options.items() if node.op and node.op.elementwise else ()
    return [f"{name}={number(value)}" for name, value in options if type(value) in (int, float)]


def _dims(node: Node) -> str:
    """Which dimensions an op works along, where there is a choice."""
    axes = node.options.get("axis", node.options.get("axes"))
    ndim = max((np.ndim(value) for value in node.values), default=0)
    if axes is None or ndim < 2 or ("axis" in node.options and np.size(axes) == ndim):
        return ""
    return f"dim={np.ravel(axes)[0]}" if np.size(axes) == 1 else f"dims={axes}"


def _index(index: tuple[Any, ...]) -> str:
    parts = []
    for part in index[:-1] if len(index) > 1 and index[-1] is ... else index:
        if isinstance(part, slice):
            start, stop = ("" if end is None else end for end in (part.start, part.stop))
            parts.append(f"{start}:{stop}" + (f":{part.step}" if part.step else ""))
        elif isinstance(part, np.ndarray):
            parts.append(str(part.tolist()) if part.size <= MOST_INPUTS else "[…]")
        else:
            parts.append("..." if part is ... else str(part))
    return ", ".join(parts)


def _operand(source: Any) -> str:
    if isinstance(source, Vertex):
        return source.name
    return "…" if source is ... else number(source)
