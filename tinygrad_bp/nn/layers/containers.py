"""Modules that hold other modules, or parameters, by position or by name."""

from __future__ import annotations

import operator
from collections import OrderedDict
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any, Self, SupportsIndex

from tinygrad_bp.nn.attributes import Role, role_of
from tinygrad_bp.nn.module import Module
from tinygrad_bp.nn.parameter import Parameter
from tinygrad_bp.nn.views import describe
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.missing import refuse_pytorch


class _Container(Module):
    """Its items are ordinary attributes, so they are trained and saved like any other members."""

    _item_roles: tuple[str, ...] = ("module",)
    _without_forward = (
        "It only holds its items: call them in your own forward, or write Sequential(*layers)."
    )

    def __len__(self) -> int:
        return len(self._items())

    def _items(self) -> dict[str, Any]:
        return {name: item for name, item in vars(self).items() if self._is_item(name)}

    def _is_item(self, name: str) -> bool:
        return self._role_at(name) in self._item_roles

    def _put(self, name: str, item: Any) -> None:
        self.add_module(name, item)

    def _checked(self, item: Any) -> Any:
        """The item as it will be kept, or an error if it does not belong here."""
        if item is None or isinstance(item, Module):
            return item
        refuse_pytorch(item)
        got, fix = type(item).__name__, "Use a layer such as nn.ReLU(), or subclass nn.Module."
        if isinstance(item, type) and issubclass(item, Module):
            got, fix = f"the class {item.__name__}", f"Write {item.__name__}(), with brackets."
        elif isinstance(item, Tensor):
            fix = "Keep parameters in a ParameterList or a ParameterDict."
        elif isinstance(item, Iterable):
            fix = "Unpack it, as in Sequential(*layers)."
        raise TypeError(f"{type(self).__name__} takes modules, but got {got}. {fix}")


class _OfParameters(_Container):
    """Makes a container take parameters. A plain tensor becomes one."""

    _item_roles = ("parameter", "module")

    def _put(self, name: str, item: Any) -> None:
        self._register(name, item, object, role_of(item) or "parameter")

    def _checked(self, item: Any) -> Any:
        if item is None or role_of(item):
            return item
        refuse_pytorch(item)
        if not isinstance(item, Tensor):
            raise TypeError(
                f"{type(self).__name__} takes parameters, but got {type(item).__name__}. "
                "Write Parameter(tensor(data))."
            )
        return Parameter(item)

    def _summary(self, kinds: Mapping[str, str]) -> str:
        """A line for each parameter. `kinds` may give a dtype another name."""
        lines = []
        for name, item in self._items().items():
            text = f"Object of type: {type(item).__name__}"
            if isinstance(item, Tensor):
                kind, size = str(item.dtype), "x".join(map(str, item.shape))
                text = f"Parameter containing: [{kinds.get(kind, kind)} of size {size}]"
            lines.append(f"  ({name}): {text}")
        return "\n".join(lines)


class _List(_Container):
    """Items by position. Each is named by its number."""

    # The number of items, as long as their names are 0, 1, 2 and so on. It saves listing them.
    _numbered_items: int | None = None

    def __len__(self) -> int:
        return super().__len__() if self._numbered_items is None else self._numbered_items

    def _store(self, name: str, value: object, role: Role | None) -> None:
        count, was = self._numbered_items, self._role_at(name)
        super()._store(name, value, role)
        if role != was and (role in self._item_roles or was in self._item_roles):
            self._numbered_items = count + 1 if count is not None and name == str(count) else None

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._numbered_items = None

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items().values())

    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        if isinstance(index, slice):
            return self._part(dict(list(self._items().items())[index]))
        return getattr(self, self._name_at(index))

    def __setitem__(self, index: SupportsIndex, item: Any) -> None:
        self._put(self._name_at(index), self._checked(item))

    def __delitem__(self, index: SupportsIndex | slice) -> None:
        items = self._items()
        for name in list(items)[index] if isinstance(index, slice) else [self._name_at(index)]:
            del items[name]
        self._renumber(items.values())

    def __iadd__(self, other: Iterable[Any]) -> Self:
        return self.extend(other)

    def append(self, module: Any) -> Self:
        """Add an item at the end."""
        return self.extend([module])

    def extend(self, modules: Iterable[Any]) -> Self:
        """Add items at the end."""
        if isinstance(modules, Tensor) or not hasattr(modules, "__iter__"):
            raise TypeError(
                f"{type(self).__name__} takes its items in a list, but got "
                f"{type(modules).__name__}. Put it in square brackets."
            )
        number = len(self)
        if number == 0:
            self._numbered_items = 0
        for item in [self._checked(item) for item in modules]:
            while str(number) in vars(self):  # a slice may keep its numbers
                number += 1
            self._put(str(number), item)
        return self

    def insert(self, index: int, module: Any) -> Self:
        """Add an item before position `index`, and number all items afresh."""
        items = list(self)
        if not -len(items) <= index <= len(items):
            raise IndexError(f"index {index} is out of range for {len(items)} items")
        items.insert(index, self._checked(module))
        self._renumber(items)
        return self

    def pop(self, key: SupportsIndex | slice) -> Any:
        """Remove an item or a slice and return it, and number the rest afresh."""
        removed = self[key]
        del self[key]
        return removed

    def _part(self, items: dict[str, Any]) -> Self:
        return type(self)().extend(items.values())

    def _name_at(self, index: SupportsIndex) -> str:
        if isinstance(index, str):
            raise TypeError(
                f"{type(self).__name__} is indexed by position. Write getattr(model, {index!r})."
            )
        position, count = operator.index(index), len(self)
        if not -count <= position < count:
            raise IndexError(f"index {position} is out of range for {count} items")
        if self._numbered_items is None:
            return list(self._items())[position]
        return str(position % count)

    def _renumber(self, items: Iterable[Any]) -> None:
        for name in self._items():
            delattr(self, name)
        self.extend(items)


