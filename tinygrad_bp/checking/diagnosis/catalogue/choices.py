"""Steps that choose among entries, or reorder them, and are taken back as if they did not."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from tinygrad_bp.checking.diagnosis.graph import Gradients, Step, op_name
from tinygrad_bp.checking.diagnosis.mistake import Mistake, either, having, instead, through
from tinygrad_bp.checking.diagnosis.spans import Span, sole_sources
from tinygrad_bp.checking.diagnosis.steps import Network
from tinygrad_bp.checking.inputs import Array
from tinygrad_bp.engine import unbroadcast
from tinygrad_bp.ops.reductions import with_axes_kept


def _masks(net: Network) -> list[Step]:
    """Products with data that is partly zero, as in dropout. Those of a ReLU are its slope."""
    return [
        step
        for step in filter(_keeps_shape, through("mul")(net))
        if None in step.result.parents
        and step.result not in net.span_of
        and not net.share(step.result, step.source, np.ones(step.result.shape)).all()
    ]


def _keeps_shape(step: Step) -> bool:
    return step.result.shape == step.source.shape != ()


def _to_every_entry(step: Step, gradient: Array) -> Array:
    kept = with_axes_kept(gradient, step.source, step.result.options["axis"])
    return np.broadcast_to(kept, step.source.shape)


def _piecewise(net: Network) -> Iterator[Span]:
    """Functions of one value that have two formulas, as Huber's loss has, and are no activation."""
    value = net.recording.value
    for node in net.nodes:
        if op_name(node) == "where" and node not in net.span_of and all(node.parents[1:]):
            for source, inside in itertools.islice(sole_sources(net, node), 1):
                yield Span(node, source, inside, value(source), value(node))


def _one_branch(span: Span, gradient: Array) -> Array:
    branch = span.result.parents[1 if span.variant == "first" else 2]
    assert branch is not None
    return replace(span, result=branch).back(unbroadcast(gradient, branch.shape))


def _reordered_again(net: Network, s: Step, g: Gradients) -> Any:
    assert s.result.op is not None
    return s.result.op.forward(g(s.result), **s.result.options) - net.passed(s, g)


_reorderings = having(Network.lookups, _keeps_shape)
_UNDO = "; send each entry back to where it came from: d[order] = g"

MISTAKES = [
    Mistake(
        _masks,
        instead(lambda s, g: g),
        "the mask that {source} is multiplied by {line} is left out; multiply the gradient by the "
        "same mask, with its scale",
    ),
    Mistake(
        through("max", "min"),
        instead(_to_every_entry),
        "the gradient of a maximum or minimum {line} goes to every entry; send it only to the "
        "entry that was chosen",
    ),
    Mistake(
        either(_piecewise, "first", "second"),
        instead(_one_branch),
        "the derivative of the {variant} branch of the where {line} is used for every entry; "
        "choose between the two derivatives by the same condition",
    ),
    Mistake(
        _reorderings,
        instead(lambda s, g: g),
        "the gradient of {source} is left in the order that its entries were put in {line}" + _UNDO,
    ),
    Mistake(
        _reorderings,
        _reordered_again,
        "the gradient of {source} is reordered a second time {line}, as by g[order]" + _UNDO,
    ),
]
