"""Saying a mistake in the user's own names and line numbers.

These are the blanks that a sentence may have.

of any step       {source} by name, {line} as "(line 7)", {variant}
of an activation  {activation}, {at} as "at a1 (line 7)", {z}, {a}, {formula} of its slope
of a Link         {weight}, {through}
of a Fork         {through}, {kept_line} of its first or last use
of an unknown     {amount}, and for a factor {scaled}, as "has the wrong sign; negate it"
of a few entries  {part} of the loss, the {statistics} that {are} constant, the swapped {pair}
"""

from __future__ import annotations

import math
from dataclasses import replace

from tinygrad_bp.checking.diagnosis.graph import Step
from tinygrad_bp.checking.diagnosis.replay import Replay
from tinygrad_bp.checking.diagnosis.spans import Span
from tinygrad_bp.checking.diagnosis.steps import Fork, Link, Network
from tinygrad_bp.engine import Node


def sentence(replay: Replay, step: Step) -> str:
    """The mistake's sentence, said of one of its steps."""
    net = replay.net
    line = _line(net, step)
    words = {
        "line": line,
        "at": line,
        "source": net.name(step.source) or _unnamed(net, step.source),
        "variant": step.variant,
        "amount": f"{abs(replay.amount):.4g}",
    }
    if replay.mistake.unknown == "factor":
        words["scaled"] = _scaled(net, 1 + replay.amount, step.source == net.loss)
    if isinstance(step, Span):
        words |= _of_span(net, step)
    if isinstance(step, Link):
        words["weight"] = net.name(step.weight) or "the weight"
        words["through"] = f"on the way back through {words['weight']} {line}"
    if isinstance(step, Fork) and step.variant in ("first", "last"):
        kept = step.paths[0 if step.variant == "first" else -1][0]
        words["kept_line"] = _line(net, replace(step, result=kept))
        words["through"] = f"at {words['source']} {line}"
    kinds = {other.kind for other in replay.steps}
    alone = len(kinds) == 1 and step.kind in ("mean", "variance")
    words["statistics"] = step.kind if alone else "mean and variance"
    words["are"] = "is" if alone else "are"
    penalised = any(term.kind == "penalty" for term in net.terms)
    part = "the loss on the data" if penalised else "a part of the loss"
    words["part"] = net.name(step.source) or ("the penalty" if step.kind == "penalty" else part)
    words["pair"] = " and ".join(str(net.name(other.source)) for other in replay.steps)

    text = " ".join(replay.mistake.sentence.format(**words).split())
    layers = {net.layer[other.result] for other in replay.steps}
    if len(layers) > 1 and "{pair}" not in replay.mistake.sentence:
        others = "1 more layer" if len(layers) == 2 else f"{len(layers) - 1} more layers"
        text += f". The same happens in {others}"
    return text


def _line(net: Network, step: Step) -> str:
    call = net.call(step)
    return f"(line {call.line})" if call else ""


def _unnamed(net: Network, node: Node) -> str:
    weight = net.weight_before(node)
    return f"the value after {weight}" if weight else "a value"


def _of_span(net: Network, span: Span) -> dict[str, str]:
    a, z = net.name(span.result), net.name(span.source) if span.sign == 1 else None
    weight = net.weight_before(span.source)
    place = f"at {a}" if a else f"of {z}" if z else f"after {weight}" if weight else ""
    formula = span.curve.formula.format(a=a or "a", z=z or "z")
    if "{a}" in span.curve.formula and not a:
        formula += ", where a is its output"
    elif "{z}" in span.curve.formula and not z:
        formula += ", where z is its input"
    return {
        "activation": span.kind,
        "at": f"{place} {_line(net, span)}",
        "a": a or "the output",
        "z": z or "z",
        "formula": formula or f"the derivative of the {span.kind} at {z or 'its input'}",
    }


def _scaled(net: Network, factor: float, everywhere: bool) -> str:
    """What a factor most likely is: a sign, the N of a mean, or just a number."""
    size = abs(factor)
    if math.isclose(factor, -1, rel_tol=1e-5):
        if not everywhere:
            return "has the wrong sign; negate it"
        return (
            "has the wrong sign; start from prediction - target, or, if you keep negated deltas "
            "and add them to the weights, pass their negatives"
        )
    sign = "has the wrong sign and " if factor < 0 else ""
    ratio = max(size, 1 / size)
    count = round(ratio)
    is_count = count in net.counts and math.isclose(ratio, count, rel_tol=1e-5)
    small = f"{sign}is too {'large' if size > 1 else 'small'} by a factor of {ratio:.6g}"
    if is_count and count > 2 and size < 1:
        if net.divides_by(count):
            return f"{sign}is divided by N = {count} twice; apply the 1/N of the mean only once"
        return f"{sign}has an extra 1/N, with N = {count}; the loss is a sum, so do not average"
    if is_count and count > 2 and net.divides_by(count):
        return f"{sign}is missing the 1/N of the mean, with N = {count}; divide by it"
    advice = f"{'divide' if size > 1 else 'multiply'} it by {math.copysign(ratio, factor):.6g}"
    if is_count and count == 2:
        advice += f" (the 2 of a square, or {'a missing' if size > 1 else 'an extra'} 1/N)"
    return f"{small}; {advice}"
