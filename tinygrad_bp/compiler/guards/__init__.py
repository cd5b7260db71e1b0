"""The survey: all that a call can reach, so that Python may be skipped while none of it changes.

The rule is that code can reach only what it names. So we follow the globals, closures and defaults
of each function, the items of each container, and those attributes whose names some reachable code
mentions. Anything that we do not know to be harmless is refused. Writes need no analysis: a dry run
makes them, and a comparison with what the walk read finds them.

trust.py      the library's, Python's and NumPy's functions that need no looking into
bytecode.py   the names that a piece of code mentions
walk.py       the walk itself, through containers and tensors
functions.py  its way through code
objects.py    its way through instances, classes and modules
arguments.py  its start, at the arguments
classes.py    what it needs to know of a class
readings.py   what was read, to compare with, put back and guard
namespaces.py the same for an object's attributes
layouts.py    what the signature says of tensors
world.py      the result
"""

from collections.abc import Callable
from typing import Any

from tinygrad_bp.compiler.guards.arguments import Argument
from tinygrad_bp.compiler.guards.readings import ABSENT, Change
from tinygrad_bp.compiler.guards.world import World

__all__ = ["ABSENT", "Argument", "Change", "World", "survey"]


def survey(
    function: Callable[..., Any],
    args: tuple[Any, ...] = (),
    kwargs: dict[str, Any] | None = None,
    live_floats: bool = False,
) -> World:
    """Walk all that `function(*args, **kwargs)` can reach, or raise Untraceable.

    With `live_floats`, the values of float arguments are left out of the signature.
    """
    return World(function, args, kwargs or {}, live_floats)
