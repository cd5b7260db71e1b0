"""What a function returned in its dry run, as a recipe for making the same from real arrays."""

from __future__ import annotations

from collections import Counter, OrderedDict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import numpy as np

from tinygrad_bp.compiler.calling.layout import Array, Layout
from tinygrad_bp.compiler.calling.stand_ins import StandIn
from tinygrad_bp.compiler.refusal import Untraceable
from tinygrad_bp.compiler.tracing.tracer import Tracer
from tinygrad_bp.engine import Node, ancestors, set_grad_enabled
from tinygrad_bp.value import Tensor, dtypes
from tinygrad_bp.value.apply import apply, wrap
from tinygrad_bp.value.devices import device
from tinygrad_bp.value.size import Size
from tinygrad_bp.value.views import current_node

_CONSTANTS = (type(None), int, float, complex, str, bytes, np.generic, Size, dtypes.dtype, device)

_SHARING = "it returns a tensor that shares memory with another; .clone() it"

# Makes one part of the result from the values made so far and the call's tensors.
Maker = Callable[[list[Any], Sequence[Tensor]], Any]


class Results:
    """The recipe, which holds nothing of the dry run.

    converters   for each output of the program, what turns it into a value: a Tensor or a number
    steps        each adds one more value: a view of another, or of one of the call's tensors
    pack         puts the values into the tuples, lists and dicts that were returned
    """

    def __init__(self) -> None:
        self.converters: list[Callable[[Array], Any]] = []
        self.steps: list[Maker] = []
        self.pack: Maker = _constant(None)
        self.single = False  # the one output is all that is returned
        self.refers = False  # it needs the call's tensors

    def convert(self, buffers: Sequence[Array]) -> list[Any]:
        """The value of each output."""
        return [convert(buffer) for convert, buffer in zip(self.converters, buffers, strict=False)]

    def finish(self, values: list[Any], tensors: Sequence[Tensor]) -> Any:
        """What the function returns."""
        for step in self.steps:
            values.append(step(values, tensors))
        return self.pack(values, tensors)


class ResultReader:
    """Writes the recipe for `returned`. `older` has the ids of containers from before the call.

    outputs   the Tracers that the program must give
    memories  the ids of the traced memory that the results lie in
    live      by the number of its output, the node of each that backward() can still go through
    """

    def __init__(self, returned: Any, stand_ins: Sequence[StandIn], older: Collection[int]) -> None:
        self._older = older
        self.results = Results()
        self.outputs: list[Any] = []
        self.live: dict[int, Node] = {}
        self._known: dict[int, Maker] = {}  # by the id of a Tensor or a traced number
        self._owners: dict[int, tuple[Maker, Any]] = {}  # by the id of memory: a tensor, its Tracer

        for place, stand_in in enumerate(stand_ins):
            self._note(stand_in.tensor, _tensor_at(place))
            if stand_in.grad_used and stand_in.grad is not None:
                self._note(stand_in.grad, _grad_at(place))
        parts = {id(part): part for part in _parts(returned)}.values()
        tensors = [part for part in parts if isinstance(part, Tensor)]
        self._sharers = Counter(id(memory_of(tensor)) for tensor in tensors)
        # Of y and y.detach(), y must be the output.
        for tensor in sorted(tensors, key=lambda tensor: not tensor.requires_grad):
            self._tensor(tensor)
        self.results.pack = self._packer(returned)
        made = sum(convert is wrap for convert in self.results.converters)
        self.results.refers = made < len(tensors) or bool(self.results.steps)
        only = len(self.outputs) == 1 and not self.results.refers and not self.live
        self.results.single = only and isinstance(returned, Tensor | int | float)
        self.memories = {*self._sharers, *(id(tracer.memory) for tracer in self.outputs)}

    def _note(self, tensor: Tensor, maker: Maker) -> Maker:
        self._known[id(tensor)] = maker
        self._owners.setdefault(id(memory_of(tensor)), (maker, tensor._array))
        return maker

    def _packer(self, thing: Any) -> Maker:
        kind = type(thing)
        if kind is Tracer:
            return self._number(thing)
        if isinstance(thing, Tensor):
            return self._known[id(thing)]
        if isinstance(thing, _CONSTANTS):
            return _constant(thing)
        if isinstance(thing, list | dict) and id(thing) in self._older:
            raise Untraceable(f"it returns a {kind.__name__} that it did not make; return a copy")
        if kind in (dict, OrderedDict):
            pairs = self._packer(list(thing.items()))
            return lambda values, tensors: kind(pairs(values, tensors))
        if _is_sequence(thing):
            items = [self._packer(item) for item in thing]
            collect = getattr(kind, "_make", kind)
            return lambda values, tensors: collect([item(values, tensors) for item in items])
        raise Untraceable(
            f"it returns a {kind.__name__}, where only tensors, numbers, text and None can be "
            "returned, or tuples, lists and dicts of them"
        )

    def _number(self, tracer: Any) -> Maker:
        if isinstance(tracer.shadow, np.ndarray):
            raise Untraceable("it returns a NumPy array rather than a tensor")
        if isinstance(tracer.shadow, np.generic):
            return self._output(tracer, lambda buffer: buffer[()])
        return self._output(tracer, np.ndarray.item)

    def _tensor(self, tensor: Tensor) -> Maker:
        if id(tensor) in self._known:
            return self._known[id(tensor)]
        node = current_node(tensor)
        if (
            type(tensor) is not Tensor
            or vars(tensor)
            or (node and (node.retains_grad or not node.op))
        ):
            raise Untraceable("it returns a new tensor that has a .grad or attributes of its own")
        node = node if node and _is_live(node) else None
        memory, view = memory_of(tensor), tensor._view
        claimed = memory.input is not None or id(memory) in self._owners

        if view and view.find_source() and (claimed or self._sharers[id(memory)] > 1):
            if node and node.hooks:
                raise Untraceable("it returns a view that has a hook")
            source = self._tensor(view.source)
            maker = self._step(_view_of(source, view.op, view.options, node is not None))
        elif not claimed:
            if node:
                self.live[len(self.outputs)] = node
            maker = self._output(tensor._array, wrap)
        elif id(memory) in self._owners and not node:
            maker = self._step(_detached(tensor._array, *self._owners[id(memory)]))
        else:
            raise Untraceable(_SHARING)
        return self._note(tensor, maker)

    def _output(self, tracer: Any, convert: Callable[[Array], Any]) -> Maker:
        place = len(self.outputs)
        self.outputs.append(tracer)
        self.results.converters.append(convert)
        return lambda values, tensors: values[place]

    def _step(self, step: Maker) -> Maker:
        results, place = self.results, len(self.results.steps)
        results.steps.append(step)
        converters = results.converters  # whose values come first, however many they will be
        return lambda values, tensors: values[len(converters) + place]


