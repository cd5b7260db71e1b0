"""What needs no looking into: its result depends on its arguments alone, and it has no effect
beyond them. These are lists of what is allowed, so whatever is forgotten here merely runs eagerly.
"""

import abc
import argparse
import builtins
import collections
import collections.abc
import contextlib
import enum
import functools
import itertools
import math
import operator
import struct
import sys
import types
import typing
import weakref
from collections.abc import Hashable
from typing import Any

import numpy as np

from tinygrad_bp.value import devices, dtypes, tensor_types
from tinygrad_bp.value.size import Size

_PURE = {
    builtins: """abs all any bool callable complex dict divmod enumerate filter float frozenset int
        isinstance issubclass iter len list map max min next object pow range reversed round set
        slice sorted str sum super tuple zip""",
    collections: "OrderedDict defaultdict deque",
    collections.abc: "Callable Iterable Mapping Sequence",
    contextlib: "nullcontext",
    functools: "partial reduce",
    itertools: "accumulate chain combinations islice pairwise product repeat starmap zip_longest",
    math: " ".join(name for name in dir(math) if not name.startswith("_")),
    operator: """add and_ eq ge getitem gt invert itemgetter le lt matmul mul ne neg or_ pow sub
        truediv xor""",
    typing: "cast",
    np: """all allclose amax amin any arange argmax argmin argsort around array array_equal asarray
        ascontiguousarray atleast_1d atleast_2d broadcast_to clip concatenate copy cumprod cumsum
        diag diff dot dtype einsum expand_dims eye finfo flip full full_like hstack identity iinfo
        inner isclose isscalar linspace max mean min moveaxis nan_to_num ndarray ndim ones ones_like
        outer pad prod ravel repeat reshape roll round shape sign size sort split squeeze stack std
        sum swapaxes take take_along_axis tensordot tile trace transpose tri tril triu var vstack
        where zeros zeros_like""",
    np.linalg: "det inv norm solve",
}
_HARMLESS = [
    *(getattr(module, name) for module, names in _PURE.items() for name in names.split()),
    *(x for x in vars(builtins).values() if isinstance(x, type) and issubclass(x, BaseException)),
    *(x for x in vars(np).values() if isinstance(x, np.ufunc)),
    *np.sctypeDict.values(),
    *(x for x in vars(dtypes).values() if isinstance(x, dtypes.dtype)),
    *(x for x in vars(tensor_types).values() if isinstance(x, tensor_types.TensorType)),
    devices.CPU,
]
_HARMLESS_IDS = {id(thing) for thing in _HARMLESS if not isinstance(thing, float)}

# The parts of the library that compute on tensors, and the few names in them that do more.
_LIBRARY = tuple(
    f"tinygrad_bp.{part}."
    for part in """engine.grad_mode engine.op ops nn linalg cuda accelerator backends.mps
        optim.optimizer optim.sgd optim.averaging optim.adam optim.adaptive
        autograd.function autograd.functional autograd.variable autograd.anomaly
        value.apply value.base value.creation value.devices value.dtypes value.functions
        value.gradients value.hooks value.limits value.missing value.random value.ranges value.size
        value.tensor training.learner""".split()  # noqa: SIM905
)
_EFFECTS = {
    *("set_default_dtype", "register_hook", "RemovableHandle"),
    *("manual_seed", "seed", "initial_seed", "get_rng_state", "set_rng_state"),
}

# Attributes that lead out of what the walk sees, whatever they are taken from.
_ESCAPES = {
    *("tofile", "dump", "ctypes", "setflags", "data_ptr", "mro", "register_hook"),
    *("gi_frame", "cr_frame", "ag_frame", "tb_frame", "_array", "_node", "_version", "_view"),
}
_PLAIN_SPECIALS = {
    f"__{name}__"
    for name in """init post_init call name len iter next getitem setitem contains enter exit
        add sub mul truediv matmul neg pow""".split()  # noqa: SIM905
}

RECORDS = (types.SimpleNamespace, argparse.Namespace)
"""Classes whose instances only hold attributes, all of which `==` reads."""

CONTAINERS = (
    *(tuple, list, dict, set, frozenset),
    *(collections.OrderedDict, collections.defaultdict, collections.deque),
)
BASES = {
    *(object, abc.ABC, typing.Generic, *contextlib.nullcontext.__mro__),
    *(enum.Enum, enum.IntEnum, enum.StrEnum, enum.ReprEnum, int, str),
    *(cls for record in RECORDS for cls in record.__mro__),
    *CONTAINERS,
}
"""Python's classes that a user's class may build on."""

METACLASSES = (type, abc.ABCMeta, enum.EnumType)

_BY_VALUE = {type(None), bool, int, str, bytes, type(...), type(NotImplemented)}


def constant(value: Any) -> object:
    """A token that is equal only for values that act alike; None for one that can change."""
    kind = type(value)
    if kind in _BY_VALUE:
        return kind, value
    if kind is float:
        return kind, struct.pack("d", value)
    if id(value) in _HARMLESS_IDS:
        return "harmless", id(value)
    if kind is tuple or kind is Size:
        flat = len(value) <= 16 and tuple not in map(type, value)
        parts = tuple(map(constant, value)) if flat else (None,)
        return None if None in parts else (kind, parts)
    if kind is complex or kind is range or kind is devices.device:
        return kind, repr(value)
    if kind is slice and {type(value.start), type(value.stop), type(value.step)} <= _BY_VALUE:
        return kind, repr(value)
    if issubclass(kind, np.number | np.bool_) and id(kind) in _HARMLESS_IDS:
        return value.dtype, value.tobytes()
    if issubclass(kind, np.dtype) and value.kind in "biufc":
        return np.dtype, value.str
    return None


def identity(thing: object) -> Hashable:
    """A token for this very class or function, which does not keep it alive."""
    return weakref.ref(thing)


def home(thing: Any) -> str:
    """The name of the module that a class or function was written in."""
    if type(thing) is types.FunctionType:  # functools.wraps copies __module__
        return str(thing.__globals__.get("__name__"))
    return str(thing.__module__)


def is_ours(module: str) -> bool:
    """Whether a module is part of this library."""
    return module.partition(".")[0] == "tinygrad_bp"


def is_foreign(module: str) -> bool:
    """Whether a module is Python's or NumPy's, of which only what is listed here is allowed."""
    package = module.partition(".")[0]
    return package == "numpy" or package in sys.stdlib_module_names


def only_computes(thing: Any) -> bool:
    """Whether one of the library's classes or functions has no effect that a trace would miss."""
    name = thing.__code__.co_name if type(thing) is types.FunctionType else thing.__name__
    return f"{home(thing)}.".startswith(_LIBRARY) and name not in _EFFECTS


def is_special(name: str) -> bool:
    """Whether Python may use this attribute without any code naming it."""
    return name.startswith("__") and name.endswith("__")


def escapes(name: str) -> bool:
    """Whether code could use this attribute to read or write something that it does not name."""
    return name in _ESCAPES or (is_special(name) and name not in _PLAIN_SPECIALS)
