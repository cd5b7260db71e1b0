"""Tensor: an array with its place in the graph, and the list of its methods."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from tinygrad_bp.engine import Node, Version, clock
from tinygrad_bp.ops.products import matmul
from tinygrad_bp.ops.shapes import permute
from tinygrad_bp.value import creation, devices, dtypes, grad_fn, gradients, hooks, printing, random
from tinygrad_bp.value.apply import apply, as_operand
from tinygrad_bp.value.base import Value
from tinygrad_bp.value.functions import (
    bitwise,
    comparison,
    conversion,
    geometry,
    indexing,
    inplace,
    joining,
    matrices,
    products,
    reductions,
    shapes,
    sorting,
)
from tinygrad_bp.value.missing import lacks
from tinygrad_bp.value.size import Size, axis_of
from tinygrad_bp.value.views import View, current_node

T = TypeVar("T", bound="Tensor")


class Tensor(
    Value,
    creation.Methods,
    bitwise.Methods,
    comparison.Methods,
    conversion.Methods,
    geometry.Methods,
    indexing.Methods,
    inplace.Methods,
    joining.Methods,
    matrices.Methods,
    products.Methods,
    reductions.Methods,
    shapes.Methods,
    sorting.Methods,
):
    """A Value that holds an array and behaves as in PyTorch.

    Make one with tensor(data), zeros(...) or randn(...). As in PyTorch, the class itself takes
    either a shape, Tensor(2, 3), or data, Tensor([2, 3]), and gives the default dtype.
    """

    __slots__ = ("_array", "_version", "_node", "_view", "__dict__", "__weakref__")

    _array: NDArray[Any]
    _version: Version
    _node: Node | None  # None if it needs no gradient
    _view: View | None
    _idle_leaf: Node | None = None  # holds .grad and .label while it needs no gradient

    device = devices.CPU
    is_cpu = True
    is_cuda = is_sparse = False
    __pandas_priority__ = 5000  # above a DataFrame's, so that frame + tensor comes to __radd__

    def __new__(cls, *args: Any, device: Any = None) -> Self:
        given = args[0] if args else None
        dtype = given.dtype if isinstance(given, Tensor) else dtypes.get_default_dtype()
        made = creation.from_shape_or_data(args, dtype, device)
        return cast(Self, made) if cls is Tensor else made._alias(cls)

    @staticmethod
    def _of(thing: Any, dtype: Any = None) -> Tensor:
        """A Tensor for a Value, an array, a number or a list of them, with any graph intact.

        Plain numbers are read as `dtype`: by way of float32, 0.1 would become 0.10000000149.
        """
        if isinstance(thing, Tensor):
            return thing
        if isinstance(thing, list | tuple):
            if any(isinstance(x, Value | list | tuple) for x in thing):
                return shapes.stack([Tensor._of(x, dtype) for x in thing] if dtype else thing)
        elif thing is not None and not isinstance(thing, int | float | np.generic):
            return Tensor._of(as_operand(thing))
        return creation.tensor(thing, dtype=dtype)

    def _alias(self, cls: type[T]) -> T:
        """An instance of `cls` on the same memory, outside the graph."""
        alias = object.__new__(cls)
        alias._array, alias._version = self._array, self._version
        alias._node = alias._view = None
        return alias

    # Its place in the graph

    def _own_node(self) -> Node:
        """The node that holds .grad and .label, whether or not the tensor is in a graph."""
        node = current_node(self) or self._idle_leaf
        if node is None:
            node = self._idle_leaf = Node(None, (), [self._array], [self._version], (), {})
        return node

    @property
    def requires_grad(self) -> bool:
        """Whether operations on it are recorded, so that backward can find its gradient."""
        return current_node(self) is not None

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if bool(wanted) == self.requires_grad:
            return
        if not self.is_leaf:
            raise RuntimeError("only a leaf can be frozen; use .detach() on a computed tensor")
        if not self.is_floating_point():
            raise RuntimeError(
                f"only floating-point tensors can require gradients, and this one is "
                f"{self.dtype}. Write 1.0 rather than 1, or convert it with .float()."
            )
        leaf = self._own_node()
        leaf.retains_grad = wanted
        self._node, self._idle_leaf = (leaf, None) if wanted else (None, leaf)
        self._view = None

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set .requires_grad, and return the tensor."""
        self.requires_grad = requires_grad
        return self

    @property
    def is_leaf(self) -> bool:
        """Whether it was made by hand rather than by a recorded operation."""
        node = current_node(self)
        return node is None or node.op is None

    @property
    def grad(self) -> Any:
        """The gradient that backward has added up for it, as a Tensor; at first None."""
        node = self._node or self._idle_leaf
        return None if node is None else node.grad

    @grad.setter
    def grad(self, gradient: Any) -> None:
        if gradient is not None:
            gradient = Tensor._of(gradient, self.dtype)
            if gradient.shape != self.shape or gradient.dtype is not self.dtype:
                raise RuntimeError(
                    f".grad must be like its tensor, {tuple(self.shape)} {self.dtype}, "
                    f"not {tuple(gradient.shape)} {gradient.dtype}"
                )
            if not gradient._array.flags.writeable:
                gradient = gradient.clone()  # backward adds to it
        self._own_node().grad = gradient

    def clear_grad(self, set_to_none: bool = True) -> None:
        """Set .grad back to None, or to zeros."""
        node = self._node or self._idle_leaf
        if node is not None and node.grad is not None:
            node.grad = None if set_to_none else node.grad.detach().zero_()

    @property
    def label(self) -> str:
        """The name that drawings show."""
        return self._own_node().label

    @label.setter
    def label(self, label: str) -> None:
        self._own_node().label = label

    @property
    def data(self) -> Tensor:
        """The same memory, outside the graph. Assign to it to swap the numbers of a weight."""
        return self.detach()

    @data.setter
    def data(self, new: Any) -> None:
        new = Tensor._of(new, self.dtype if self.is_floating_point() else None)
        if new._array is self._array:
            return  # the second half of `w.data -= step`
        if self.requires_grad and not new.is_floating_point():
            raise RuntimeError(f"a tensor that requires grad needs floats, not {new.dtype}")
        node = self._own_node()
        alike = new.shape == node.shape and new._array.dtype == node.dtype
        if node.op is not None and not alike:
            raise RuntimeError("the .data of a computed tensor must keep its shape and dtype")
        self._array, self._version, self._view = new._array, new._version, None
        if node.op is not None:
            return
        if not alike:
            # Graphs made earlier keep the old leaf, whose shape they know.
            node = copy.copy(node)
            same_shape = node.grad is not None and node.shape == new.shape
            node.grad = node.grad.to(new.dtype) if same_shape else None
            node.shape, node.dtype, node.order = new._array.shape, new._array.dtype, next(clock)
            self._node, self._idle_leaf = (node, None) if self._node else (None, node)
        node.values, node.versions = [new._array], [new._version]

    def backward(
        self,
        gradient: Any = None,
        retain_graph: bool | None = None,
        create_graph: bool = False,
        inputs: Any = None,
    ) -> None:
        """Add this tensor's gradient to the .grad of each leaf, and free the graph's buffers.

        Unless the tensor is a single number, `gradient` says how much each entry counts.
        """
        given = None if gradient is None else [gradient]
        gradients.backward(self, given, retain_graph, create_graph, inputs)

    # Its shape and dtype

    @property
    def shape(self) -> Size:
        """The length of each dimension."""
        return Size(self._array.shape)

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return self._array.ndim

    @property
    def dtype(self) -> dtypes.dtype:
        """The type of the entries."""
        return dtypes.dtype_of(self._array.dtype)

    @property
    def T(self) -> Tensor:
        """A view with the dimensions in reverse order."""
        return apply(permute, self, axes=tuple(range(self._array.ndim))[::-1])

    @property
    def mT(self) -> Tensor:
        """A view with the last two dimensions swapped."""
        return self.transpose(-2, -1)

    def size(self, dim: int | None = None) -> Any:
        """The shape, or the length of one dimension."""
        return self.shape if dim is None else self._array.shape[axis_of(dim, self.ndim)]

    def dim(self) -> int:
        """The number of dimensions."""
        return self._array.ndim

    ndimension = dim

    def is_contiguous(self) -> bool:
        """Whether the entries lie in row order in memory."""
        return self._array.flags.c_contiguous

    def element_size(self) -> int:
        """The bytes that one entry takes."""
        return self._array.itemsize

    def stride(self, dim: int | None = None) -> Any:
        """How many entries apart in memory the neighbours along each dimension, or one, are."""
        strides = tuple(step // self._array.itemsize for step in self._array.strides)
        return strides if dim is None else strides[axis_of(dim, self.ndim)]

    def storage_offset(self) -> int:
        """How many entries into its block of memory the first entry lies."""
        block = self._array.base if isinstance(self._array.base, np.ndarray) else self._array
        return (self.data_ptr() - block.ctypes.data) // self._array.itemsize

    def data_ptr(self) -> int:
        """The address of the first entry, which shows whether two tensors share memory."""
        return self._array.ctypes.data

    # Python's protocols

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("a tensor with no dimensions has no len(); use .item() for its number")
        return len(self._array)

    def __iter__(self) -> Iterator[Tensor]:
        return (self[position] for position in range(len(self)))

    def __reversed__(self) -> Tensor:
        return self.flip(0)

    def __contains__(self, number: Any) -> bool:
        return bool((self == number).any())

    def __bool__(self) -> bool:
        return bool(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __index__(self) -> int:
        if self.is_floating_point() or self.numel() != 1:
            raise TypeError("only an integer tensor with one entry can serve as an index")
        return int(self)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if self.ndim == 0 or spec else repr(self)

    def __matmul__(self, other: Any) -> Tensor:
        return apply(matmul, self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return apply(matmul, other, self)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is a leaf of the same class, with the same numbers, gradient and label."""
        state = {name: value for name, value in vars(self).items() if name != "_idle_leaf"}
        grad = None if self.grad is None else self.grad.detach().clone()
        settings = {"requires_grad": self.requires_grad, "grad": grad, "label": self.label}
        return _rebuild, (type(self), self._array), (state, settings)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        if not self.is_leaf:
            raise RuntimeError("a copy of a computed tensor would lose its graph; .detach() it")
        _, _, (state, settings) = self.__reduce__()
        twin = memo[id(self)] = _rebuild(type(self), self._array)
        vars(twin).update(copy.deepcopy(state, memo))
        twin.requires_grad, twin.label = self.requires_grad, self.label
        twin.grad = settings["grad"]
        return twin

    if not TYPE_CHECKING:
        __getattr__ = staticmethod(lacks("Tensor"))

    __iadd__ = inplace.add_
    __isub__ = inplace.sub_
    __imul__ = inplace.mul_
    __itruediv__ = inplace.div_
    __ipow__ = inplace.pow_
    __getitem__ = indexing.getitem
    __setitem__ = indexing.setitem
    __array__ = conversion.as_array
    __repr__ = printing.describe

    # The functions that are also its methods

    bernoulli = random.bernoulli
    bernoulli_ = random.bernoulli_
    multinomial = random.multinomial
    normal_ = random.normal_
    random_ = random.random_
    uniform_ = random.uniform_

    grad_fn = property(grad_fn.grad_fn)
    register_hook = hooks.register_hook
    retain_grad = hooks.retain_grad
    retains_grad = property(hooks.retains_grad)


def _rebuild(cls: type[T], array: NDArray[Any]) -> T:
    return creation.tensor(array)._alias(cls)
