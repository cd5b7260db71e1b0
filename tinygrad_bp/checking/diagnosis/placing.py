"""Where each error enters the user's backward pass, and which errors are only inherited."""

from __future__ import annotations

import linecache
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tinygrad_bp.checking.diagnosis.graph import Step
from tinygrad_bp.checking.diagnosis.naming import find_mistake, first_part
from tinygrad_bp.checking.diagnosis.replay import Claim
from tinygrad_bp.checking.diagnosis.steps import Network
from tinygrad_bp.checking.diagnosis.wording import sentence
from tinygrad_bp.checking.judging import Finding
from tinygrad_bp.checking.recording import Recording
from tinygrad_bp.checking.report import Place
from tinygrad_bp.engine import Node, backpropagate, no_grad


@no_grad()
def diagnose(
    recording: Recording, findings: Sequence[Finding], nodes: Mapping[str, Node]
) -> tuple[str | None, dict[str, Place]]:
    """The sentence that names the first mistake, if one is recognised, and each name's place."""
    places = {name: Place(node, False, None, "") for name, node in nodes.items()}
    claims = _claims(findings, nodes)
    first = next((claim for claim in claims if claim.wrong), None)
    if first is None or first.node not in recording.gradients:
        return None, places

    net = Network(recording, [(claim.name, claim.node) for claim in claims], first.node)
    entries = {claim: net.arrival(claim.node) for claim in claims if claim.wrong}
    inherited = _carried_back(net, claims)
    mistake = None
    if replay := find_mistake(net, claims, first):
        part = first_part(replay)
        step = part.steps[0]
        mistake = sentence(replay, step)
        if step.source != net.loss:
            entries[first] = step
        gradient = part.run()
        inherited |= {claim for claim in entries if claim.matches(gradient(claim.node))}
    for claim, step in entries.items():
        places[claim.name] = _place(net, claim, step, claim in inherited and claim is not first)
    return mistake, places


def _claims(findings: Sequence[Finding], nodes: Mapping[str, Node]) -> list[Claim]:
    given = [
        (quantity, np.asarray(quantity.hand), quantity.automatic, finding.verdict == "fail")
        for finding in findings
        if (quantity := finding.quantity).hand is not None and quantity.automatic is not None
    ]
    sizes = [np.abs(array) for _, hand, right, _ in given for array in (hand, right)]
    largest = max((size[np.isfinite(size)].max(initial=0) for size in sizes), default=0)
    return [
        Claim(
            quantity.name,
            nodes[quantity.name],
            hand,
            right,
            wrong,
            tolerance=max(1e-8, 300 * quantity.epsilon),
            floor=100 * quantity.epsilon * largest + float(np.max(quantity.blur, initial=0)),
        )
        for quantity, hand, right, wrong in given
    ]


def _place(net: Network, claim: Claim, step: Step, inherited: bool) -> Place:
    call = net.call(step)
    if call is None:
        return Place(claim.node, inherited, None, "")
    source = linecache.getline(call.code.co_filename, call.line).strip()
    return Place(claim.node, inherited, call.line, source)


def _carried_back(net: Network, claims: Sequence[Claim]) -> set[Claim]:
    """The claims that follow, by right steps, from the user's own earlier gradients."""
    hands = {c.node: c.hand for c in claims if c.wrong and c.hand.shape == c.right.shape}
    hands |= {claim.node: claim.right for claim in claims if not claim.wrong}

    def step(node: Node, gradient: Any) -> list[tuple[Node, Any]]:
        return net.send_back(node, hands.get(node, gradient))

    arrived = dict(backpropagate({net.loss: np.ones(net.loss.shape)}, step))
    return {c for c in claims if c.wrong and c.node in arrived and c.matches(arrived[c.node])}
