"""A formula as plain text or as LaTeX, with the fewest brackets."""

import re
from itertools import pairwise
from typing import Any

import numpy as np

from tinygrad_bp.drawing import terms, text
from tinygrad_bp.drawing.terms import Term

# How tightly a piece holds together. It gets brackets in a place that asks for more.
CASES, LOGIC, COMPARISON, SUM, PRODUCT, FACTOR, POWER, ATOM = range(8)
Piece = tuple[str, int]

_SUPERSCRIPTS = str.maketrans("0123456789−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")


class Plain:
    """Writes formulas for a terminal."""

    brackets, indicator, transposed = "({})", "[{}]", "{}ᵀ"
    dot, space, minus = " · ", " ", "−"
    cases = "{1} if {0}, else {2}"

    def write(self, term: Term, at_least: int = CASES) -> str:
        """The term, in brackets if it holds together less tightly than `at_least`."""
        written, tightness = self._piece(term)
        if term.kind == "condition" and at_least >= SUM:
            return self.indicator.format(written)
        return written if tightness >= at_least else self.brackets.format(written)

    def _piece(self, term: Term) -> Piece:
        parts = term.parts
        match term.kind:
            case "number" | "numbers":
                return self.numbers(term.value)
            case "name":
                return self.name(term.text), ATOM
            case "words":
                return self.words(term.text), ATOM
            case "partial":
                return self.partial(*(self.write(part) for part in parts)), FACTOR
            case "sum":
                return self._sum(parts), SUM
            case "product":
                return self._product(parts)
            case "power" if terms.as_power(term)[1] < 0:
                return self._product((term,))
            case "power":
                return self.power(self.write(parts[0], ATOM), parts[1]), POWER
            case "transposed":
                return self.transposed.format(self.write(parts[0], ATOM)), POWER
            case "matmul":
                return self.space.join(self.write(part, FACTOR) for part in parts), PRODUCT
            case "cases":
                condition, *values = parts
                written = [self.write(value, SUM) for value in values]
                return self.cases.format(self.write(condition), *written), CASES
            case "condition":
                return self._condition(term)
        return self.call(term.text, ", ".join(self.write(part, LOGIC) for part in parts)), ATOM

    def _sum(self, parts: tuple[Term, ...]) -> str:
        first, *rest = (self.write(part, SUM) for part in parts)
        for part in rest:
            negative = part.startswith(self.minus)
            first += f" {self.minus} {part[1:]}" if negative else f" + {part}"
        return first

    def _product(self, parts: tuple[Term, ...]) -> Piece:
        if parts[0].kind == "number" and parts[0].value < 0:
            size = () if parts[0] == terms.MINUS_ONE else (terms.number(-parts[0].value),)
            return self.minus + self._product((*size, *parts[1:]))[0], SUM

        # The gradient that arrives stands in front, apart from the local derivative.
        arriving = next((part for part in parts if _is_derivative(part)), None)
        if arriving is not None and len(parts) > 1:
            local = self._product(tuple(part for part in parts if part is not arriving))[0]
            return self.write(arriving) + self.dot + local, PRODUCT

        powers = [terms.as_power(part) for part in parts]
        above = [part for part, (_, n) in zip(parts, powers, strict=True) if not n < 0]
        below = [terms.power(base, terms.number(-n)) for base, n in powers if n < 0]
        below.sort(key=lambda part: part.kind != "number")
        if below:
            return self.fraction(above or [terms.ONE], below), PRODUCT
        return self.factors(above), PRODUCT

    def _condition(self, term: Term) -> Piece:
        sign = self.sign(term.text)
        if term.text == "not":
            return f"{sign} {self.write(term.parts[0], COMPARISON)}", LOGIC
        if term.text in ("and", "or"):
            return f" {sign} ".join(self.write(part, COMPARISON) for part in term.parts), LOGIC
        return f" {sign} ".join(self.write(part, SUM) for part in term.parts), COMPARISON

    def factors(self, parts: list[Term]) -> str:
        """A product, with no dot where none is needed: 2x, 2(x − y), a(1 − a)."""
        written = self.write(parts[0], FACTOR)
        for before, part in pairwise(parts):
            base = terms.as_power(part)[0]
            digits = before.kind == "number" and self.write(before).replace(".", "").isdecimal()
            after_number = digits and (_is_letter(base) or base.kind == "sum")
            close = after_number or (_is_letter(before) and base.kind == "sum")
            written += ("" if close else self.dot) + self.write(part, FACTOR)
        return written

    def fraction(self, above: list[Term], below: list[Term]) -> str:
        bottom = self.factors(below)
        return f"{self.factors(above)} / {bottom if len(below) == 1 else f'({bottom})'}"

    def power(self, base: str, exponent: Term) -> str:
        written = self.write(exponent, ATOM)
        return base + (written.translate(_SUPERSCRIPTS) if written.isdecimal() else f"^{written}")

    def partial(self, top: str, bottom: str) -> str:
        return f"∂{top}/∂{bottom}"

    def call(self, name: str, arguments: str) -> str:
        return f"{self.words(name)}({arguments})"

    def sign(self, sign: str) -> str:
        return sign

    def words(self, words: str) -> str:
        return "".join(letter if letter.isprintable() else " " for letter in words)

    def name(self, name: str) -> str:
        """A label such as "x*w" gets brackets, to stay one thing."""
        whole = re.fullmatch(r"[\w.\[\]'…\u0300-\u036f]+", name)
        return name if whole else f"({self.words(name)})"

    def numbers(self, value: Any) -> Piece:
        """A number, a small vector or matrix entry by entry, or else a summary."""
        array = np.asarray(value)
        if array.size == 1:
            written = self.number(array.item())
            tightness = FACTOR if "e" in written else ATOM  # 1e−5, and LaTeX's \times
            return written, SUM if written.startswith(self.minus) else tightness
        if array.size and array.ndim <= 2 and max(array.shape) <= text.MOST_COLUMNS:
            rows = [[self.number(entry) for entry in row] for row in np.atleast_2d(array)]
            return self.matrix(rows, array.ndim), ATOM
        summary = f"shape {array.shape}"
        if array.size:
            summary += f", from {text.number(array.min())} to {text.number(array.max())}"
        return self.words(f"[{summary}]".replace("−", self.minus)), ATOM

    def number(self, value: Any) -> str:
        return text.number(float(value))

    def matrix(self, rows: list[list[str]], ndim: int) -> str:
        written = ", ".join(f"[{', '.join(row)}]" for row in rows)
        return written if ndim == 1 else f"[{written}]"


