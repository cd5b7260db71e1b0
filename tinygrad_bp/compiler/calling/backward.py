"""Results that still have a graph: one node stands for the whole call, and runs machine code."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from tinygrad_bp.compiler.calling.layout import Array, Layout
from tinygrad_bp.compiler.calling.stand_ins import StandIn
from tinygrad_bp.compiler.native.launch import DONE, Operand, Starter
from tinygrad_bp.compiler.native.target import Target
from tinygrad_bp.compiler.program import Program
from tinygrad_bp.compiler.refusal import Untraceable
from tinygrad_bp.compiler.tracing.trace import Trace
from tinygrad_bp.engine import Dropped, JointOp, Node, ancestors, backpropagate, mode, no_grad
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import PRIVATE
from tinygrad_bp.value.views import current_node


class Backward:
    """The backward pass of a call, from the gradients of its live results to its tensors'."""

    def __init__(self, trace: Trace, live: dict[int, Node], stand_ins: Sequence[StandIn]) -> None:
        """Trace it. This belongs inside the dry run, and `split` after it."""
        trace.mark()
        self._seeds = [trace.input(np.zeros(node.shape, node.dtype)) for node in live.values()]
        for stand_in in stand_ins:
            stand_in.forget_hooks()  # the real nodes run them
        outside = set(stand_ins)

        def step(node: Node, gradient: Any) -> list[tuple[Node, Any]]:
            return [] if node in outside else trace.send_back(node, gradient)

        seeds = dict(zip(live.values(), self._seeds, strict=True))
        with no_grad(), np.errstate(all="ignore"):
            passed = backpropagate(seeds, step, outside.__contains__)
            found = {node: gradient for node, gradient in passed if node in outside}
        self._gradients = [trace.hold(found[node]) for node in stand_ins if node in found]
        self._results = list(live)
        self._dropped = [Dropped(gradient) for gradient in self._gradients]
        self._places = [place for place, node in enumerate(stand_ins) if node in found]
        # For each gradient, which results have a share in it.
        behind = [set(ancestors([node])) for node in live.values()]
        self._sources = [
            [which for which, nodes in enumerate(behind) if stand_ins[place] in nodes]
            for place in self._places
        ]
        self._lock = threading.Lock()
        self._starter: Starter | None = None

    def split(
        self,
        trace: Trace,
        outputs: list[Any],
        stand_ins: Sequence[StandIn],
        numbers: Sequence[int],
        target: Target | None,
    ) -> tuple[Any, list[Layout]]:
        """Keep the backward graph. Returns the forward one, and the buffers that it saves."""
        forward, self._graph, saved = trace.split(outputs, self._seeds, self._gradients)
        self._target, self._numbers = target, numbers
        self._saved = [Layout.dense(np.empty(size, dtype)) for size, dtype in saved]
        self._outputs = [Layout.dense(gradient.shadow) for gradient in self._gradients]
        self._makers = [layout.maker() for layout in self._outputs]
        self._seed_inputs: dict[Any, Layout] = {
            seed.memory.input: Layout.of(seed.shadow) for seed in self._seeds
        }
        del self._seeds, self._gradients

        read = self._graph.read
        self._read = [place for place, node in enumerate(stand_ins) if node.input in read]
        self._inputs = [(stand_ins[place].input, stand_ins[place].layout) for place in self._read]
        if any(node.before is not None and node.before_input in read for node in stand_ins):
            raise Untraceable("its backward pass reads a .grad")
        return forward, self._saved

    def attach(
        self, values: list[Any], tensors: Sequence[Tensor], saved: list[Array], numbers: Array
    ) -> None:
        """Give the live results among `values` their graph.

        A node has one result. So each of ours has a node that only hands its gradient to the
        call's node, whose own gradient says which results have done so in this pass.
        """
        arrays: list[Any] = [np.zeros(len(self._results))]
        versions = [PRIVATE]
        for place, (_, layout) in zip(self._read, self._inputs, strict=True):
            array, version = tensors[place]._array, tensors[place]._version
            version.saved = True
            arrays.append(layout.copy(array) if version.exposed else array)
            versions.append(PRIVATE if version.exposed else version)
        read = range(len(arrays))
        parents: list[Node | None] = [None] * len(self._read)
        parents += [current_node(tensors[place]) for place in self._places]
        arrays += self._dropped
        versions += [PRIVATE] * len(self._dropped)

        seeds: dict[int, Array] = {}
        call = Node(_CALL, parents, arrays, versions, read, {"kept": (self, seeds, saved, numbers)})
        for which, output in enumerate(self._results):
            result = values[output]
            options = {"which": which, "kept": seeds}
            pair = [result._array, arrays[0]]
            result._node = Node(_RESULT, [call], pair, [result._version, PRIVATE], (), options)

    def gradients(
        self, used: set[int], inputs: Sequence[Array], seeds: dict[int, Any], *kept: Any
    ) -> list[Array | None]:
        """For each parent of the call's node, its gradient."""
        saved, numbers = kept
        arrays = list(inputs[: len(self._read)])
        for which, layout in enumerate(self._seed_inputs.values()):
            seed: Any = seeds.pop(which) if which in used else 0
            fits = type(seed) is np.ndarray and seed.strides == layout.strides
            arrays.append(seed if fits else layout.copy(seed))
        gradients = [make() for make in self._makers]
        with self._lock:
            starter = self._starter = self._starter or self._compile()
            starter.numbers[:] = numbers
            outcome = starter.start([*arrays, *saved, *gradients])
        if outcome != DONE:
            raise RuntimeError(
                "the backward pass of a compiled function branches on its data, and has gone "
                "another way than when it was compiled. Compile the whole step, with backward() "
                "inside it, or call the function without compile()."
            )
        pairs = zip(gradients, self._sources, strict=True)
        shares = [None if used.isdisjoint(sources) else share for share, sources in pairs]
        return [*[None] * len(self._read), *shares]

    def _compile(self) -> Starter:
        program = Program(self._graph, self._target)
        last = [*self._saved, *self._outputs]
        first = len(program.bases) - len(last)
        operands = [
            Operand(1 + number, layout)
            for number, layout in [*self._inputs, *self._seed_inputs.items()]
        ]
        operands += [Operand(first + place, layout) for place, layout in enumerate(last)]
        return Starter(program, operands, numbers=self._numbers)


def _no_forward(*inputs: Any, **options: Any) -> NoReturn:
    raise RuntimeError("a compiled call cannot be computed again; leave compile() out for this")


def _hand_over(g: Any, y: Any, call: Any, *, needed: Any, which: int, kept: Any = None) -> Any:
    if mode.recording:
        raise RuntimeError(
            "create_graph=True cannot go through the result of a compiled function. Compile the "
            "whole step, with the call to grad() or backward() inside it, or leave compile() out."
        )
    if kept is not None:  # or else the call's node has been released too, and will say so
        kept[which] = g
    flags = np.zeros(call.shape)
    flags[which] = 1
    return [flags]


def _send_back(flags: Array, y: Any, *inputs: Any, needed: Any, kept: Any) -> Any:
    backward, *rest = kept
    used = {which for which, flag in enumerate(flags.tolist()) if flag}
    return backward.gradients(used, inputs, *rest)


_RESULT = JointOp("compiled_result", _no_forward, _hand_over, reads="")
_CALL = JointOp("compiled_function", _no_forward, _send_back, reads="")
