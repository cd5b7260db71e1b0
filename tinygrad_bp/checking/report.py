"""What a check found, and its table."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tinygrad_bp.checking.differences import UNKNOWN
from tinygrad_bp.checking.inputs import Array
from tinygrad_bp.checking.judging import GRAVITY, Finding, Verdict, entry_name

if TYPE_CHECKING:
    from tinygrad_bp.checking.recording import Recording
    from tinygrad_bp.engine import Node

ROWS = 20
WIDTH = 100
_MARKS = {"pass": "ok", "fail": "WRONG", "unsure": "unsure"}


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

    def __repr__(self) -> str:
        names = ", ".join(finding.quantity.name for finding in self.findings)
        passed = f"right for {textwrap.shorten(names, 60, placeholder=' ...')}"
        headline = textwrap.fill(f"{self.verdict.upper()}: {self.reason or passed}", WIDTH)
        notes = "\n".join(textwrap.fill(note, WIDTH) for note in self.notes)
        return "\n\n".join(part for part in (headline, _table(self.findings), notes) if part)


def _table(findings: list[Finding]) -> str:
    """At most ROWS entries. Each quantity gets its share of them, and shows its worst."""
    if not findings:
        return ""
    gravest = sorted(range(len(findings)), key=lambda i: -GRAVITY.index(findings[i].verdict))
    shown = [findings[i] for i in sorted(gravest[:ROWS])]
    rows = [["gradient of", "by hand", "autodiff", "finite differences", "", ""]]
    for finding in shown:
        entries = finding.entries
        worst = sorted(
            entries, key=lambda i: (-GRAVITY.index(entries[i][0]), not entries[i][1].size)
        )
        rows += [_row(finding, index) for index in sorted(worst[: ROWS // len(shown)])]
        if not entries:
            rows.append([finding.quantity.name, "-", "-", "-", "", _MARKS[finding.verdict]])

    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            f"{cell:{side}{width}}" for cell, side, width in zip(row, "<>>><<", widths, strict=True)
        )
        for row in rows
    ]
    total = sum(finding.quantity.value.size for finding in findings)
    if total > len(rows) - 1:
        lines.append(f"({len(rows) - 1} rows for {total:,} entries)")
    return "\n".join(line.rstrip() for line in lines)


def _row(finding: Finding, index: int) -> list[str]:
    def cell(gradient: Array | None) -> str:
        return "-" if gradient is None else f"{gradient.flat[index] + 0.0:.7g}"

    quantity = finding.quantity
    verdict, slope = finding.entries[index]
    measured, error = f"{slope.left:.7g}", f"±{slope.error:.0e}"
    if slope.kink:
        measured = f"kink: {slope.left:.4g} to {slope.right:.4g}"
    if slope is UNKNOWN:
        measured, error = "-", ""
    name = entry_name(quantity, index)
    return [name, cell(quantity.hand), cell(quantity.automatic), measured, error, _MARKS[verdict]]
