"""A slope formula that is wrong in no known way: the slope that the user's numbers imply."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from tinygrad_bp.checking.diagnosis.graph import Gradients
from tinygrad_bp.checking.diagnosis.mistake import Mistake
from tinygrad_bp.checking.diagnosis.replay import Claim, Replay, groups
from tinygrad_bp.checking.diagnosis.spans import CURVES, Span
from tinygrad_bp.checking.diagnosis.steps import Network
from tinygrad_bp.checking.inputs import Array
from tinygrad_bp.engine import ancestors

_DEGREE = 14

# Slips of the pen in a(1 - a), 1 - a² and the like. One number is enough to recognise these.
_SLIPS: list[Callable[[Array, Array], Array]] = [
    lambda z, a: a * CURVES["sigmoid"].function(1 - z),
    lambda z, a: a,
    lambda z, a: z,
    lambda z, a: 1 - a,
    lambda z, a: a * a,
    lambda z, a: a * (1 + a),
    lambda z, a: 1 + a * a,
    lambda z, a: (1 - a) ** 2,
    lambda z, a: 1.0 * (z <= 0),
    lambda z, a: 1.0 * (z > 0),
]


def wrong_slope(net: Network, claims: Sequence[Claim], first: Claim) -> Replay | None:
    """A replay with the user's slope at one layer's activation, if that is all the error is.

    Any error at all is an elementwise factor of the right gradient. So the activation is blamed
    only if the gradient that reaches it is known to be right, or the factor is a function of z.
    """
    if first.hand.shape != first.right.shape or not np.isfinite(first.hand).all():
        return None
    right = {claim.node for claim in claims if not claim.wrong}
    for span in net.activations():
        if span.source == first.node and span.result in right:
            arriving = span.sign * net.recording.gradient(span.result)
            slopes = span.slope + _ratio(first.hand - first.right, arriving)
            replay = _replay(net, [span], slopes.ravel())
            if first.matches(replay.run()(first.node)):
                return replay

    if not first.hand.any():
        return None  # zeros may have come from any later step
    layers = _layers_after(net)
    return _slipped(net, layers, claims, first) or _smooth(net, layers, claims, first)


def _layers_after(net: Network) -> list[list[Span]]:
    """The activations that the first wrong gradient has come through, the nearest first."""
    layers = []
    for group in groups(net, net.activations()):
        spans = [span for span in group if isinstance(span, Span)]
        one_layer = len({(net.layer[span.result], span.kind) for span in spans}) == 1
        if one_layer and any(span.source in net.after_first for span in spans):
            layers.append(spans)
    return sorted(layers, key=lambda spans: net.layer[spans[0].result])


def _slipped(
    net: Network, layers: list[list[Span]], claims: Sequence[Claim], first: Claim
) -> Replay | None:
    for spans in layers:
        for slip in _SLIPS:
            replay = _replay(net, spans, _joined(slip(span.z, span.a) for span in spans))
            if first.matches(replay.run(net.after_first)(first.node)):
                gradient = replay.run()
                if all(claim.allows(gradient(claim.node)) for claim in claims if not claim.wrong):
                    return replay
    return None


def _smooth(
    net: Network, layers: list[list[Span]], claims: Sequence[Claim], first: Claim
) -> Replay | None:
    claims = [claim for claim in claims if claim.hand.shape == claim.right.shape]
    # The same formula may be wrong again in the layers below, so leave them out at first.
    lowest = min((net.layer[spans[0].result] for spans in layers), default=0)
    below = set(ancestors(span.source for span in net.spans if net.layer[span.result] < lowest))
    near = [claim for claim in claims if claim.node not in below or claim is first]
    for spans in layers:
        for witnesses in [near, claims][: 1 + (len(near) < len(claims))]:
            if fitted := _fitted(net, spans, witnesses):
                return fitted
    return None


def _ratio(top: Array, bottom: Array) -> Array:
    return np.asarray(np.where(bottom == 0, 0, top / bottom))


def _joined(arrays: Any) -> Array:
    return np.concatenate([np.ravel(array) for array in arrays])


def _fitted(net: Network, spans: list[Span], claims: list[Claim]) -> Replay | None:
    """The lowest polynomial that, as the slope, gives the claims with numbers to spare."""
    right = _joined(span.slope for span in spans)
    z, a = _joined(span.z for span in spans), _joined(span.a for span in spans)
    alive = _joined(net.recording.gradient(span.result) for span in spans) != 0
    errors = _joined(
        claim.hand - claim.right if claim.wrong else 0 * claim.right for claim in claims
    )
    evidence = min(len(np.unique(z[alive])), len(np.unique(errors[errors != 0])))
    within = net.downstream(claim.node for claim in claims)
    precision = max(1e-6, max(claim.tolerance for claim in claims) / 10)

    def effect(change: Array) -> Array:
        gradient = _replay(net, spans, right + change).run(within)
        return _joined(gradient(claim.node) - claim.right for claim in claims)

    for basis in _bases(z, a, right):
        effects: list[Array] = []
        for count in range(1, min(basis.shape[1], evidence - 2) + 1):
            effects.append(effect(basis[:, count - 1]))
            design = np.stack(effects, 1)
            if not np.isfinite(design).all():
                break
            weights = np.linalg.lstsq(design, errors, rcond=1e-10)[0]
            left = np.linalg.norm(design @ weights - errors) / np.linalg.norm(errors)
            if left < precision and left ** (evidence - count) < 1e-16:
                return _replay(net, spans, right + basis[:, :count] @ weights)
            if left > 0.7 ** (count - 2):  # a smooth slope is approached much faster
                break
    return None


def _bases(z: Array, a: Array, slope: Array) -> Iterator[Array]:
    """Families of changes to the slope, one function to a column, the simplest first."""

    def polynomials(x: Array, degree: int) -> Array:
        return chebvander((2 * x - x.min() - x.max()) / (np.ptp(x) or 1), degree)

    yield slope[:, None] * polynomials(a, _DEGREE)
    yield np.column_stack([slope, polynomials(a, _DEGREE)])
    sides = np.stack([z > 0, z <= 0], 1)
    yield np.column_stack([slope, (polynomials(z, 3)[..., None] * sides[:, None]).reshape(-1, 8)])
    yield np.column_stack([slope, polynomials(np.tanh(z / 2), _DEGREE)])


def _replay(net: Network, spans: list[Span], slopes: Array) -> Replay:
    """The replay in which the spans have these slopes, laid end to end."""
    parts = np.split(slopes, np.cumsum([span.z.size for span in spans])[:-1])
    slope_of = {span: part.reshape(span.z.shape) for span, part in zip(spans, parts, strict=True)}

    def error(net: Network, span: Span, g: Gradients) -> Any:
        return span.sign * g(span.result) * (slope_of[span] - span.slope)

    # Show the entry that does the most harm, since the numbers say the most about it.
    harm = _joined(np.abs(error(net, span, net.recording.gradient)) for span in spans).argmax()
    z, right = _joined(span.z for span in spans), _joined(span.slope for span in spans)
    yours, digits = round(slopes[harm], 9) + 0.0, 3
    while digits < 9 and f"{yours:.{digits}g}" == f"{right[harm]:.{digits}g}":
        digits += 1
    sentence = (
        "the formula for the slope of the {activation} {at} is wrong: where its input is "
        f"{z[harm]:.3g}, yours gives {yours:.{digits}g} but the slope is {right[harm]:.{digits}g}; "
        "use {formula}"
    )
    return Replay(net, Mistake(Network.activations, error, sentence), spans)