class _Dict(_Container):
    """Items by name, in the order in which they were added."""

    def __iter__(self) -> Iterator[str]:
        return iter(self._items())

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and self._is_item(key)

    def __getitem__(self, key: str) -> Any:
        if key not in self:
            raise KeyError(f"{type(self).__name__} has no {key!r}; its keys are {list(self)}")
        return vars(self)[key]

    def __setitem__(self, key: str, item: Any) -> None:
        self._put(key, self._checked(item))

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def keys(self) -> KeysView[str]:
        """The names."""
        return self._items().keys()

    def values(self) -> ValuesView[Any]:
        """The items."""
        return self._items().values()

    def items(self) -> ItemsView[str, Any]:
        """Each name with its item."""
        return self._items().items()

    def pop(self, key: str) -> Any:
        """Remove an item and return it."""
        item = self[key]
        delattr(self, key)
        return item

    def clear(self) -> None:
        """Remove all items."""
        for key in self:
            delattr(self, key)

    def update(self, modules: Any) -> None:
        """Add or replace items, given as a dict or as (name, item) pairs."""
        checked = {key: self._checked(item) for key, item in dict(modules).items()}
        for key, item in checked.items():
            self._put(key, item)


class Sequential(_List):
    """Layers that run one after another. Pass them one by one, or as a dict that names them."""

    def __init__(self, *args: Module | Mapping[str, Module]) -> None:
        if len(args) == 1 and isinstance(args[0], Mapping):
            for name, layer in args[0].items():
                self.add_module(name, self._checked(layer))
        else:
            self.extend(args)

    def forward(self, input: Any) -> Any:
        """Pass the input through each layer in turn."""
        for layer in self.__dict__.copy().values():  # a hook may set attributes meanwhile
            if isinstance(layer, Module):
                input = layer(input)
        return input

    def __add__(self, other: Sequential) -> Sequential:
        if not isinstance(other, Sequential):
            return NotImplemented
        return Sequential(*self, *other)

    def __mul__(self, times: int) -> Sequential:
        if times <= 0:
            raise ValueError(f"A Sequential can be repeated once or more, not {times} times.")
        return Sequential(*list(self) * times)

    __rmul__ = __mul__

    def _part(self, items: dict[str, Any]) -> Self:
        return type(self)(OrderedDict(items))  # the layers keep their names

    def _checked(self, item: Any) -> Any:
        if item is None:
            raise TypeError("Sequential takes modules, but got None. For no layer, use Identity().")
        return super()._checked(item)


class ModuleList(_List):
    """A list of modules. It has no `forward`: loop over it in your own."""

    def __init__(self, modules: Iterable[Module | None] | None = None) -> None:
        self.extend(() if modules is None else modules)

    def __add__(self, other: Iterable[Module]) -> ModuleList:
        return ModuleList([*self, *other])

    def __repr__(self) -> str:
        return describe(self, fold=True)


class ModuleDict(_Dict):
    """A dict of modules. It has no `forward`: pick from it in your own."""

    def __init__(self, modules: Any = None) -> None:
        self.update(() if modules is None else modules)


class ParameterList(_OfParameters, _List):
    """A list of parameters."""

    def __init__(self, values: Iterable[Any] | None = None) -> None:
        self.extend(() if values is None else values)

    def extra_repr(self) -> str:
        """Each parameter's dtype and size."""
        return self._summary({})


class ParameterDict(_OfParameters, _Dict):
    """A dict of parameters."""

    def __init__(self, parameters: Any = None) -> None:
        self.update(() if parameters is None else parameters)

    def get(self, key: str, default: Any = None) -> Any:
        """The parameter of this name, or else `default`."""
        return self._items().get(key, default)

    def update(self, parameters: Any) -> None:
        """Add or replace parameters. As in PyTorch, a plain dict's are added in sorted order."""
        if isinstance(parameters, Mapping) and not isinstance(parameters, OrderedDict):
            parameters = sorted(parameters.items())
        super().update(parameters)

    def extra_repr(self) -> str:
        """Each parameter's type and size."""
        return self._summary(
            {"torch.float32": "torch.FloatTensor", "torch.float64": "torch.DoubleTensor"}
        )


__all__ = ["ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "Sequential"]
