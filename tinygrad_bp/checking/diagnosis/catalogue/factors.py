"""Signs and factors, down to the upstream gradient that the chain rule multiplies by."""

from __future__ import annotations

from tinygrad_bp.checking.diagnosis.graph import Gradients, Step
from tinygrad_bp.checking.diagnosis.mistake import (
    Mistake,
    either,
)
from tinygrad_bp.checking.diagnosis.steps import Link, Network
from tinygrad_bp.checking.inputs import Array

_SCALED = "the gradient of {source} {line} {scaled}"
_UNCHAINED = (
    "the gradient of {source} {line} has only the slope of its own step; by the chain rule, "
    "multiply that slope by the gradient that arrives from the step's output"
)


def _arriving(net: Network, s: Step, g: Gradients) -> Array:
    return g(s.source)


def _updated_early(net: Network, s: Link, g: Gradients) -> Array:
    update = net.share(s.result, s.weight, g(s.result))
    if s.variant == "whole":  # with what the weight gets from other samples or from a penalty
        update = net.gradient_of_part(s.weight)
    return s.back(g(s.result), -update)


EVERYWHERE = [
    Mistake(Network.whole, _arriving, "every gradient {scaled}", "factor"),
    Mistake(
        Network.deltas,
        lambda net, s, g: -g(s.source),
        "the sign of the delta of {source} {line} is flipped, as when negated deltas are added "
        "to the weights; that convention trains well, but pass the negative of each such delta",
        carried=False,
    ),
]

ON_THE_WAY = [
    Mistake(
        lambda net: [step for count in net.counts for step in net.deltas(count)],
        lambda net, s, g: g(s.source) * s.variant,
        "the 1/N is missing from the delta of {source} {line}, with N = {variant}; if you divide "
        "later, at the weights, the training is right, but pass each delta divided by N",
        carried=False,
    ),
    Mistake(lambda net: net.terms, _arriving, "the gradient of {part} {line} {scaled}", "factor"),
    Mistake(lambda net: [net.arrival(net.first)], _arriving, _SCALED, "factor"),
    Mistake(Network.deltas, _arriving, _SCALED, "factor"),
    Mistake(lambda net: net.links, Network.passed, "the gradient {through} {scaled}", "factor"),
    Mistake(
        lambda net: net.spans,
        Network.passed,
        "the gradient through the {activation} {at} {scaled}",
        "factor",
    ),
    Mistake(Network.claimed, _arriving, _SCALED, "factor"),
    Mistake(Network.weighings, Network.passed, _SCALED, "factor"),
    Mistake(
        either(lambda net: net.links, "own", "whole"),
        _updated_early,
        "{weight} is updated too early: the gradient goes back through its new value {line}, "
        "after a step at rate {amount}; find all the deltas first, and update afterwards",
        "rate",
    ),
    # The chain rule itself. Last, since a lost gradient that is constant is better named a factor.
    Mistake(
        Network.activations,
        lambda net, s, g: s.sign * (1 - g(s.result)) * s.slope,
        _UNCHAINED,
    ),
    Mistake(
        Network.entrywise,
        lambda net, s, g: net.share(s.result, s.source, 1 - g(s.result)),
        _UNCHAINED,
    ),
]
