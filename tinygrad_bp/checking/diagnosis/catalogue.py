"""The known mistakes. Of two that give the same numbers, the earlier one is named.

An entry says at which steps the mistake can be made, the error that it adds to the gradient of a
step's source, and a sentence. The error is a function of the network `net`, the step `s`, and `g`,
which gives the gradient of any later node. `wording.py` fills in the sentence.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from tinygrad_bp.checking.diagnosis import scalars
from tinygrad_bp.checking.diagnosis.graph import Gradients, Step
from tinygrad_bp.checking.diagnosis.spans import CURVES, Span
from tinygrad_bp.checking.diagnosis.steps import Fork, Link, Network
from tinygrad_bp.checking.inputs import Array

Steps = Callable[[Network], Iterable[Step]]
Error = Callable[[Network, Any, Gradients], Any]


@dataclass(frozen=True)
class Mistake:
    """One way to go wrong.

    unknown  what the error is in proportion to, if that has to be found from the user's numbers
    carried  false if the mistake is not passed on; `error` then gives the wrong gradient itself
    """

    steps: Steps
    error: Error
    sentence: str
    unknown: Literal["factor", "rate", None] = None
    carried: bool = True


def _slope(wrong: Callable[[Span, Array], Any]) -> Error:
    """The error of a wrong slope, which is given as a function of the span and its gradient."""
    return lambda net, s, g: s.sign * g(s.result) * (wrong(s, g(s.result)) - s.slope)


def _softmax(wrong: Callable[[Span, Array], Any]) -> Error:
    return lambda net, s, g: wrong(s, g(s.result)) - s.back(g(s.result))


def _link(wrong: Callable[[Link, Array], Any]) -> Error:
    return lambda net, s, g: wrong(s, g(s.result)) - s.back(g(s.result))


def _having(steps: Steps, test: Callable[[Any], object]) -> Steps:
    return lambda net: filter(test, steps(net))


def _either(steps: Steps, *variants: Any) -> Steps:
    return lambda net: [replace(s, variant=variant) for variant in variants for s in steps(net)]


def _arriving(net: Network, s: Step, g: Gradients) -> Array:
    return g(s.source)


def _passing(net: Network, s: Span | Link, g: Gradients) -> Array:
    return s.back(g(s.result)) * (s.sign if isinstance(s, Span) else 1)


def _share(net: Network, s: Step, g: Gradients) -> Array:
    return net.share(s.result, s.source, g(s.result))


def _cut(net: Network, s: Step, g: Gradients) -> Array:
    return -g(s.source)


def _all_but_one_path(net: Network, s: Fork, g: Gradients) -> Array:
    return net.along(s, [s.paths[_END[s.variant]]], g) - g(s.source)


def _one_delta_for_all(net: Network, s: Fork, g: Gradients) -> Array:
    delta = g(s.paths[_END[s.variant]][0])
    return net.along(s, s.paths, lambda node: delta) - g(s.source)


def _updated_early(net: Network, s: Link, g: Gradients) -> Array:
    update = net.share(s.result, s.weight, g(s.result))
    if s.variant == "whole":  # with what the weight gets from other samples or from a penalty
        update = net.gradient_of_part(s.weight)
    return s.back(g(s.result), -update)


def _last_write_wins(net: Network, s: Step, g: Gradients) -> Array:
    kept = np.zeros(s.source.shape)
    assert s.result.op is not None
    places = s.result.op.forward(np.arange(kept.size).reshape(kept.shape), **s.result.options)
    kept.flat[places.ravel()] = g(s.result).ravel()
    return kept - _share(net, s, g)


def _fixed_statistics(net: Network, s: Step, g: Gradients) -> Any:
    weight, (_, inverse_std) = s.result.values[2], s.result.options["kept"]
    direct = g(s.result) * (1 if weight is None else weight) * inverse_std
    return direct - _share(net, s, g)


def _axes(net: Network) -> Iterable[Step]:
    for step in net.spread_biases():
        axes = range(len(step.result.shape))
        for count in axes:
            for chosen in itertools.combinations(axes, count + 1):
                yield replace(step, variant=chosen)


def _one_sample(net: Network, s: Step, g: Gradients) -> Array:
    deltas, end = g(s.result), _END[s.variant]
    lengths = (1,) * (deltas.ndim - len(s.source.shape)) + s.source.shape
    return deltas[tuple(end if length == 1 else slice(None) for length in lengths)]


def swaps(net: Network) -> Iterable[Step]:
    """Both halves of each swap that involves the first wrong gradient."""
    for other in net.given:
        if other != net.first and other in net.layer:
            yield net.arrival(net.first, variant=(net.first, other))
            yield net.arrival(other, variant=(net.first, other))


_END = {"first": 0, "last": -1}
_SLOPE = "the slope of the {activation} {at}"
_NO_SUM = "the sum over the next layer is missing {through}: "
_SUM_FIX = "; add up each next unit's delta times its own weight"
_ONE_UNIT = _NO_SUM + "only the {variant} unit's delta comes back" + _SUM_FIX
_ONE_DELTA = _NO_SUM + "the {variant} delta is multiplied by the sum of the weights" + _SUM_FIX
_TRANSPOSED = "the gradient of {source} {line} is transposed; take its .T, or swap the factors"
_SCALED = "the gradient of {source} {line} {scaled}"
_UNCHAINED = (
    "the gradient of {source} {line} has only the slope of its own step; by the chain rule, "
    "multiply that slope by the gradient that arrives from the step's output"
)
_DIAGONAL = (
    "only the diagonal of the Jacobian of the softmax {at} is used; each output depends on every "
    "input, so send back p * (g - sum(g * p)) for output p and gradient g"
)
_CONSTANTS = (
    "the {statistics} of the normalisation {line} {are} taken as constant; statistics depend on "
    "the input, so send the gradient back through them too"
)

CATALOGUE = [
    # Signs and factors that the whole pass shares
    Mistake(Network.whole, _arriving, "every gradient {scaled}", "factor"),
    Mistake(
        Network.deltas,
        lambda net, s, g: -g(s.source),
        "the sign of the delta of {source} {line} is flipped, as when negated deltas are added "
        "to the weights; that convention trains well, but pass the negative of each such delta",
        carried=False,
    ),
    # Activations
    Mistake(
        Network.activations,
        _slope(lambda s, g: 1),
        _SLOPE + " is left out; multiply the gradient by {formula}",
    ),
    Mistake(
        _having(Network.activations, lambda s: s.curve.of_input),
        _slope(lambda s, g: s.curve.of_input(s.a)),
        "the {activation} {at} is applied twice: its derivative is given {a}, which has been "
        "through the {activation} already; use {formula}",
    ),
    Mistake(
        _having(Network.activations, lambda s: s.curve.of_output),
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
        _having(Network.activations, lambda s: s.kind == "ReLU"),
        _slope(lambda s, g: g > 0),
        "the mask of the ReLU {at} is taken from the gradient, not from its input; use {formula}",
    ),
    Mistake(
        _either(Network.activations, "sigmoid", "tanh"),
        _slope(lambda s, g: CURVES[s.variant].of_output(s.a)),
        "the formula for " + _SLOPE + " is wrong: it is that of the {variant}; use {formula}",
    ),
    Mistake(Network.softmaxes, _softmax(lambda s, g: g * s.a * (1 - s.a)), _DIAGONAL),
    Mistake(scalars.logits, lambda net, s, g: -s.off_diagonal(g), _DIAGONAL),
    Mistake(
        Network.softmaxes,
        _softmax(lambda s, g: g),
        _SLOPE + " is left out; send back p * (g - sum(g * p)) for output p and gradient g",
    ),
    Mistake(
        Network.softmaxes,
        _softmax(lambda s, g: s.back(g) * s.a * (1 - s.a)),
        _SLOPE + " is multiplied in twice; p - y is the gradient of {z} already",
    ),
    # The way back through a weight
    Mistake(
        _having(Network.matrices, lambda s: len(s.matrix) == s.matrix.shape[1]),
        _link(lambda s, g: s.back(g, s.matrix.T)),
        "{weight} is transposed the wrong way in the backward step {line}; going back takes the "
        "transpose of the matrix that went forward",
    ),
    Mistake(
        Network.matrices,
        _link(lambda s, g: s.back(g, s.matrix.reshape(s.matrix.T.shape).T)),
        "{weight} is reshaped, not transposed, in the backward step {line}; use its .T",
    ),
    Mistake(
        _either(Network.matrices, *_END),
        _link(lambda s, g: s.back(s.with_unit(g, _END[s.variant], alone=True))),
        _ONE_UNIT,
    ),
    Mistake(
        _either(Network.matrices, *_END),
        _link(lambda s, g: s.back(s.with_unit(g, _END[s.variant], alone=False))),
        _ONE_DELTA,
    ),
    Mistake(_either(Network.fans, *_END), _all_but_one_path, _ONE_UNIT),
    Mistake(_either(Network.fans, *_END), _one_delta_for_all, _ONE_DELTA),
    # Biases
    Mistake(
        Network.spread_biases,
        lambda net, s, g: g(s.result),
        "the gradient of the bias {source} {line} is not summed over the batch; sum it over the "
        "axis of the samples",
        carried=False,
    ),
    Mistake(
        _axes,
        lambda net, s, g: g(s.result).sum(s.variant),
        "the gradient of the bias {source} {line} is summed over the wrong axes, {variant}; sum "
        "it over the axis of the samples alone",
        carried=False,
    ),
    Mistake(
        _either(Network.spread_biases, *_END),
        _one_sample,
        "the gradient of the bias {source} {line} is not summed over the batch: it is the "
        "{variant} sample's alone; sum it over the axis of the samples",
        carried=False,
    ),
    # Paths that are lost
    Mistake(Network.statistics, _cut, _CONSTANTS),
    Mistake(scalars.statistics, _cut, _CONSTANTS),
    Mistake(Network.fused_norms, _fixed_statistics, _CONSTANTS),
    Mistake(
        Network.distinct_terms,
        _cut,
        "a term of the loss is dropped from the gradient: {part} {line}; add its derivative too",
    ),
    Mistake(
        Network.lookups,
        _last_write_wins,
        "a repeated index into {source} {line} keeps only its last gradient, as d[i] += g "
        "overwrites; np.add.at(d, i, g) adds them all up",
    ),
    Mistake(
        _either(lambda net: net.forks, *_END),
        _all_but_one_path,
        "the gradient of {source} is overwritten where it should add up: only that of its "
        "{variant} use {kept_line} is kept; accumulate with +=",
    ),
    Mistake(
        Network.single_paths,
        lambda net, s, g: -net.along(s, [s.paths[s.variant]], g),
        "the gradient of {source} lacks the share of one of its uses {line}; the gradients of all "
        "uses add up, so accumulate with +=",
    ),
    # Right numbers in the wrong place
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
        _having(Network.weighings, lambda s: s.source.shape == s.source.shape[::-1]),
        lambda net, s, g: _share(net, s, g).T - _share(net, s, g),
        _TRANSPOSED,
    ),
    # Signs and factors that enter on the way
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
    Mistake(lambda net: net.links, _passing, "the gradient {through} {scaled}", "factor"),
    Mistake(
        lambda net: net.spans,
        _passing,
        "the gradient through the {activation} {at} {scaled}",
        "factor",
    ),
    Mistake(Network.claimed, _arriving, _SCALED, "factor"),
    Mistake(Network.weighings, _share, _SCALED, "factor"),
    Mistake(
        _either(lambda net: net.links, "own", "whole"),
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