def memory_of(tensor: Tensor) -> Any:
    """The traced block of memory that a tensor lies in."""
    tracer: Any = tensor._array
    if type(tracer) is not Tracer:
        raise Untraceable("it hands on a tensor that was not found before the call")
    return tracer.memory


def _parts(thing: Any) -> Iterator[Any]:
    if type(thing) in (dict, OrderedDict):
        yield from _parts(list(thing.items()))
    elif _is_sequence(thing):
        for item in thing:
            yield from _parts(item)
    else:
        yield thing


def _is_sequence(thing: Any) -> bool:
    return type(thing) in (tuple, list) or (isinstance(thing, tuple) and hasattr(thing, "_make"))


def _is_live(node: Node) -> bool:
    """Whether backward() could go through it: nothing on the way is used up or overwritten."""
    try:
        for ancestor in ancestors([node]):
            ancestor.check_values()
    except RuntimeError:
        return False
    return not node.released


def _constant(value: Any) -> Maker:
    return lambda values, tensors: value


def _tensor_at(place: int) -> Maker:
    return lambda values, tensors: tensors[place]


def _grad_at(place: int) -> Maker:
    return lambda values, tensors: tensors[place].grad


def _detached(tracer: Any, owner: Maker, whole: Any) -> Maker:
    """A tensor with no graph, which lies in its owner's array as `tracer` does in `whole`."""
    if tracer is whole:
        return lambda values, tensors: owner(values, tensors).detach()
    offset = tracer.shadow.ctypes.data - whole.shadow.ctypes.data
    (shape, strides, dtype), writeable = Layout.of(tracer.shadow), tracer.shadow.flags.writeable
    start, stop = Layout.of(tracer.shadow).extent()
    inside = offset + start >= 0 and offset + stop <= whole.shadow.nbytes
    if not (inside and whole.shadow.flags.c_contiguous):
        raise Untraceable(_SHARING)

    def detached(values: list[Any], tensors: Sequence[Tensor]) -> Tensor:
        source = owner(values, tensors)
        array: Array = np.ndarray(shape, dtype, source._array, offset, strides)
        array.flags.writeable &= writeable
        return wrap(array, source._version)

    return detached


def _view_of(source: Maker, op: Any, options: dict[str, Any], recorded: bool) -> Maker:
    def view(values: list[Any], tensors: Sequence[Tensor]) -> Tensor:
        with set_grad_enabled(recorded):
            made: Tensor = apply(op, source(values, tensors), **options)
        return made

    return view
