"""The names that a piece of code mentions."""

import dis
import functools
import re
from collections.abc import Iterator
from itertools import takewhile
from types import CodeType
from typing import NamedTuple

from tinygrad_bp.compiler.guards import trust

Place = tuple[str, int]

_READS_ATTRIBUTE = {"LOAD_ATTR", "LOAD_METHOD"}
_ATTRIBUTE = {*_READS_ATTRIBUTE, "LOAD_SUPER_ATTR", "STORE_ATTR", "DELETE_ATTR"}
_GLOBAL = {"LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL"}
_CELL = {"LOAD_DEREF", "STORE_DEREF", "DELETE_DEREF"}
_PADDING = {"EXTENDED_ARG", "PRECALL"}
_REFUSED = {
    "IMPORT_NAME": "it has an import inside. Move that to the top of the file",
    "LOAD_BUILD_CLASS": "it defines a class. Move that out of the function",
    "MATCH_CLASS": "it matches a class pattern. Write isinstance(...) instead",
}
_OPERATORS = {  # by symbol, or else by instruction
    **{"+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod"},
    **{"@": "matmul", "**": "pow", "&": "and", "|": "or", "^": "xor"},
    **{"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"},
    **{"UNARY_NEGATIVE": "neg", "UNARY_INVERT": "invert"},
    **{"BINARY_SUBSCR": "getitem", "BINARY_SLICE": "getitem"},
    **{"STORE_SUBSCR": "setitem", "STORE_SLICE": "setitem"},
}
_METHODS = {
    key: (f"__{name}__", f"__r{name}__", f"__i{name}__") for key, name in _OPERATORS.items()
}
# What follows `getattr` in getattr(a.b, "name") and getattr(a.b, "name", default).
_SIMPLE = r"LOAD_(FAST|FAST_CHECK|DEREF|GLOBAL|CONST) (LOAD_ATTR )*"
_LITERAL_NAME = re.compile(rf"(?P<owner>{_SIMPLE})LOAD_CONST (?P<default>{_SIMPLE})?CALL ")

OPERATOR_METHODS = {name for names in _METHODS.values() for name in names}
"""The special methods that count as mentioned where code uses their operator."""

LITERAL_CALL = ("()",)
"""The `attributes` of a getattr or hasattr that is called with a literal name."""


class Variable(NamedTuple):
    """A global or a closure's variable, and the attributes taken from it at once: np.linalg.inv."""

    is_global: bool
    name: str
    attributes: tuple[str, ...]


class Mentions:
    """What a function's code names, the code nested in it included, and where."""

    def __init__(self, code: CodeType) -> None:
        self.variables: dict[Variable, Place] = {}
        self.attributes: dict[str, Place] = {}
        self.writes: dict[str, Place] = {}
        self.refusals: list[tuple[str, Place]] = []
        for inner, free in _nested(code, set(code.co_freevars)):
            self._scan(inner, free)
        if code.co_name == "__init__":  # its call of super() reaches only its own bases
            self.attributes.pop("__init__", None)

    def _scan(self, code: CodeType, free: set[str]) -> None:
        steps = [step for step in dis.get_instructions(code) if step.opname not in _PADDING]
        for number, step in enumerate(steps):
            action, name = step.opname, step.argval
            line = step.positions and step.positions.lineno
            place = (code.co_filename, line or code.co_firstlineno)
            if action.startswith("FORMAT_") or name in ("str", "format"):
                self.attributes |= dict.fromkeys(("__repr__", "__str__", "__format__"), place)
            self.attributes |= dict.fromkeys(_methods_behind(step), place)
            if action in _REFUSED:
                self.refusals.append((_REFUSED[action], place))
            elif action in _ATTRIBUTE:
                self._mention(name, place)
            elif action in _GLOBAL and name.startswith("@py"):
                continue  # pytest's wording of an assert that has failed
            elif action in _GLOBAL or (action in _CELL and name in free):
                following = steps[number + 1 : number + 16] if action.startswith("LOAD") else []
                if name in ("getattr", "hasattr") and (literal := _literal_name(following)):
                    self._mention(literal, place)
                    self.variables.setdefault(
                        Variable(action in _GLOBAL, name, LITERAL_CALL), place
                    )
                    continue
                reads = takewhile(lambda later: later.opname in _READS_ATTRIBUTE, following)
                attributes = tuple(read.argval for read in reads)
                self.variables.setdefault(Variable(action in _GLOBAL, name, attributes), place)
            else:
                continue
            if action.startswith(("STORE", "DELETE")):
                self.writes.setdefault(name, place)

    def _mention(self, name: str, place: Place) -> None:
        self.attributes.setdefault(name, place)
        if trust.escapes(name):
            self.refusals.append((f"it uses `.{name}`, which compiled code cannot follow", place))


def mentions(code: CodeType) -> Mentions:
    """Scan a function's code, once."""
    return _scanned(code, code.co_filename)  # code that differs only in its file counts as equal


@functools.lru_cache(4096)
def _scanned(code: CodeType, _file: str) -> Mentions:
    return Mentions(code)


def _nested(code: CodeType, free: set[str]) -> Iterator[tuple[CodeType, set[str]]]:
    """The code and all inside it, each with the variables that it has from the outer closure."""
    yield code, free
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant, free.intersection(constant.co_freevars))


def _methods_behind(step: dis.Instruction) -> tuple[str, ...]:
    """The special methods that an operator may call, which a user may replace in Tensor."""
    key = step.opname
    if key == "BINARY_OP":
        key = step.argrepr.removesuffix("=")
    elif key == "COMPARE_OP":
        key = step.argval
    return _METHODS.get(key, ())


def _literal_name(steps: list[dis.Instruction]) -> str | None:
    """The attribute that getattr is asked for, if the steps that follow it spell that out."""
    match = _LITERAL_NAME.match("".join(f"{step.opname} " for step in steps))
    if match is None:
        return None
    name, call = steps[match["owner"].count(" ")], steps[match[0].count(" ") - 1]
    whole_call = call.arg == (3 if match["default"] else 2)
    return name.argval if whole_call and isinstance(name.argval, str) else None
