"""Paths from the loss whose share of a gradient is lost."""

from __future__ import annotations

from typing import Any

import numpy as np

from tinygrad_bp.checking.diagnosis import scalars
from tinygrad_bp.checking.diagnosis.graph import Gradients, Step
from tinygrad_bp.checking.diagnosis.mistake import (
    END,
    Mistake,
    all_but_one_path,
    either,
)
from tinygrad_bp.checking.diagnosis.steps import Network
from tinygrad_bp.checking.inputs import Array

_CONSTANTS = (
    "the {statistics} of the normalisation {line} {are} taken as constant; statistics depend on "
    "the input, so send the gradient back through them too"
)


def _cut(net: Network, s: Step, g: Gradients) -> Array:
    return -g(s.source)


def _last_write_wins(net: Network, s: Step, g: Gradients) -> Array:
    kept = np.zeros(s.source.shape)
    assert s.result.op is not None
    places = s.result.op.forward(np.arange(kept.size).reshape(kept.shape), **s.result.options)
    kept.flat[places.ravel()] = g(s.result).ravel()
    return kept - net.passed(s, g)


def _fixed_statistics(net: Network, s: Step, g: Gradients) -> Any:
    weight, (_, inverse_std, _, _) = s.result.values[2], s.result.options["kept"]
    direct = g(s.result) * (1 if weight is None else weight) * inverse_std
    return direct - net.passed(s, g)


MISTAKES = [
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
        either(lambda net: net.forks, *END),
        all_but_one_path,
        "the gradient of {source} is overwritten where it should add up: only that of its "
        "{variant} use {kept_line} is kept; accumulate with +=",
    ),
    Mistake(
        Network.single_paths,
        lambda net, s, g: -net.along(s, [s.paths[s.variant]], g),
        "the gradient of {source} lacks the share of one of its uses {line}; the gradients of all "
        "uses add up, so accumulate with +=",
    ),
]
