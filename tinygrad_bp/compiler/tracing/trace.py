"""One dry run: its inputs, its checks, and what the library asks of it through `mode.tracer`."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Sequence
from itertools import islice
from typing import Any, NoReturn, Self

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tinygrad_bp import engine
from tinygrad_bp.compiler.graph import Call, Graph, Input, Node, clock
from tinygrad_bp.compiler.passes.splitting import split
from tinygrad_bp.compiler.refusal import Untraceable
from tinygrad_bp.compiler.tracing import dispatch, primitives
from tinygrad_bp.compiler.tracing.dispatch import is_tracer, shadows, view_of
from tinygrad_bp.compiler.tracing.indexing import ShapeDependsOnData
from tinygrad_bp.compiler.tracing.kernels import LOWERINGS, PLAIN
from tinygrad_bp.compiler.tracing.memory import Memory
from tinygrad_bp.compiler.tracing.tracer import Tracer
from tinygrad_bp.engine import Op, mode
from tinygrad_bp.ops.patches import Patches
from tinygrad_bp.value import Tensor


class Trace:
    """Inside `with trace:`, every new Tensor of this thread holds a Tracer."""

    def __init__(self) -> None:
        self.effects: dict[Node, None] = {}  # the checks and Calls, in order and each once
        self.on_backward: Callable[[], None] = lambda: None
        self._inputs: list[tuple[Input, Memory]] = []
        self._generators: dict[Any, Any] = {}  # the copy of each that the dry run draws from
        self._failure: Untraceable | None = None
        self._in_op = self._sealed = False
        self._backward_began = 0

    def input(self, given: Any) -> Tracer:
        """The next numbered input: an array, or a float that each call reads afresh."""
        array = np.asarray(given)
        block = Memory(array)
        start, entries = block.locate(array).offset, block.entries().copy()
        writeable = array.flags.writeable
        shadow = as_strided(entries[start:], array.shape, array.strides, writeable=writeable)
        is_data = isinstance(given, np.ndarray)
        node = Input(entries.size, primitives.storable(array.dtype), start, from_data=is_data)
        memory = Memory(shadow, node)
        memory.input = len(self._inputs)
        self._inputs.append((node, memory))
        tracer = Tracer(shadow if is_data else given, memory, self)
        tracer.original = given
        return tracer

    def __enter__(self) -> Self:
        self._quiet = np.errstate(all="ignore")
        self._quiet.__enter__()
        mode.tracer = self
        return self

    def __exit__(self, kind: Any, *error: object) -> None:
        mode.tracer = None
        self._quiet.__exit__(None, None, None)
        if kind is None and self._failure:  # the traced code caught it, and went another way
            raise self._failure

    # What tracers ask

    def refuse(self, reason: str) -> NoReturn:
        """Give up."""
        self._failure = Untraceable(reason)
        raise self._failure

    def require_open(self) -> None:
        """Refuse a tracer that a function found by itself, while it runs on shadows."""
        if self._sealed:
            self.refuse("a function that runs in NumPy uses tensors")

    def check(self, condition: Any, wanted: bool = True) -> None:
        """Let the machine code go on only if every entry is as wanted."""
        if dispatch.varies(condition):
            self.effects[primitives.checked(view_of(condition, bool), wanted)] = None

    def branch(self, condition: Tracer, outcome: bool) -> None:
        """Note which way an `if` went."""
        if self._in_op and view_of(condition).node.from_data:
            self.refuse("an op branches on its data")
        self.check(condition, outcome)

    def on_shadows(
        self, function: Callable[..., Any], args: Any, kwargs: Any, writes: bool = False
    ) -> Any:
        """Run a function on this call's numbers, in such a way that it can do nothing else."""
        args, kwargs = shadows((args, kwargs))
        arrays = [x for x in dispatch.leaves((args, kwargs)) if isinstance(x, np.ndarray)]
        locked = [] if writes else [array for array in arrays if array.flags.writeable]
        views = {id(array): array.view() for array in locked}
        for view in views.values():
            view.flags.writeable = False
        args, kwargs = dispatch.replaced((args, kwargs), lambda x: views.get(id(x), x))
        self._sealed = True
        try:
            return function(*args, **kwargs)
        except Exception as error:
            self._failure = Untraceable(f"it catches an error that may depend on data: {error!r}")
            raise
        finally:
            self._sealed = False

    # What the library asks

    def owns(self, thing: Any) -> bool:
        """Whether it is one of this trace's tracers."""
        return is_tracer(thing) and thing.trace is self

    def hold(self, array: Any, exposed: bool = False) -> Tracer:
        """The tracer for a new Tensor to hold."""
        self.require_open()
        if self.owns(array):
            if isinstance(array.shadow, np.ndarray):
                held: Tracer = array
                return held
            return dispatch.standing_for(np.array(array.shadow), view_of(array))
        memory = Memory(np.asarray(array))
        memory.exposed = exposed
        return Tracer(memory.array, memory)

    def apply(self, op: Op, operands: Any, inputs: Any, options: dict[str, Any]) -> Any:
        """`forward`, for the arrays and numbers that these operands hold."""
        held = [operand._array for operand in operands if isinstance(operand, Tensor)]
        if not all(map(self.owns, held)):
            self.refuse("it uses a tensor that could not be found beforehand")
        return self.forward(op, *inputs, **options)

    def forward(self, op: Op, /, *inputs: Any, **options: Any) -> Any:
        """op.forward: traced if it can be, and otherwise left to NumPy."""
        self.require_open()
        if op.view:
            return PLAIN.get(op, op.forward)(*inputs, **options)
        if not dispatch.varies([inputs, options]):
            return dispatch.on_constants(op.forward, inputs, options)
        if op in LOWERINGS:
            return dispatch.run(op.forward, LOWERINGS[op], *inputs, **options)
        # An op that needs NumPy for a part is left to it whole, and so keeps its NumPy tricks.
        output = self._attempt(PLAIN.get(op, op.forward), op.forward, inputs, options, op.keeps)
        if self._in_op:
            return output
        # Dropout, view() and contiguous() can tell the layout, so it must be that of the real op.
        real = self.on_shadows(op.forward, inputs, options)
        if op.keeps:
            return dispatch.standing_for(real[0], view_of(output[0])), output[1]
        return dispatch.standing_for(real, view_of(output))

    def send_back(self, node: engine.Node, gradient: Any, needed: Any = None) -> Any:
        """Node.send_back: traced if it can be, and otherwise left to NumPy."""
        self.on_backward()
        op = node.op
        assert op is not None

        def gradients(g: Any, values: Any, needed: Any, options: Any) -> list[Any]:
            shares = op.gradients(g, values, needed, options)
            return [np.asarray(share) if type(share) is Patches else share for share in shares]

        def traced(g: Any, values: Any, needed: Any, options: Any) -> Any:
            arguments = (self.hold(g), values, list(map(bool, needed)), options)
            return self._attempt(gradients, gradients, arguments, {}, in_part=True)

        twin = copy.copy(node)
        twin.op = copy.copy(op)
        vars(twin.op)["gradients"] = traced
        return twin.send_back(gradient, needed)

    def draw(self, function: Callable[..., Any], generator: Any, *args: Any, **kwargs: Any) -> Any:
        """A random draw, which every call makes anew. The dry run leaves the stream as it is."""
        self.require_open()
        plain_args, plain_kwargs = shadows((args, kwargs))
        mode.tracer = None
        try:
            if generator not in self._generators:
                self._generators[generator] = copy.copy(generator)
            result = function(self._generators[generator], *plain_args, **plain_kwargs)
        finally:
            mode.tracer = self
        return dispatch.left_to_numpy(self, function, (generator, *args), kwargs, result, generator)

    def _attempt(self, traced: Any, plain: Any, args: Any, kwargs: Any, in_part: bool) -> Any:
        """Call `traced`, or else leave `plain` to NumPy. `in_part` lets the first use NumPy too."""
        effects, failure, in_op = len(self.effects), self._failure, self._in_op
        self._in_op = True
        try:
            result = traced(*args, **kwargs)
            added = islice(reversed(self.effects), len(self.effects) - effects)
            if in_part or Call not in map(type, added):
                return result
        except ShapeDependsOnData:
            raise
        except (Untraceable, Exception):  # if the input is at fault, `plain` raises again
            self._failure = failure
        finally:
            self._in_op = in_op
        while len(self.effects) > effects:
            self.effects.popitem()
        result = self.on_shadows(plain, args, kwargs)
        return dispatch.left_to_numpy(self, plain, args, kwargs, result)

    # The graph

    def graph(self, outputs: Sequence[Tracer], late: Collection[int] = ()) -> Graph:
        """All that the run computed. Outputs numbered in `late` wait for all the checks."""
        inputs: list[Node] = [node for node, _ in self._inputs]
        updates = {
            number: memory.node
            for number, (node, memory) in enumerate(self._inputs)
            if memory.node is not node and memory.node is not None
        }
        return Graph(inputs, list(map(_node_of, outputs)), updates, list(self.effects), late)

    def mark(self) -> None:
        """Note that the forward part ends here, for `split`."""
        self._backward_began = next(clock)

    def split(
        self, outputs: Sequence[Tracer], seeds: Sequence[Tracer], gradients: Sequence[Tracer]
    ) -> tuple[Graph, Graph, list[tuple[int, np.dtype[Any]]]]:
        """The graphs before and after `mark`, and the size and dtype of what passes between.

        That comes as more outputs of the first, and as more inputs of the second.
        """
        starts = [view_of(seed).node for seed in seeds]
        ends = list(map(_node_of, gradients))
        forward, backward, saved = split(self.graph(outputs), ends, starts, self._backward_began)
        return forward, backward, [(node.size, node.dtype) for node in saved]


def _node_of(tracer: Tracer) -> Node:
    """The tracer's entries, laid out as np.empty_like lays them out."""
    order = dispatch.order_of(np.empty_like(tracer.shadow))
    node: Node = primitives.laid_out(view_of(tracer), order).node
    return node
