"""Mistakes on the way back through a weight, and in the gradient of a bias."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import replace

from tinygrad_bp.checking.diagnosis.graph import Gradients, Step
from tinygrad_bp.checking.diagnosis.mistake import (
    END,
    Mistake,
    all_but_one_path,
    either,
    having,
    instead,
)
from tinygrad_bp.checking.diagnosis.steps import Fork, Network
from tinygrad_bp.checking.inputs import Array

_NO_SUM = "the sum over the next layer is missing {through}: "
_SUM_FIX = "; add up each next unit's delta times its own weight"
_ONE_UNIT = _NO_SUM + "only the {variant} unit's delta comes back" + _SUM_FIX
_ONE_DELTA = _NO_SUM + "the {variant} delta is multiplied by the sum of the weights" + _SUM_FIX


def _one_delta_for_all(net: Network, s: Fork, g: Gradients) -> Array:
    delta = g(s.paths[END[s.variant]][0])
    return net.along(s, s.paths, lambda node: delta) - g(s.source)


def _axes(net: Network) -> Iterable[Step]:
    for step in net.spread_biases():
        axes = range(len(step.result.shape))
        for count in axes:
            for chosen in itertools.combinations(axes, count + 1):
                yield replace(step, variant=chosen)


def _one_sample(net: Network, s: Step, g: Gradients) -> Array:
    deltas, end = g(s.result), END[s.variant]
    lengths = (1,) * (deltas.ndim - len(s.source.shape)) + s.source.shape
    return deltas[tuple(end if length == 1 else slice(None) for length in lengths)]


MISTAKES = [
    Mistake(
        having(Network.matrices, lambda s: len(s.matrix) == s.matrix.shape[1]),
        instead(lambda s, g: s.back(g, s.matrix.T)),
        "{weight} is transposed the wrong way in the backward step {line}; going back takes the "
        "transpose of the matrix that went forward",
    ),
    Mistake(
        Network.matrices,
        instead(lambda s, g: s.back(g, s.matrix.reshape(s.matrix.T.shape).T)),
        "{weight} is reshaped, not transposed, in the backward step {line}; use its .T",
    ),
    Mistake(
        either(Network.matrices, *END),
        instead(lambda s, g: s.back(s.with_unit(g, END[s.variant], alone=True))),
        _ONE_UNIT,
    ),
    Mistake(
        either(Network.matrices, *END),
        instead(lambda s, g: s.back(s.with_unit(g, END[s.variant], alone=False))),
        _ONE_DELTA,
    ),
    Mistake(either(Network.fans, *END), all_but_one_path, _ONE_UNIT),
    Mistake(either(Network.fans, *END), _one_delta_for_all, _ONE_DELTA),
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
        either(Network.spread_biases, *END),
        _one_sample,
        "the gradient of the bias {source} {line} is not summed over the batch: it is the "
        "{variant} sample's alone; sum it over the axis of the samples",
        carried=False,
    ),
]
