"""Right numbers in the wrong place."""

from __future__ import annotations

from collections.abc import Iterable

from tinygrad_bp.checking.diagnosis.graph import Step
from tinygrad_bp.checking.diagnosis.mistake import (
    Mistake,
    having,
)
from tinygrad_bp.checking.diagnosis.steps import Network

_TRANSPOSED = "the gradient of {source} {line} is transposed; take its .T, or swap the factors"


def swaps(net: Network) -> Iterable[Step]:
    """Both halves of each swap that involves the first wrong gradient."""
    for other in net.given:
        if other != net.first and other in net.layer:
            yield net.arrival(net.first, variant=(net.first, other))
            yield net.arrival(other, variant=(net.first, other))


MISTAKES = [
    Mistake(
        swaps,
        lambda net, s, g: g(s.variant[s.source == net.first]),
        "the gradients of {pair} are swapped; exchange them",
        carried=False,
    ),
    Mistake(
        Network.claimed,
        lambda net, s, g: g(s.source).T,
        _TRANSPOSED,
        carried=False,
    ),
    Mistake(
        having(Network.weighings, lambda s: s.source.shape == s.source.shape[::-1]),
        lambda net, s, g: net.passed(s, g).T - net.passed(s, g),
        _TRANSPOSED,
    ),
]
