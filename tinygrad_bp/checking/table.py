"""The rows of a Report: three gradients side by side, as text or as HTML."""

from __future__ import annotations

import html
from collections.abc import Sequence
from typing import Literal, NamedTuple

from tinygrad_bp.checking.differences import UNKNOWN
from tinygrad_bp.checking.inputs import Array
from tinygrad_bp.checking.judging import GRAVITY, Finding, entry_name

Status = Literal["ok", "WRONG", "inherited", "unsure"]

WIDTH = 100
# Translucent, so that they suit light and dark notebooks alike.
COLOURS = {"ok": "#2da44e40", "WRONG": "#e5484d70", "inherited": "#f5a62350", "unsure": "#8888"}
_URGENT = ("WRONG", "unsure")


class Row(NamedTuple):
    """The cells for one entry of a gradient."""

    name: str
    hand: str = "-"
    automatic: str = "-"
    measured: str = "-"
    error: str = ""
    status: str = ""


_HEADER = Row("gradient of", "by hand", "autodiff", "finite differences")
_SIDES = "<>>><<"


class Table:
    """At most `room` rows, in backward order, shared out among the findings."""

    def __init__(self, findings: Sequence[tuple[Finding, Status]], room: int) -> None:
        statuses = [status for _, status in findings]
        first = statuses.index("WRONG") if "WRONG" in statuses else 0

        # Every quantity's worst entry comes before any second one. If even those are too many,
        # keep the wrong ones, and then the neighbours of the first on both sides.
        queue = []
        for position, (finding, status) in enumerate(findings):
            claim = (status not in _URGENT, abs(position - first))
            for rank, index in enumerate(_worst_first(finding) or [-1]):
                queue.append((rank, claim, position, index))
        chosen = sorted((position, index) for *_, position, index in sorted(queue)[:room])
        self.rows = [_row(*findings[position], index) for position, index in chosen]

        total = sum(finding.quantity.value.size for finding, _ in findings)
        partial = total > len(self.rows)
        self.caption = f"({len(self.rows)} of {total:,} entries shown)" if partial else ""

    def lines(self) -> list[str]:
        """The table in columns, with the names cut short if it would be wider than WIDTH."""
        if not self.rows:
            return []
        rows = [_HEADER, *self.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        widths[0] = min(widths[0], WIDTH - sum(width + 2 for width in widths[1:]))
        lines = []
        for name, *numbers in rows:
            cells = zip([_cut(name, widths[0]), *numbers], _SIDES, widths, strict=True)
            lines.append("  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip())
        return lines + [self.caption] * bool(self.caption)

    def html(self) -> str:
        """The table with each row in the colour of its status."""
        if not self.rows:
            return ""
        rows = [f"<tr>{_cells(_HEADER, 'th')}</tr>"]
        for row in self.rows:
            rows.append(f'<tr style="background: {COLOURS[row.status]}">{_cells(row, "td")}</tr>')
        caption = f'<caption style="caption-side: bottom">{self.caption}</caption>'
        return f'<table style="font-family: monospace">{caption}{"".join(rows)}</table>'


def _worst_first(finding: Finding) -> list[int]:
    def harmlessness(index: int) -> tuple[int, bool]:
        verdict, slope = finding.entries[index]
        return -GRAVITY.index(verdict), not slope.size

    return sorted(finding.entries, key=harmlessness)


def _row(finding: Finding, status: Status, index: int) -> Row:
    def cell(gradient: Array | None) -> str:
        return "-" if gradient is None else f"{gradient.flat[index] + 0.0:.7g}"

    quantity = finding.quantity
    if index not in finding.entries:
        return Row(quantity.name, status=status)
    verdict, slope = finding.entries[index]
    measured, error = f"{slope.left + 0.0:.7g}", f"±{slope.error:.0e}"
    if slope.kink:
        measured = f"{slope.left + 0.0:.3g} to {slope.right + 0.0:.3g}"
        error = "kink"
    if slope is UNKNOWN:
        measured, error = "-", ""
    word = {"pass": "ok", "unsure": "unsure", "fail": status}[verdict]
    name = entry_name(quantity, index)
    return Row(name, cell(quantity.hand), cell(quantity.automatic), measured, error, word)


def _cut(name: str, width: int) -> str:
    """The name on one line, without its middle if it is too long."""
    name = " ".join(name.split())
    if len(name) <= width:
        return name
    head = (width - 1) // 3
    return f"{name[:head]}…{name[head + 1 - width :]}"


def _cells(row: Row, tag: str) -> str:
    aligned = zip(row, ("left" if side == "<" else "right" for side in _SIDES), strict=True)
    return "".join(
        f'<{tag} style="text-align: {side}">{html.escape(cell)}</{tag}>' for cell, side in aligned
    )
