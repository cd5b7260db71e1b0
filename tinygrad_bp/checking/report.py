"""What a check found, and how it reads in a terminal, a notebook and a failed test."""

from __future__ import annotations

import html
import sys
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tinygrad_bp.checking.judging import GRAVITY, WHOLE_TABLE, Finding, Verdict
from tinygrad_bp.checking.table import COLOURS, WIDTH, Status, Table

if TYPE_CHECKING:
    from tinygrad_bp.checking.recording import Recording
    from tinygrad_bp.drawing.picture import Picture
    from tinygrad_bp.engine import Node

HEIGHT = 24  # lines on a screen; a table that is not whole gets what the text leaves
_FEWEST_ROWS = 6
_NOTES = 3
_KEPT_BY_PYTEST = 240  # characters of a repr
_GROUPS: dict[Status, str] = {
    "ok": "Right",
    "WRONG": "Wrong",
    "inherited": "Inherited",
    "unsure": "Unsure",
}


@dataclass(frozen=True)
class Place:
    """Where a quantity stands in the graph, and what part it has in the error."""

    node: Node | None = None
    inherited: bool = False  # wrong only because a wrong one was carried back correctly
    line: int | None = None  # the forward line where the error enters
    source: str = ""


class Report:
    """The outcome of `check`. It is true on a pass, so `assert check(...)` is a test.

    verdict      "pass", "fail" or "unsure"
    first_wrong  the name of the first wrong gradient in backward order, or None
    mistake      a sentence that names the mistake, or None if none is recognised
    reason       why the verdict is not "pass"
    findings     the verdict and the measurements of each quantity, in backward order
    places       by name, where each quantity stands in the graph of `recording`

    print() and notebooks show it whole. Its repr is a summary, short enough for pytest to keep.
    """

    def __init__(
        self,
        findings: Sequence[Finding],
        notes: Sequence[str] = (),
        doubt: str = "",
        *,
        mistake: str | None = None,
        places: dict[str, Place] | None = None,
        recording: Recording | None = None,
    ) -> None:
        self.findings = list(findings)
        self.notes = list(notes)
        self.mistake = mistake
        self.places = places or {}
        self.recording = recording
        self.first_wrong: str | None = None
        self.verdict: Verdict = "unsure" if doubt else "pass"
        self.reason = doubt
        for finding in findings:
            if GRAVITY.index(finding.verdict) <= GRAVITY.index(self.verdict):
                continue
            name, self.verdict = finding.quantity.name, finding.verdict
            if self.verdict == "fail":
                self.first_wrong = name
                self.reason = f"going backward, {name} is the first wrong one: {finding.reason}"
            else:
                self.reason = f"the numbers cannot tell for {name}: {finding.reason}"

    @property
    def ok(self) -> bool:
        """Whether the verdict is "pass"."""
        return self.verdict == "pass"

    def __bool__(self) -> bool:
        return self.ok

    def status(self, finding: Finding) -> Status:
        """The word for a quantity: its verdict, or "inherited" if its own step is right."""
        if finding.verdict != "fail":
            return "ok" if finding.verdict == "pass" else "unsure"
        return "inherited" if self.places.get(finding.quantity.name, Place()).inherited else "WRONG"

    def draw(self, *, max_nodes: int = 100) -> Picture:
        """The graph of the forward code, with each checked gradient marked right or wrong.

        The first wrong one stands out, your numbers stand beside the true ones where they differ,
        and the caption names the mistake. The result is a graphviz.Digraph, as that of `draw` is.
        """
        from tinygrad_bp.checking.marking import paint  # which loads graphviz

        caller = sys._getframe(1)
        caption = [self._headline(), *self._gist()]
        return paint(self, caption, [caller.f_locals, caller.f_globals], max_nodes)

    def __repr__(self) -> str:
        summary = "; ".join([self._headline(), *self._gist()])
        hint = "; print it for the table>"
        room = _KEPT_BY_PYTEST - len(hint)
        return textwrap.shorten(f"<Report {summary}", room, placeholder=" ...") + hint

    def __str__(self) -> str:
        parts = (self._head(), self._table().lines(), self._foot())
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        colour = COLOURS["ok" if self else "WRONG" if self.first_wrong else "unsure"]
        head = [f"<b>{html.escape(self._headline())}</b>"]
        for label, text in self._facts():
            tag = "code" if label.startswith("Line") else "span"
            head.append(f"<b>{label}:</b> <{tag}>{html.escape(text)}</{tag}>")
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self._shown_notes())
        # The classes keep a notebook from typesetting a name or a line with $ in it.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f'<p style="border-left: 4px solid {colour}; padding-left: 8px">{"<br>".join(head)}</p>'
            f"{self._table().html()}{notes}</div>"
        )

    def _headline(self) -> str:
        if self.first_wrong is not None:
            return f"FAIL: going backward, {self.first_wrong} is the first wrong gradient"
        names = [finding.quantity.name for finding in self.findings]
        return f"{self.verdict.upper()}: {self.reason or 'right for ' + _some(names)}"

    def _diagnosis(self) -> list[tuple[str, str]]:
        """The mistake, its forward line and the numbers that convict it, each under a label."""
        if self.first_wrong is None:
            return []
        place = self.places.get(self.first_wrong, Place())
        evidence = next(finding.reason for finding in self.findings if finding.verdict == "fail")
        facts = [
            ("Mistake", self.mistake),
            ("Line" if place.line is None else f"Line {place.line}", place.source),
            ("Evidence", evidence),
        ]
        return [(label, text) for label, text in facts if text]

    def _gist(self) -> list[str]:
        return [f"{label}: {text}" for label, text in self._diagnosis()[:2]]

    def _facts(self) -> list[tuple[str, str]]:
        """The diagnosis, and the names of the quantities by status."""
        facts = self._diagnosis()
        statuses = [(finding.quantity.name, self.status(finding)) for finding in self.findings]
        if len({status for _, status in statuses}) > 1:
            for wanted, label in _GROUPS.items():
                if names := [name for name, status in statuses if status == wanted]:
                    gloss = " (right steps from a wrong start)" if wanted == "inherited" else ""
                    facts.append((label, _some(names, 85 - len(gloss)) + gloss))
        return facts

    def _head(self) -> list[str]:
        lines = textwrap.wrap(self._headline(), WIDTH, max_lines=3, placeholder=" ...")
        for label, text in self._facts():
            lines += textwrap.wrap(
                text,
                WIDTH,
                initial_indent=f"  {label + ':':<10} ",
                subsequent_indent=" " * 13,
                max_lines=4 if label == "Mistake" else 2,
                placeholder=" ...",
            )
        return lines

    def _shown_notes(self) -> list[str]:
        more = len(self.notes) - _NOTES
        return self.notes[:_NOTES] + [f"({more} more in .notes)"] * (more > 0)

    def _foot(self) -> list[str]:
        return [
            line
            for note in self._shown_notes()
            for line in textwrap.wrap(note, WIDTH, max_lines=3, placeholder=" ...")
        ]

    def _table(self) -> Table:
        rows = sum(finding.quantity.value.size for finding in self.findings)
        if rows > WHOLE_TABLE:
            frame = 4  # two blank lines, the header and the count of rows
            rows = max(HEIGHT - frame - len(self._head()) - len(self._foot()), _FEWEST_ROWS)
        return Table([(finding, self.status(finding)) for finding in self.findings], rows)


def _some(names: list[str], width: int = 80) -> str:
    """As many of the names as fit, and a count of the rest."""
    for count in range(min(len(names), width), 0, -1):
        rest = len(names) - count
        text = ", ".join(names[:count]) + (f" and {rest} more" if rest else "")
        if len(text) <= width or count == 1:
            return text
    return "nothing"
