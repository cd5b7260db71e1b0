"""Mistakes in the slope of an activation or a softmax."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tinygrad_bp.checking.diagnosis import scalars
from tinygrad_bp.checking.diagnosis.mistake import (
    Error,
    Mistake,
    either,
    having,
    instead,
    through,
)
from tinygrad_bp.checking.diagnosis.spans import CURVES, Span
from tinygrad_bp.checking.diagnosis.steps import Network
from tinygrad_bp.checking.inputs import Array

_SLOPE = "the slope of the {activation} {at}"
_DIAGONAL = (
    "only the diagonal of the Jacobian of the softmax {at} is used; each output depends on every "
    "input, so send back p * (g - sum(g * p)) for output p and gradient g"
)


def _slope(wrong: Callable[[Span, Array], Any]) -> Error:
    """The error of a wrong slope, which is given as a function of the span and its gradient."""
    return lambda net, s, g: s.sign * g(s.result) * (wrong(s, g(s.result)) - s.slope)


MISTAKES = [
    Mistake(
        Network.activations,
        _slope(lambda s, g: 1),
        _SLOPE + " is left out; multiply the gradient by {formula}",
    ),
    Mistake(
        having(Network.activations, lambda s: s.curve.of_input),
        _slope(lambda s, g: s.curve.of_input(s.a)),
        "the {activation} {at} is applied twice: its derivative is given {a}, which has been "
        "through the {activation} already; use {formula}",
    ),
    Mistake(
        having(Network.activations, lambda s: s.curve.of_output),
        _slope(lambda s, g: s.curve.of_output(s.z)),
        "the formula for " + _SLOPE + " is fed the pre-activation {z} in place of {a}; "
        "use {formula}",
    ),
    Mistake(
        Network.activations,
        _slope(lambda s, g: s.slope**2),
        _SLOPE + " is multiplied in twice; do it once, and not at all where it has cancelled "
        "against the loss, as in a - y for cross-entropy",
    ),
    Mistake(
        having(Network.activations, lambda s: s.kind == "ReLU"),
        _slope(lambda s, g: g > 0),
        "the mask of the ReLU {at} is taken from the gradient, not from its input; use {formula}",
    ),
    Mistake(
        either(Network.activations, "sigmoid", "tanh"),
        _slope(lambda s, g: CURVES[s.variant].of_output(s.a)),
        "the formula for " + _SLOPE + " is wrong: it is that of the {variant}; use {formula}",
    ),
    Mistake(Network.softmaxes, instead(lambda s, g: g * s.a * (1 - s.a)), _DIAGONAL),
    Mistake(scalars.logits, lambda net, s, g: -s.off_diagonal(g), _DIAGONAL),
    Mistake(
        Network.softmaxes,
        instead(lambda s, g: g),
        _SLOPE + " is left out; send back p * (g - sum(g * p)) for output p and gradient g",
    ),
    Mistake(
        Network.softmaxes,
        instead(lambda s, g: s.back(g) * s.a * (1 - s.a)),
        _SLOPE + " is multiplied in twice; p - y is the gradient of {z} already",
    ),
    Mistake(
        through("log_softmax"),
        instead(lambda s, g: g),
        "the slope of the log-softmax of {source} {line} is left out; send back g - p * sum(g) "
        "for probabilities p and gradient g",
    ),
]
