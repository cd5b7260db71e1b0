"""Higher derivatives: the same rules, run on Values rather than arrays, are recorded in turn."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_bp.engine import Dropped, Node, Version
from tinygrad_bp.value.apply import PRIVATE, wrap
from tinygrad_bp.value.scalar_node import ScalarNode


def send_back_recorded(
    node: Node, gradient: Any, needed: Sequence[object] | None = None
) -> list[tuple[Node, Any]]:
    """Node.send_back, with each saved value put back at its place in the graph."""
    if node.op is None:
        return []
    node.check_values()
    twin = copy.copy(node)
    if isinstance(node, ScalarNode):
        twin.values = _as_scalars(node)
    else:
        twin.values = list(map(_as_tensor, node.values, node.versions, [node, *node.parents]))
    if node.op.keeps:
        options = {name: value for name, value in node.options.items() if name != "kept"}
        twin.options = {**options, "kept": node.op.forward(*twin.values[1:], **options)[1]}
    return twin.send_back(gradient, needed)


def _as_tensor(value: Any, version: Version, owner: Node | None) -> Any:
    if owner is None or isinstance(value, Dropped):
        return value
    return wrap(value, None if version is PRIVATE else version, owner)


def _as_scalars(node: ScalarNode) -> list[Any]:
    values = []
    for scalar, saved in zip([node.scalar, *node.scalar._operands], node.values, strict=True):
        if scalar.requires_grad and not np.array_equal(scalar.data, saved, equal_nan=True):
            raise RuntimeError(
                f"the .data of a value in {node} was modified after the forward pass, and "
                "create_graph needs it as it was. Run the forward code again."
            )
        values.append(scalar if scalar.requires_grad else saved)
    return values
