"""Finite differences that say how far they can be trusted.

A long step errs by the function's curvature, and a short one by its rounding. Each estimate here
measures the first by comparing step lengths, and bounds the second from the noise in the loss.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

EPSILON = float(np.finfo(np.float64).eps)

# Steps, as fractions of the size of the input. They are not round, lest they match a period.
_USUAL_STEP = 6.18e-5
_SHORTEST_STEP = 6.18e-13
_LONGEST_STEP = 1e4
# A step grows by paces, or by leaps where there is nothing to overlook on the way.
_LEAP, _PACE = 256, 4


@dataclass(frozen=True)
class Slope:
    """The slope from each side, give or take `error`. The sides differ only at a kink."""

    left: float
    right: float
    error: float
    rounding: float = 0.0  # the part of the error that a longer step would shrink

    @property
    def kink(self) -> bool:
        """Whether the function has a corner here."""
        return self.left != self.right

    @property
    def size(self) -> float:
        """The magnitude of the steeper side."""
        return max(abs(self.left), abs(self.right))

    @property
    def is_clean(self) -> bool:
        """Whether only rounding blurs it, and no curvature, so that a longer step may be better."""
        return self.error <= 30 * self.rounding

    def admits(self, claim: float, slack: float) -> bool:
        """Whether `claim` may be the slope. At a kink, any value between the sides may."""
        if self.error == math.inf:
            return True
        low, high = sorted((self.left, self.right))
        return low - self.error - slack <= claim <= high + self.error + slack

    def fits(self, other: Slope) -> bool:
        """Whether both estimates can be true."""
        apart = max(abs(self.left - other.left), abs(self.right - other.right))
        return apart <= self.error + other.error


UNKNOWN = Slope(0.0, 0.0, math.inf)


class Line:
    """The loss along one direction through the inputs.

    along   the loss at a distance from the point
    noise   how far rounding moves the loss
    start   the magnitude of the number that is nudged
    scale   the magnitude of its neighbours
    """

    def __init__(
        self, along: Callable[[float], float], loss: float, noise: float, start: float, scale: float
    ) -> None:
        self._along = functools.cache(along)
        self._loss = loss
        self._noise = noise
        self._start = start
        self._scale = max(start, scale)

    def quick(self) -> Slope:
        """The slope from one ordinary step length, in six runs."""
        return self._estimate(_USUAL_STEP * self._scale)

    def sharpened(self, is_enough: Callable[[Slope], bool]) -> Slope:
        """The slope from the ordinary step length, or from longer ones until it is good enough."""
        return self._climb(_USUAL_STEP * self._scale, (_LEAP, _PACE), is_enough)

    def thorough(self) -> Slope:
        """The best slope from all step lengths, up to nine digits.

        Only short steps are sure to stay clear of a nearby kink, edge or wiggle. So begin there,
        and skip no length: a wiggle may show in just a few of them.
        """
        shortest = _SHORTEST_STEP * max(self._start or self._scale, 1e-30 * self._scale)
        return self._climb(shortest, (_PACE,), lambda slope: slope.error <= 1e-9 * slope.size)

    def _climb(
        self, step: float, strides: tuple[int, ...], is_enough: Callable[[Slope], bool]
    ) -> Slope:
        """Lengthen the step for as long as that sharpens the estimate without contradicting it."""
        longest = _LONGEST_STEP * max(self._scale, 1)
        best = latest = self._estimate(step)
        for stride in strides:
            while latest.is_clean and not is_enough(best) and step * stride < longest:
                slope = self._estimate(step * stride)
                leapt_too_far = stride == _LEAP and not slope.is_clean
                if slope is UNKNOWN or not slope.fits(best) or leapt_too_far:
                    break
                step, latest = step * stride, slope
                best = min(best, slope, key=lambda slope: slope.error)
        return best

    def _estimate(self, step: float) -> Slope:
        steps = (step, 2 * step, 4 * step)
        losses = [self._along(side * h) for side in (1, -1) for h in steps]
        if not all(map(math.isfinite, losses)):
            return UNKNOWN
        rights = [(self._along(h) - self._loss) / h for h in steps]
        lefts = [(self._loss - self._along(-h)) / h for h in steps]
        centrals = [(left + right) / 2 for left, right in zip(lefts, rights, strict=True)]
        last_digits = max(map(abs, losses)) + self._start * abs(centrals[0])
        rounding = 4 * (self._noise + EPSILON * last_digits) / step

        right, right_error = _extrapolated(rights, order=1)
        left, left_error = _extrapolated(lefts, order=1)
        side_error = max(left_error, right_error) + 3 * rounding
        if abs(right - left) > 8 * side_error:
            return Slope(left, right, side_error, rounding)
        central, error = _extrapolated(centrals, order=2)
        # The gap between the sides covers a kink that is too slight to make out.
        return Slope(central, central, error + abs(right - left) + rounding, rounding)


def _extrapolated(slopes: list[float], order: int) -> tuple[float, float]:
    """Richardson's extrapolation to step 0 from steps h, 2h and 4h, and a bound on its error."""
    short, middle, long = slopes
    fine = short + (short - middle) / (2**order - 1)
    coarse = middle + (middle - long) / (2**order - 1)
    return fine, 2 * abs(fine - coarse)


def measure_noise(along: Callable[[float], float]) -> float:
    """The rounding in a loss: what is not smooth in it, over the shortest steps that move it."""
    offsets = np.arange(12) + np.random.default_rng(0).uniform(0, 0.5, 12)
    for spacing in 10.0 ** np.arange(-13, -4):
        losses = np.array([along(spacing * offset) for offset in offsets])
        if not np.isfinite(losses).all():
            break
        if len(set(losses)) > len(losses) // 2:
            changes = losses - losses[0]
            smooth = np.polyval(np.polyfit(offsets, changes, 2), offsets)
            return float(np.abs(changes - smooth).max())
    return 0.0
