"""The derivative on one edge of the graph, as a formula in the names of its vertices.

An elementwise rule is run on symbols. Any other record may carry a `formula`. With neither, the
derivative is only named, as in ∂y/∂x.
"""

import ast
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tinygrad_bp.drawing import terms
from tinygrad_bp.drawing.graph import Vertex
from tinygrad_bp.drawing.history import Use
from tinygrad_bp.drawing.notation import CASES, PLAIN, SUM
from tinygrad_bp.drawing.shares import rule_results
from tinygrad_bp.drawing.symbols import Symbol, as_term
from tinygrad_bp.drawing.terms import Term
from tinygrad_bp.engine import Node, Op

# How a vertex is written, given its numbers: by its name, or by the formula that made it.
Naming = Callable[[Vertex, Any], Term]

_OPERATORS: dict[type, Callable[..., Term]] = {
    ast.Add: terms.plus,
    ast.Sub: terms.minus,
    ast.Mult: terms.times,
    ast.Div: terms.over,
    ast.Pow: terms.power,
    ast.MatMult: terms.matmul,
}


class LocalDerivative(NamedTuple):
    """`formula` is short plain text. `numbers` is an array for an elementwise op, if known."""

    formula: str
    numbers: Any


def local_derivative(vertex: Vertex, index: int) -> LocalDerivative:
    """The derivative on the edge from `vertex.inputs[index]` into `vertex`.

    For an elementwise op it is the factor, as in "a(1 − a)". For another it is what becomes of
    the gradient g, as in "g Wᵀ".
    """
    if _record_of(vertex)[1].elementwise:
        factor = slope(vertex, index)
        written = PLAIN.write(factor, SUM if factor.kind == "condition" else CASES)
        return LocalDerivative(written, slope_numbers(vertex, index))
    taken = {each.name for each in [vertex, *vertex.inputs] if isinstance(each, Vertex)}
    g = Term("name", text="grad" if "g" in taken else "g")
    formula = _displayed(vertex, index, g, named) or _only_named(vertex, index, named)
    return LocalDerivative(PLAIN.write(formula), None)


def named(vertex: Vertex, numbers: Any = None) -> Term:
    """A vertex by its name."""
    return Term("name", text=vertex.name, key=id(vertex), value=numbers)


def operands(vertex: Vertex, naming: Naming) -> list[Term]:
    """The result and the inputs of a vertex's op, with the numbers that the forward pass saw."""
    node, _ = _record_of(vertex)
    written = []
    for position, source in enumerate([vertex, *vertex.inputs]):
        use = Use(node, position)
        numbers = None if use.overwritten else use.saved
        if isinstance(source, Vertex):
            written.append(naming(source, numbers))
        elif source is None or source is ...:
            written.append(Term("name", text="…", key=use, value=numbers))
        else:
            written.append(terms.number(source))
    return written


def contribution(vertex: Vertex, index: int, g: Term, naming: Naming = named) -> Term:
    """What the input gets of the vertex's gradient `g`."""
    if _record_of(vertex)[1].elementwise:
        return unbroadcast(terms.times(g, slope(vertex, index, naming)), vertex, index)
    displayed = _displayed(vertex, index, g, naming)
    return displayed or terms.matmul(g, _only_named(vertex, index, naming))


@np.errstate(all="ignore")
def slope(vertex: Vertex, index: int, naming: Naming = named) -> Term:
    """The local derivative of an elementwise op: what its rule makes of a gradient of 1."""
    node, op = _record_of(vertex)
    rule = op.rules[index]
    if rule is None:
        return terms.ZERO
    values = [
        np.float64(term.value) if term.kind == "number" else Symbol(term)
        for term in operands(vertex, naming)
    ]
    try:
        return as_term(rule(Symbol(terms.ONE), *values, **node.options))
    except (TypeError, AttributeError):  # the rule needs real arrays, as an Activation's does
        return _only_named(vertex, index, naming, slope_numbers(vertex, index))


def slope_numbers(vertex: Vertex, index: int) -> Any:
    """The numbers of `slope`, or None if the values that it takes were let go or changed."""
    node, _ = _record_of(vertex)
    needed = [position == index for position in range(len(vertex.inputs))]
    results = rule_results(node, np.ones(node.shape, node.dtype), needed)
    return None if results is None or results[index] is None else np.asarray(results[index])


def unbroadcast(term: Term, vertex: Vertex, index: int) -> Term:
    """The term, summed if the input was broadcast."""
    node, _ = _record_of(vertex)
    same_size = math.prod(np.shape(node.values[1 + index])) == math.prod(node.shape)
    return term if same_size or term == terms.ZERO else terms.call("Σ", term)


def _only_named(vertex: Vertex, index: int, naming: Naming, numbers: Any = None) -> Term:
    result, *inputs = operands(vertex, naming)
    return Term("partial", (result, inputs[index]), value=numbers)


def _displayed(vertex: Vertex, index: int, g: Term, naming: Naming) -> Term | None:
    """The record's own formula for this input, in the names of the vertices."""
    node, op = _record_of(vertex)
    formula = op.formula if isinstance(op.formula, str) else op.formula[index]
    rule = op.rules[0] if formula else None
    if rule is None:
        return None
    shapes = [np.shape(value) for value in node.values]
    known = dict(zip(rule.__code__.co_varnames[1:], operands(vertex, naming), strict=False))
    known |= {"g": g, "n": terms.number(math.prod(shapes[1]) // max(math.prod(shapes[0]), 1))}

    def read(part: ast.expr) -> Term:
        match part:
            case ast.Constant(value):
                return terms.number(value)
            case ast.Name(name):
                return known.get(name) or terms.number(node.options[name])
            case ast.UnaryOp(ast.USub(), operand):
                return terms.times(terms.MINUS_ONE, read(operand))
            case ast.BinOp(left, operator, right):
                return _OPERATORS[type(operator)](read(left), read(right))
            case ast.Attribute(matrix, "T"):
                return _transposed(read(matrix))
            case ast.Call(ast.Name("unbroadcast"), [inner]):
                return unbroadcast(read(inner), vertex, index)
            case ast.Call(ast.Name("expand"), [inner]) if math.prod(shapes[0]) == 1:
                return read(inner)  # one number goes to every entry without saying
            case ast.Call(ast.Name(name), arguments):
                return terms.call(name.replace("_prime", "′"), *map(read, arguments))
        raise ValueError(f"cannot read the formula {formula!r} of {op.name}")

    term = read(ast.parse(formula, mode="eval").body)
    # A matrix that serves a whole batch of products gets the sum of their gradients.
    batch = max(math.prod(shape[:-2]) for shape in shapes)
    shared = "@" in formula and math.prod(shapes[1 + index][:-2]) < batch
    return terms.call("Σ", term) if shared else term


def _transposed(term: Term) -> Term:
    return term if term == terms.ONE else Term("transposed", (term,), function=np.transpose)


def _record_of(vertex: Vertex) -> tuple[Node, Op]:
    if vertex.node is None or vertex.node.op is None:
        raise ValueError(f"{vertex.name} is an input of the graph, so no edge leads into it")
    return vertex.node, vertex.node.op