class Latex(Plain):
    """Writes formulas for LaTeX with amsmath, MathJax and KaTeX."""

    brackets, indicator, transposed = r"\left({}\right)", r"\left[{}\right]", r"{{{}}}^\top"
    dot, space, minus = r" \cdot ", r" \, ", "-"
    cases = r"{1} \text{{ if }} {0} \text{{, else }} {2}"

    def fraction(self, above: list[Term], below: list[Term]) -> str:
        top, bottom = (
            self.write(parts[0], SUM) if len(parts) == 1 else self.factors(parts)
            for parts in (above, below)
        )
        return rf"\frac{{{top}}}{{{bottom}}}"

    def power(self, base: str, exponent: Term) -> str:
        return f"{{{base}}}^{{{self.write(exponent, SUM)}}}"

    def partial(self, top: str, bottom: str) -> str:
        return rf"\frac{{\partial {top}}}{{\partial {bottom}}}"

    def call(self, name: str, arguments: str) -> str:
        if name == "sqrt":
            return rf"\sqrt{{{arguments}}}"
        return self.words(name) + self.brackets.format(arguments)

    def sign(self, sign: str) -> str:
        return _IN_MATH.get(sign, rf"\text{{ {sign} }}" if sign.isalpha() else sign)

    def words(self, words: str) -> str:
        """Signs that LaTeX would obey are set in math mode, where all three escape them alike."""
        pieces = re.split(f"([{re.escape(''.join(_IN_MATH))}])", super().words(words))
        return "".join(_IN_MATH.get(piece, rf"\text{{{piece}}}") for piece in pieces if piece)

    def name(self, name: str) -> str:
        """z_h and w1 get their subscripts, and y_hat its hat. Any other name stays text."""
        if match := re.fullmatch(r"([A-Za-z])(?:_([A-Za-z0-9]+)|([0-9]*))", name):
            letter, index = match[1], match[2] or match[3]
            if index == "hat":
                return rf"\hat{{{letter}}}"
            return f"{letter}_{{{index}}}" if index else letter
        return self.words(PLAIN.name(name))

    def number(self, value: Any) -> str:
        written = super().number(value).replace("−", "-").replace("∞", r"\infty ")
        return re.sub(r"e(-?\d+)", r" \\times 10^{\1}", written).replace("NaN", r"\mathrm{NaN}")

    def matrix(self, rows: list[list[str]], ndim: int) -> str:
        entries = r" \\ ".join(" & ".join(row) for row in rows)
        return rf"\begin{{bmatrix}} {entries} \end{{bmatrix}}"


_IN_MATH = {
    **{sign: "\\" + sign for sign in "_{}$%&#"},
    **{"\\": r"\backslash ", "^": r"\hat{\ }", "~": r"{\sim}", "<": r"< ", ">": r"> "},
    **{"≤": r"\le ", "≥": r"\ge ", "≠": r"\ne ", "Σ": r"\sum ", "…": r"\dots ", "′": "{}'"},
    **{"∞": r"\infty ", "−": "-", "·": r"\cdot "},
}
PLAIN, LATEX = Plain(), Latex()


def _is_derivative(term: Term) -> bool:
    return term.kind == "partial" or (term.kind, term.text) == ("numbers", "partial")


def _is_letter(term: Term) -> bool:
    # f(1 − f) and g(a − b) would look like calls.
    is_one_letter = term.kind == "name" and len(term.text) == 1 and term.text.isalpha()
    return is_one_letter and term.text not in "fg"
