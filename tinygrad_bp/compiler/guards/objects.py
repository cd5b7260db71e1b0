"""The walk's way through instances, classes and modules.

Only attributes that reachable code names are followed, so a Trainer's data loader does no harm to
its `step`. Following one may reach more code and more names, so the walk goes on until none is new.
"""

from __future__ import annotations

import enum
import inspect
import types
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from tinygrad_bp.compiler.guards import classes, trust
from tinygrad_bp.compiler.guards.functions import UNKNOWN, FunctionWalk
from tinygrad_bp.compiler.guards.namespaces import ClassNamespace, ModuleNamespace, Namespace
from tinygrad_bp.compiler.guards.readings import Route
from tinygrad_bp.compiler.guards.walk import refuse
from tinygrad_bp.nn.module import Module
from tinygrad_bp.optim.optimizer import Optimizer
from tinygrad_bp.value import Scalar, Tensor
from tinygrad_bp.value.generator import Generator, default_generator

_STREAM_STATE = {name for name in dir(default_generator) if not trust.is_special(name)} - {"device"}


class ObjectWalk(FunctionWalk):
    """The whole walk."""

    def __init__(self) -> None:
        super().__init__()
        self.optimizers: list[Optimizer] = []
        self.modules: list[ModuleNamespace] = []
        self._namespaces: list[Namespace] = []
        self._classes: set[type] = set()
        self._class_namespaces: dict[type, ClassNamespace] = {}
        self._records: Counter[tuple[type, frozenset[str]]] = Counter()  # by class and fields
        self._called: set[type] = set()
        self._off_limits: list[tuple[Iterable[str], Route]] = []
        # Each of these has names to look up once code mentions them, with the way to do so.
        self._lookups: list[tuple[Any, set[str], Any, Route]] = []

    def finish(self) -> None:
        """Walk until nothing new is reached."""
        self.inherit(Tensor, (None, "Tensor", None))  # a step makes some, even if it is given none
        length = -1
        while length != len(self.tokens):
            length = len(self.tokens)
            self.drain()
            for (cls, fields), count in self._records.items():
                if count > 1 or cls in self._called:  # `==` between two of them reads every field
                    self.names.update({name: None for name in fields if name not in self.names})
            for number, namespace in enumerate(self._namespaces):
                for name in namespace.newly_named():
                    self.tokens.append((number, name))
                    self._follow(namespace, name)
            for number, (owner, unread, read, route) in enumerate(self._lookups):
                for name in sorted(unread.intersection(self.names)):
                    unread.remove(name)
                    self.tokens.append((number, name))
                    read(owner, name, self._step(route, name))
        self._lookups.clear()  # its bound methods would make a cycle, and keep the tensors alive
        for names, route in self._off_limits:
            for name in self.names.keys() & names:
                refuse(self._step(route, name), "is out of sight of compiled code")

    def _step(self, route: Route, name: str) -> Route:
        return route, name, self.names.get(name) or route[2]

    def _follow(self, namespace: Namespace, name: str) -> None:
        value, route = namespace.values[name], self._step(namespace.route, name)
        if type(namespace) is ClassNamespace:
            if classes.is_boilerplate(value):
                return
            if type(value) is classmethod:  # it is handed the class, and may make instances
                for cls in namespace.heirs:
                    self.reach(cls, route)
        self.reach(value, route)

    def _open(self, namespace: Namespace) -> Namespace:
        self._namespaces.append(namespace)
        self.readings.append(namespace)
        return namespace

    def with_attributes(self, value: Any, route: Route) -> None:
        cls = type(value)
        if issubclass(cls, type):
            self._constructor(value, route)
        elif cls is types.ModuleType:
            self._module(value, route)
        elif cls is Generator:
            self.tokens.append(trust.identity(value))
            self._off_limits.append((_STREAM_STATE, route))
        elif getattr(cls, "_is_compiled", False) is True:
            self.tokens.append("compiled")
            self.tests.append(("attribute", value, "__wrapped__", value.__wrapped__))
            self.reach(value.__wrapped__, route)
            if not issubclass(cls, Module):  # which has the very attributes of the one inside
                self.attributes_of(value, route)
        else:
            self._instance(value, route)

    def attributes_of(self, value: Any, route: Route) -> None:
        self._open(Namespace(vars(value), self.names, route))

    def raw_array(self, array: Any, route: Route) -> None:
        super().raw_array(array, route)
        self._off_limits.append((["flags"] if array.base is None else ["flags", "base"], route))

    def _module(self, module: types.ModuleType, route: Route) -> None:
        """A module that is handed around, so that any name may be taken from it."""
        name = module.__name__
        if trust.is_foreign(name) and name != "math":
            refuse(route, f"is the module {name}. Name its functions where they are called")
        if trust.is_ours(name):
            inspect.getmembers(module)  # what loads on first use must be there to be followed
        elif "__getattr__" in vars(module):
            refuse(route, UNKNOWN)
        self.tokens.append(("module", name))
        self._open(Namespace(vars(module), self.names, route))

    def _instance(self, value: Any, route: Route) -> None:
        cls = type(value)
        self.inherit(cls, route)
        facts = classes.facts(cls)
        self.tests.append(("instance", value, cls))
        if issubclass(cls, trust.CONTAINERS):
            self.container(value, route)
        elif issubclass(cls, int | str):
            self.tokens.append((int if issubclass(cls, int) else str).__repr__(value))
        if facts.slots:
            self._lookups.append((value, set(facts.slots), self.attribute, route))
        if facts.is_record:
            fields = vars(value) if cls.__dictoffset__ else ()
            self._records[cls, frozenset([*facts.slots, *fields])] += 1
        if not cls.__dictoffset__:
            return

        attributes = object.__getattribute__(value, "__dict__")
        self.count(len(attributes), route)
        self.tests.append(("attribute", value, "__dict__", attributes))
        self.dicts.append(attributes)
        if issubclass(cls, Module):
            module = ModuleNamespace(attributes, self.names, route, classes.lookup(cls, "training"))
            self.modules.append(module)
            self.reach(module.training, self._step(route, "training"))
            namespace = self._open(module)
        else:
            namespace = self._open(Namespace(attributes, self.names, route))
        namespace.implied = namespace.implied | facts.implied
        if facts.reads_everything:
            namespace.implied |= attributes.keys() - classes.UNREAD
        if issubclass(cls, Optimizer):
            self.optimizers.append(value)
            # Our own optimizers take NumPy's float64 for a float; another's might not.
            live = (float, np.float64) if trust.is_ours(trust.home(cls)) else (float,)
            for group in attributes.get("param_groups", ()):
                self.live_classes[id(group)] = live

    def _constructor(self, cls: type, route: Route) -> None:
        """A class that code has in hand, and so may call."""
        self.inherit(cls, route, is_instance=False)
        self._called.add(cls)
        for base in cls.__mro__:
            if namespace := self._class_namespaces.get(base):
                namespace.implied = namespace.implied | {"__init__", "__new__", "__del__"}
        if issubclass(cls, enum.Enum):
            for member in cls:
                self.reach(member, route)

    def inherit(self, cls: type, route: Route, is_instance: bool = True) -> None:
        self.tokens.append(trust.identity(cls))
        if cls in self._classes:
            return
        self._classes.add(cls)
        facts = classes.facts(cls)
        if issubclass(cls, Scalar):
            refuse(route, "is a scalar Value, and only tensors are compiled. Use tensors")
        if not facts.is_known:
            if cls is type:
                refuse(route, "can lead to any class. Write isinstance(...) instead")
            kind = "an instance of" if is_instance else "the class"
            refuse(route, f"is {kind} {cls.__name__}, which {UNKNOWN}")
        own = (None, cls.__name__, route[2])
        for base in facts.written_by_user:
            if base not in self._class_namespaces:
                self._class_namespaces[base] = ClassNamespace(base, self.names, own)
                self._open(self._class_namespaces[base])
            self._class_namespaces[base].inherited_by(cls, facts.implied)
        if facts.written_by_user:
            self.tests.append(("attribute", cls, "__mro__", cls.__mro__))
        for base in facts.library_bases:
            names, always = classes.library_attributes(base)
            for name in always:
                self._inherited(base, name, (own, name, route[2]))
            self._lookups.append((base, names.difference(always), self._inherited, own))

    def _inherited(self, cls: type, name: str, route: Route) -> None:
        """Follow an attribute of one of our classes, which a user may have replaced."""
        value = classes.lookup(cls, name)
        self.tests.append(("inherited", cls, name, value))
        if classes.is_as_we_wrote_it(value) or classes.is_boilerplate(value):
            self.tokens.append((name, id(value)))
        else:
            self.reach(value, route)
