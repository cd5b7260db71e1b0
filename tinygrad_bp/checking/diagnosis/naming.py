"""Searching the catalogue for the mistake that gives the user's numbers."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tinygrad_bp.checking.diagnosis.catalogue import CATALOGUE
from tinygrad_bp.checking.diagnosis.catalogue.places import swaps
from tinygrad_bp.checking.diagnosis.graph import Step
from tinygrad_bp.checking.diagnosis.replay import Claim, Replay, groups
from tinygrad_bp.checking.diagnosis.slopes import wrong_slope
from tinygrad_bp.checking.diagnosis.steps import Network


def find_mistake(net: Network, claims: Sequence[Claim], first: Claim) -> Replay | None:
    """The replay that gives the most of the wrong gradients, the first among them.

    It must spoil no gradient that is right. Those it does not explain may hold a second mistake.
    """
    wrong = [claim for claim in claims if claim.wrong]
    best, most = None, 0
    for replay in _giving(net, first):
        gradient = replay.run()
        if not all(claim.allows(gradient(claim.node)) for claim in claims if not claim.wrong):
            continue
        explained = [claim for claim in wrong if claim.matches(gradient(claim.node))]
        if first in explained and len(explained) > most and _is_telling(replay, explained, wrong):
            best, most = replay, len(explained)
            if most == len(wrong):
                return best
    return best or wrong_slope(net, claims, first)


def _giving(net: Network, first: Claim) -> Iterator[Replay]:
    """Each replay that gives the first wrong gradient, found by replaying only as far as that."""
    for mistake in CATALOGUE:
        reach = net.after_first if mistake.carried else {first.node}
        amounts: dict[tuple[Step, ...], float | None] = {(): None}
        for group in groups(net, list(mistake.steps(net))):
            near = tuple(step for step in group if step.source in reach)
            if near not in amounts:
                trial = Replay(net, mistake, near)
                if mistake.unknown:
                    fits = trial.fit(first)
                else:
                    fits = first.matches(trial.run(net.after_first)(first.node))
                amounts[near] = trial.amount if fits else None
            if (amount := amounts[near]) is not None:
                yield Replay(net, mistake, group, amount)


def _is_telling(replay: Replay, explained: Sequence[Claim], wrong: Sequence[Claim]) -> bool:
    """Whether the match is more than chance: any one number is some multiple of any other."""
    if not any(claim.hand.any() for claim in explained):
        # Behind a dead unit many mistakes give zeros. Only a lost loss term is named for them.
        return len(explained) == len(wrong) and replay.mistake.steps is Network.distinct_terms
    if replay.mistake.steps is swaps:  # one gradient that merely equals another is no swap
        return {claim.node for claim in explained}.issuperset(replay.steps[0].variant)
    if not replay.mistake.unknown:
        return True
    number = abs(replay.amount + (replay.mistake.unknown == "factor"))
    if number < 1e-12:
        return False
    tolerance = explained[0].tolerance
    digits = 4 if tolerance < 1e-6 else 2
    for candidate in (number, 1 / number):
        if math.isclose(candidate, float(f"{candidate:.{digits}g}"), rel_tol=tolerance):
            return True
    # Behind a layer of one number, however often repeated, every mistake looks like a factor.
    net = replay.net
    is_narrow = any(np.ptp(net.recording.value(s.result)) < 1e-9 for s in (*net.spans, *net.links))
    # Later gradients may be mere multiples of the first, so they count only if all are explained.
    witnesses = explained if len(explained) == len(wrong) else explained[:1]
    numbers = sum(np.count_nonzero(claim.right) for claim in witnesses)
    return bool(numbers > 2) and (replay.mistake.unknown == "rate" or not is_narrow)


def first_part(replay: Replay) -> Replay:
    """The replay with just those steps that bear on the first wrong gradient."""
    after = replay.net.after_first
    return replace(replay, steps=[step for step in replay.steps if step.source in after])
