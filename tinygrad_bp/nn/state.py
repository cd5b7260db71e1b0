"""A model's state dict: what goes in it, and loading one all or not at all."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from tinygrad_bp.engine import no_grad
from tinygrad_bp.nn.parameter import Parameter
from tinygrad_bp.nn.tree import Tree, join
from tinygrad_bp.value import Scalar, Tensor
from tinygrad_bp.value.apply import wrap
from tinygrad_bp.value.creation import tensor
from tinygrad_bp.value.mutation import check_writable

if TYPE_CHECKING:
    from tinygrad_bp.nn.module import Module


class IncompatibleKeys(NamedTuple):
    """The result of `load_state_dict`: the keys that only the model, or only the dict, has."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return (
            f"_IncompatibleKeys(missing_keys={self.missing_keys}, "
            f"unexpected_keys={self.unexpected_keys})"
        )

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        """An error, for a program that took this for the model."""
        raise TypeError(
            "This is the report of load_state_dict, which changes the model in place. Write "
            "model.load_state_dict(...) without `model =` before it."
        )


class Entry(NamedTuple):
    """A parameter or persistent buffer, with the module that names it."""

    owner: Module
    name: str
    value: Tensor | Scalar


def entries(root: Module) -> dict[str, Entry]:
    """What a state dict holds, by key. As in PyTorch, a tied value stands under each name."""
    tree = Tree(root)
    found = {}
    by_hand = False
    for path, module, _ in tree.walk(remove_duplicate=False):
        by_hand = by_hand or module._lists_parameters_by_hand()
        held = tree.members(module, "parameter") | tree.members(module, "buffer")
        for name, value in held.items():
            if value is not None and module._declared.get(name) != "transient buffer":
                found[join(path, name)] = Entry(module, name, value)
    if by_hand:
        for key, value in _reported_only(root, {id(entry.value) for entry in found.values()}):
            found[key] = Entry(root, key, value)
    return found


def _reported_only(root: Module, known: set[int]) -> Iterator[tuple[str, Any]]:
    """Parameters that only a hand-written `parameters()` knows of, keyed by their place in it."""
    for index, value in enumerate(root.parameters()):
        if id(value) not in known and isinstance(value, (Tensor, Scalar)):
            yield f"parameters.{index}", value


def as_tensor(value: Tensor | Scalar) -> Tensor:
    """A tensor's memory outside the graph, or a Scalar's number as a 0-d float64 tensor."""
    return tensor(np.array(value.data, np.float64)) if isinstance(value, Scalar) else value.detach()


def load(root: Module, state: Mapping[str, Any], strict: bool, assign: bool) -> IncompatibleKeys:
    """Check the whole of `state` against the model, and only then change the model."""
    if not isinstance(state, Mapping):
        raise TypeError(
            f"load_state_dict takes a dict of tensors, but got {type(state).__name__}. "
            "Pass model.state_dict(), or load(path) for a file."
        )
    targets = entries(root)
    keys = IncompatibleKeys(
        [key for key in targets if key not in state], [key for key in state if key not in targets]
    )
    matched = {key: entry for key, entry in targets.items() if key in state}

    problems = [
        f"{adjective} key(s) in state_dict: " + ", ".join(f'"{key}"' for key in odd) + "."
        for adjective, odd in zip(("Missing", "Unexpected"), keys, strict=True)
        if strict and odd
    ]
    if problems:
        problems.append(_way_to_match(state, keys.missing_keys, bool(matched)))
    for key, entry in matched.items():
        if problem := _mismatch(key, entry.value, state[key], assign):
            problems.append(problem)
    if problems:
        heading = f"Error(s) in loading state_dict for {type(root).__name__}:"
        raise RuntimeError("\n\t".join([heading, *problems, "The model is unchanged."]))

    with no_grad():
        (_assign if assign else _copy)([(entry, state[key]) for key, entry in matched.items()])
    return keys


def _way_to_match(state: Mapping[str, Any], missing: list[str], any_match: bool) -> str:
    """What to do about keys that differ. If none match, strict=False would load nothing."""
    if any_match or not missing:
        return (
            "Build the model with the layers it was saved with, or pass strict=False to load only "
            "the keys that match."
        )
    first = missing[0]
    for key, value in state.items():
        if isinstance(value, Mapping) and first in value:
            return f"This is a whole checkpoint. Write load_state_dict(checkpoint[{key!r}])."
        if str(key).endswith(f".{first}"):
            prefix = key.removesuffix(first)
            return f"Drop the prefix: {{k.removeprefix({prefix!r}): v for k, v in state.items()}}."
    if "param_groups" in state:
        return "This is an optimizer's state. Write optimizer.load_state_dict(...)."
    return "No key matches, so this is the state of another model. Check the file and the class."


def _mismatch(key: str, target: Tensor | Scalar, source: object, assign: bool) -> str | None:
    if not isinstance(source, (Tensor, Scalar)):
        return f'"{key}" is {type(source).__name__}, not a Tensor. Wrap it in tensor(...).'
    have, want = _shape(source), _shape(target)
    if have != want and (have, want) != ((1,), ()):
        return (
            f"size mismatch for {key}: the state_dict has shape {have}, "
            f"the model {want}. Build the model with the sizes it was saved with."
        )
    integers = isinstance(source, Tensor) and assign and not source.is_floating_point()
    if integers and target.requires_grad:
        return f'"{key}" holds integers, which cannot be trained. Convert it with .float().'
    return None


def _shape(value: Tensor | Scalar) -> tuple[int, ...]:
    return () if isinstance(value, Scalar) else tuple(value._array.shape)


def _copy(pairs: list[tuple[Entry, Any]]) -> None:
    targets = [entry.value for entry, _ in pairs]
    tensors = [target for target in targets if isinstance(target, Tensor)]
    for target in tensors:
        check_writable(target)
    # The dict may share memory with the model, as when two layers swap. That part is copied first.
    own = {id(target._version) for target in tensors}
    sources = [source if _is_apart(source, own) else _snapshot(source) for _, source in pairs]

    def write_all() -> None:
        for target, source in zip(targets, sources, strict=True):
            _write(target, source)

    try:
        write_all()
    except KeyboardInterrupt:
        write_all()  # Ctrl-C must not leave half of one model and half of another
        raise


def _is_apart(value: Tensor | Scalar, versions: set[int]) -> bool:
    """Whether it is sure to share no memory with the tensors that have these Versions."""
    if isinstance(value, Scalar):
        return False
    return not value._version.exposed and id(value._version) not in versions


def _snapshot(value: Tensor | Scalar) -> Tensor:
    return as_tensor(value) if isinstance(value, Scalar) else wrap(value._array.copy())


def _write(target: Tensor | Scalar, source: Tensor) -> None:
    if isinstance(target, Scalar):
        target.data = float(source.item())
    else:
        target.copy_(source if target.ndim else source.reshape(()))


def _assign(pairs: list[tuple[Entry, Any]]) -> None:
    sources = [as_tensor(source) for _, source in pairs]
    for ((owner, name, target), given), source in zip(pairs, sources, strict=True):
        if isinstance(target, Scalar):
            _write(target, source)
            continue
        source = source.reshape(target.shape)
        if name not in vars(owner):  # in a plain collection, which may be a tuple: keep the object
            target.grad = None
            target.data = source
        elif isinstance(target, Parameter):
            reusable = isinstance(given, Parameter) and given.shape == target.shape
            parameter = given if reusable else Parameter(source, requires_grad=False)
            setattr(owner, name, parameter.requires_grad_(target.requires_grad))
        else:
            setattr(owner, name, source)
