"""Every public function and class has a docstring, and so has each method and property."""

import dataclasses
import functools
import importlib
import inspect

import pytest

from docs.reference import NAMESPACES, is_ours, members, public_names


def has_docstring(thing):
    if isinstance(thing, type):
        # A class must have its own. The one that a dataclass makes up is only its signature.
        made_up = dataclasses.is_dataclass(thing) and thing.__doc__.startswith(f"{thing.__name__}(")
        return bool(thing.__doc__) and not made_up
    return bool(inspect.getdoc(thing))


def undocumented(name, thing):
    if not has_docstring(thing):
        yield name
    if isinstance(thing, type):
        for member in members(thing):
            # A method that overrides a documented one is documented by it.
            versions = [getattr(base, member) for base in thing.__mro__ if member in vars(base)]
            if not any(version.__doc__ for version in versions):
                yield f"{name}.{member}"


@pytest.mark.parametrize("namespace", NAMESPACES)
def test_every_public_name_has_a_docstring(namespace):
    module = importlib.import_module(namespace)
    things = {name: getattr(module, name) for name in public_names(module)}
    assert things
    code = {name: thing for name, thing in things.items() if callable(thing) and is_ours(thing)}
    assert [miss for name, thing in code.items() for miss in undocumented(name, thing)] == []


def test_each_kind_of_miss_is_found():
    @dataclasses.dataclass
    class Bare:
        __module__ = "tinygrad_bp"

        def method(self): ...

        @property
        def plain(self): ...

        @functools.cached_property
        def cached(self): ...

        @staticmethod
        def static(): ...

        def told(self):
            """This one is fine."""

    misses = {"Bare", "Bare.method", "Bare.plain", "Bare.cached", "Bare.static"}
    assert set(undocumented("Bare", Bare)) == misses
