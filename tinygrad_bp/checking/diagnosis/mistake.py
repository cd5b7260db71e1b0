"""What an entry of the catalogue is, and the parts that several entries are made of."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

from tinygrad_bp.checking.diagnosis.graph import Gradients, Step, op_name
from tinygrad_bp.checking.diagnosis.steps import Fork, Network
from tinygrad_bp.checking.inputs import Array

Steps = Callable[[Network], Iterable[Step]]
Error = Callable[[Network, Any, Gradients], Any]

END = {"first": 0, "last": -1}


@dataclass(frozen=True)
class Mistake:
    """One way to go wrong.

    steps     where it can be made: a method of Network, or `through("mul")` for each use of an op
    error     what it adds to the gradient of a step's source. It is a function of the network
              `net`, the step `s`, and `g`, which gives the gradient of any later node.
    sentence  what happened and, after a semicolon, the fix; `wording.py` lists its {blanks}
    unknown   what the error is in proportion to, if that has to be found from the user's numbers
    carried   false if the mistake is not passed on; `error` then gives the wrong gradient itself
    """

    steps: Steps
    error: Error
    sentence: str
    unknown: Literal["factor", "rate", None] = None
    carried: bool = True


def through(*names: str) -> Steps:
    """The steps from each op of one of these names back to its inputs."""
    return lambda net: [
        Step(node, parent)
        for node in net.nodes
        if op_name(node) in names
        for parent in net.parents[node]
    ]


def having(steps: Steps, test: Callable[[Any], object]) -> Steps:
    """Those of the steps that pass a test."""
    return lambda net: filter(test, steps(net))


def either(steps: Steps, *variants: Any) -> Steps:
    """Each step once in each variant."""
    return lambda net: [replace(s, variant=variant) for variant in variants for s in steps(net)]


def instead(wrong: Callable[[Any, Array], Any]) -> Error:
    """The error of a step that sends back `wrong(step, gradient of its result)`."""
    return lambda net, s, g: wrong(s, g(s.result)) - net.passed(s, g)


def all_but_one_path(net: Network, s: Fork, g: Gradients) -> Array:
    """The error of keeping only the first or the last use of a value."""
    return net.along(s, [s.paths[END[s.variant]]], g) - g(s.source)
