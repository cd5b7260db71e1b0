"""Deciding whether one gradient is right.

Only finite differences can convict. Autodiff is a witness: it points out which entries to measure,
and its agreement acquits an entry that finite differences see only dimly.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from tinygrad_bp.checking.differences import EPSILON, UNKNOWN, Line, Slope
from tinygrad_bp.checking.inputs import Array, Recovered

Verdict = Literal["pass", "fail", "unsure"]
GRAVITY: tuple[Verdict, ...] = ("pass", "unsure", "fail")

SHARP = 1e-5  # finite differences acquit on their own only if they are good to this fraction
EVERY_ENTRY = 32  # larger gradients are measured along random directions, and at suspect entries
DIRECTIONS = 3  # or just one, where autodiff vouches for every entry
WHOLE_TABLE = 30  # a check of so few entries measures and shows them all
DOUBTS = 8  # each takes dozens of runs; after so many, a doubted gradient is measured no further
SHOWN = 3  # how many entries of a sampled gradient are measured for the table, while it has room


@dataclass
class Quantity:
    """An input or an intermediate, with all that is known of its gradient."""

    name: str
    value: Array
    loss_after: Callable[[Array], float] | None  # the loss with a nudge added to the value
    automatic: Array | None
    hand: Array | None = None
    epsilon: float = EPSILON  # the rounding of the arithmetic that found the gradients
    position: float = 0.0  # in the forward pass
    blur: Array | float = 0.0  # how far each entry of `hand` may be from what the user computed

    def __post_init__(self) -> None:
        if isinstance(self.hand, Recovered):
            self.blur, self.hand = self.hand.blur, np.asarray(self.hand)
            # Whatever compares whole gradients allows some hundreds of epsilons for rounding.
            lost = np.max(self.blur, initial=0) / (np.abs(self.hand).max(initial=0) or math.inf)
            self.epsilon = max(self.epsilon, min(float(lost) / 100, 1e-5))


@dataclass
class Finding:
    """The verdict on one quantity, and the measurements by flat index that it rests on."""

    quantity: Quantity
    verdict: Verdict = "pass"
    reason: str = ""
    entries: dict[int, tuple[Verdict, Slope]] = field(default_factory=dict)
    refutes_autodiff: bool = False

    def note(self, verdict: Verdict, reason: str) -> None:
        """Keep the gravest verdict, with its first reason."""
        if GRAVITY.index(verdict) > GRAVITY.index(self.verdict):
            self.verdict, self.reason = verdict, reason


@dataclass
class Conditions:
    """What all quantities of one check share."""

    loss: float
    noise: float
    largest: float  # the magnitude of the largest gradient entry
    one_corner: bool  # the point is known to lie on a single kink
    trust_autodiff: bool = True
    spare_doubts: int = DOUBTS  # measurements that may yet end as "unsure"
    spare_rows: int = WHOLE_TABLE  # entries that may yet be measured just to be shown


def judge(quantity: Quantity, conditions: Conditions) -> Finding:
    """Judge the hand-derived gradient, or the automatic one if there is none."""
    finding = Finding(quantity)
    claim = quantity.automatic if quantity.hand is None else quantity.hand
    if claim is None or quantity.loss_after is None:
        finding.note("unsure", "it could not be measured")
    elif claim.shape != quantity.value.shape:
        finding.note("fail", f"its gradient has shape {claim.shape}, not {quantity.value.shape}")
    elif claim.size:
        _Trial(finding, claim.ravel(), quantity.loss_after, conditions).hold()
        conditions.spare_rows -= len(finding.entries)
    if finding.verdict == "fail":  # which settles the check, whatever later doubts come to
        conditions.spare_doubts = min(conditions.spare_doubts, 2)
    return finding


class _Trial:
    """The measurements that one claimed gradient is put through."""

    def __init__(
        self,
        finding: Finding,
        claim: Array,
        loss_after: Callable[[Array], float],
        conditions: Conditions,
    ) -> None:
        quantity = finding.quantity
        self.finding = finding
        self.claim = claim
        self.loss_after = loss_after
        self.conditions = conditions
        self.value = quantity.value
        self.scale = _magnitude(np.sqrt(np.mean(self.value**2))) or 1.0
        self.witness = None
        if quantity.hand is not None and quantity.automatic is not None:
            self.witness = quantity.automatic.ravel() if conditions.trust_autodiff else None

        # A right formula still rounds: in proportion to each entry, and to the terms that cancel.
        sizes = np.abs(np.nan_to_num(claim, nan=0, posinf=0, neginf=0))
        self.largest = float(sizes.max())
        relative = max(1e-8, 1000 * quantity.epsilon)
        self.slack = relative * sizes + 32 * quantity.epsilon * conditions.largest
        self.slack += np.ravel(quantity.blur)

    def hold(self) -> None:
        size = self.claim.size
        small = size <= EVERY_ENTRY
        if size <= self.conditions.spare_rows or (small and self.witness is None):
            for index in range(size):
                self.try_entry(index)
            return
        self.try_sample()
        if small and self.finding.verdict == "unsure" and not self.gives_up():
            self.try_each_entry_instead()

    def try_each_entry_instead(self) -> None:
        """A direction meets every kink and edge at once; single entries may each be clear."""
        if any(verdict == "unsure" for verdict, _ in self.finding.entries.values()):
            return
        self.finding.verdict, self.finding.reason = "pass", ""
        for index in range(self.claim.size):
            # The suspects have been measured, so one doubt settles it.
            if index not in self.finding.entries and self.finding.verdict == "pass":
                self.try_entry(index)

    def try_sample(self) -> None:
        """Measure the suspect entries, the largest, and all at once along random directions."""
        size = self.claim.size
        shown = SHOWN if self.conditions.spare_rows > 0 else 1
        suspects = self.suspects()
        for index in suspects[:EVERY_ENTRY]:
            if self.finding.verdict != "fail" or len(self.finding.entries) < shown:
                self.try_entry(int(index))
        if self.finding.verdict == "fail":
            return
        for index in np.argsort(-np.abs(self.claim))[:shown]:
            self.try_entry(int(index))
        if len(suspects) > EVERY_ENTRY:
            self.finding.note("unsure", "too many entries differ from autodiff to measure each")

        random = np.random.default_rng(0)
        for _ in range(DIRECTIONS if self.witness is None else 1):
            if self.gives_up():
                return
            direction = random.choice([-1, 1], size) * random.uniform(0.5, 1, size)
            verdict, reason, _ = self.try_direction(direction, self.scale)
            if verdict == "fail":
                self.try_entry(self.culprit(direction))
            self.finding.note(verdict, f"along a random direction, {reason}")
            if verdict == "fail":
                return

    def suspects(self) -> Array:
        """The entries that are not finite or that autodiff disputes, the worst first."""
        other = self.claim if self.witness is None else self.witness
        excess = np.nan_to_num(np.abs(self.claim - other) - self.slack, nan=math.inf)
        return np.argsort(-excess)[: np.count_nonzero(excess > 0)]

    def culprit(self, direction: Array) -> int:
        """Halve a direction along which the claim fails, down to one entry."""
        low, high = 0, direction.size
        while high - low > 1:
            middle = (low + high) // 2
            half = np.zeros_like(direction)
            half[low:middle] = direction[low:middle]
            fails = self.try_direction(half, self.scale)[0] == "fail"
            low, high = (low, middle) if fails else (middle, high)
        return low

    def gives_up(self) -> bool:
        return self.finding.verdict == "unsure" and self.conditions.spare_doubts <= 0

    def try_entry(self, index: int) -> None:
        if self.gives_up():
            return
        direction = np.zeros(self.claim.size)
        direction[index] = 1
        verdict, reason, slope = self.try_direction(direction, _magnitude(self.value.flat[index]))
        self.finding.entries[index] = (verdict, slope)
        where = f"at {entry_name(self.finding.quantity, index)}, " if self.value.ndim else ""
        self.finding.note(verdict, where + reason)

    def try_direction(self, direction: Array, start: float) -> tuple[Verdict, str, Slope]:
        moved = direction != 0  # 0 times a NaN elsewhere would spoil the sums
        claim = float(self.claim[moved] @ direction[moved])
        witness = None if self.witness is None else float(self.witness[moved] @ direction[moved])
        slack = float(np.linalg.norm(self.slack * direction))
        nudge = direction.reshape(self.value.shape)
        loss, noise = self.conditions.loss, self.conditions.noise
        line = Line(lambda t: self.loss_after(t * nudge), loss, noise, start, self.scale)

        slope = self.measure(line, claim, witness, slack)
        verdict, reason = self.weigh(slope, claim, witness, slack)
        self.conditions.spare_doubts -= verdict == "unsure"
        if witness is not None and not slope.kink and not slope.admits(witness, slack):
            self.finding.refutes_autodiff = True
        return verdict, reason, slope

    def measure(self, line: Line, claim: float, witness: float | None, slack: float) -> Slope:
        """The slope, in as few runs as the verdict needs."""

        def verdict(slope: Slope) -> Verdict:
            return self.weigh(slope, claim, witness, slack)[0]

        def is_backed(slope: Slope) -> bool:
            return witness is not None and slope.admits(witness, slack)

        def is_settled(slope: Slope) -> bool:
            found = verdict(slope)
            is_proven = found == "pass" or (found == "fail" and is_backed(slope))
            return is_proven and self.is_sharp(slope)

        slope = line.quick()
        if slope.kink:  # which may be just beside the point, and not on it
            return line.thorough()
        if slope.is_clean and (slope.admits(claim, slack) or is_backed(slope)):
            # Nothing odd is near, but the view may be dim. Shorter steps would only dim it more.
            slope = line.sharpened(is_settled)
            if verdict(slope) != "fail":
                return slope
        return slope if is_settled(slope) else line.thorough()

    def is_sharp(self, slope: Slope) -> bool:
        """Whether the error is small beside the slope or, if that may be zero, beside the rest."""
        if slope.size > slope.error:
            return slope.error <= SHARP * max(slope.size, 1e-3 * self.largest)
        return slope.error <= SHARP * 0.1 * self.conditions.largest or not self.conditions.largest

    def weigh(
        self, slope: Slope, claim: float, witness: float | None, slack: float
    ) -> tuple[Verdict, str]:
        if slope is UNKNOWN:
            return "unsure", "the loss is not defined on both sides; move off the domain's edge"
        if not math.isfinite(claim):
            return "fail", f"the gradient is {claim}"
        if not slope.admits(claim, slack):
            if not slope.kink:
                return "fail", f"the gradient is {claim:.9g} but the slope is {slope.left:.9g}"
            if self.conditions.one_corner:
                return "fail", f"{claim:.9g} is not between the slopes on the two sides of a kink"
            # Where kinks coincide, a fair choice at each can add up to a value outside the range.
            return "unsure", "the loss has a kink, or several at once; move the inputs a little"
        if slope.size > slope.error and not slope.admits(claim, 1e-3 * self.largest):
            # Only the slack for cancelling terms let it through, and that dwarfs this gradient.
            return "unsure", "it is off, but so small that rounding may be the cause"
        if witness is not None and not slope.kink:
            if abs(claim - witness) > slack:
                return "unsure", "autodiff differs, by less than finite differences can resolve"
            if slope.error <= 1000 * slope.rounding:  # merely dim, with no jump in sight
                return "pass", ""
        if self.is_sharp(slope):
            return "pass", ""
        return "unsure", f"rounding or a jump in the loss blurs the slope by ±{slope.error:.1g}"


def entry_name(quantity: Quantity, index: int) -> str:
    """The entry at a flat index, as in `W1[0, 2]`."""
    place = ", ".join(map(str, np.unravel_index(index, quantity.value.shape)))
    return f"{quantity.name}[{place}]" if place else quantity.name


def _magnitude(number: float) -> float:
    return abs(float(number)) if math.isfinite(number) else 0.0
