"""What all optimizers share: groups of parameters, their settings and their state."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tinygrad_bp.engine import enable_grad
from tinygrad_bp.value import Scalar, Tensor, Value
from tinygrad_bp.value.apply import QUIET
from tinygrad_bp.value.missing import refuse_pytorch

Array = NDArray[Any]
Group = dict[str, Any]
State = dict[str, Any]
Slot = tuple[Array, Array, State]  # a parameter's weight, its gradient, and what is remembered

required: Any = object()
"""As a default in a subclass, this marks a setting that every group must be given."""


class Optimizer:
    """Holds parameters in groups, each a dict with its own settings, such as "lr".

    A subclass writes `update`, its rule on plain arrays, or replaces `step` as in PyTorch.
    `foreach`, `fused` and `capturable` choose among PyTorch's kernels, and change nothing here.
    """

    # The parameters so far, while __init__ adds the groups. Afterwards users may edit those.
    _known: set[Value] | None = None

    def __init__(self, params: Iterable[Any], defaults: dict[str, Any]) -> None:
        if isinstance(params, Value) or not isinstance(params, Iterable):
            raise TypeError(
                f"an optimizer takes several parameters, as in model.parameters() or [w], "
                f"not one {type(params).__name__}"
            )
        self.defaults = defaults
        self.state: defaultdict[Any, State] = defaultdict(dict)
        self.param_groups: list[Group] = []
        given = _in_order(params)
        if not given:
            raise ValueError(
                "the optimizer got an empty parameter list. Make the layers in __init__, as in "
                "self.fc = nn.Linear(...), and call model.parameters() anew for each use."
            )
        self._known = set()
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)
        del self._known

    def add_param_group(self, param_group: Group) -> None:
        """Add {"params": ..., and any settings that differ from the defaults}."""
        if not isinstance(param_group, dict) or "params" not in param_group:
            raise TypeError('a parameter group is a dict, as in {"params": layer.parameters()}')
        params = param_group["params"]
        params = [params] if isinstance(params, Value) else _in_order(params)
        group = {**param_group, "params": params}
        if params and all(isinstance(named, tuple) for named in params):
            group["param_names"], group["params"] = map(list, zip(*params, strict=True))

        known = set(self._parameters()) if self._known is None else self._known
        for parameter in group["params"]:
            _check_parameter(parameter, known)
            known.add(parameter)
        for name, default in self.defaults.items():
            if group.setdefault(name, default) is required:
                raise ValueError(f"{type(self).__name__} needs a value for {name}")
        if group.get("differentiable"):
            raise NotImplementedError(
                "differentiable=True is not supported: a step is never recorded. Write the update "
                "out, as in w - lr * autograd.grad(loss, w, create_graph=True)[0]."
            )
        self.check_settings(group)
        self.param_groups.append(group)

    def check_settings(self, group: Group) -> None:
        """Refuse settings that make no sense. A subclass says which those are."""

    def update(self, slots: list[Slot], group: Group) -> None:
        """Change each weight in place. A gradient is the user's own, and must stay as it is."""
        raise NotImplementedError(f"{type(self).__name__} needs an update() or a step() method")

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update each parameter that has a gradient. A `closure` first recomputes the loss."""
        if closure is not None and not callable(closure):
            raise TypeError(
                f"step takes nothing, or a function, but got {type(closure).__name__}. Write "
                "loss.backward() and then optimizer.step()."
            )
        loss = None if closure is None else enable_grad()(closure)()
        for group in self.param_groups:
            slots = []
            scalars = []
            for parameter in group["params"]:
                if type(parameter) is Scalar:
                    if parameter.requires_grad:
                        weight = np.array([parameter.data], np.float64)
                        slots.append(
                            (weight, np.array([parameter.grad], np.float64), self.state[parameter])
                        )
                        scalars.append((parameter, weight))
                elif (gradient := parameter.grad) is not None:
                    parameter._version.touch()
                    slots.append((parameter._array, gradient._array, self.state[parameter]))
            QUIET.copy().run(self.update, slots, group)
            for scalar, weight in scalars:
                scalar.data = weight.item()
        return loss

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Clear every gradient, since backward adds to what is there."""
        for group in self.param_groups:
            for parameter in group["params"]:
                parameter.clear_grad(set_to_none)

    def state_dict(self) -> dict[str, Any]:
        """The settings and the state, with each parameter replaced by its number."""
        numbers = {parameter: number for number, parameter in enumerate(self._parameters())}
        groups = [
            {name: setting for name, setting in group.items() if name != "params"}
            | {"params": [numbers[parameter] for parameter in group["params"]]}
            for group in self.param_groups
        ]
        # A subclass may also keep state under names of its own.
        state = {
            numbers.get(key, key): copy.copy(entry) if isinstance(entry, dict) else entry
            for key, entry in self.state.items()
            if not isinstance(key, Value) or (key in numbers and entry)
        }
        return {"state": state, "param_groups": groups}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take over the settings and a copy of the state. If they do not fit, nothing changes."""
        if not isinstance(state_dict, dict) or not {"state", "param_groups"} <= state_dict.keys():
            raise ValueError(
                'an optimizer loads a dict with "state" and "param_groups". Pass what '
                "optimizer.state_dict() returned."
            )
        saved = copy.deepcopy(state_dict)
        sizes = [len(group["params"]) for group in self.param_groups]
        saved_sizes = [len(group["params"]) for group in saved["param_groups"]]
        if sizes != saved_sizes:
            raise ValueError(
                f"the saved optimizer has groups of {saved_sizes} parameters, and this one {sizes}"
            )
        numbers = [number for group in saved["param_groups"] for number in group["params"]]
        parameters = dict(zip(numbers, self._parameters(), strict=True))
        if type(self).step is Optimizer.step:  # a hand-written step may keep anything
            self._check_saved(saved, parameters)

        state = {parameters.get(key, key): entry for key, entry in saved["state"].items()}
        for parameter in parameters.values():
            _convert(state.get(parameter, {}), parameter.dtype)
        for group, saved_group in zip(self.param_groups, saved["param_groups"], strict=True):
            group.update(saved_group, params=group["params"])
        self.__setstate__({"state": defaultdict(dict, state), "param_groups": self.param_groups})

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Runs after loading or copying. A subclass may extend it to fill in new settings."""
        vars(self).update(state)

    def _check_saved(self, saved: dict[str, Any], parameters: dict[int, Any]) -> None:
        for group in saved["param_groups"]:
            if missing := self.defaults.keys() - group.keys():
                raise ValueError(
                    f"the saved state does not fit {type(self).__name__}: it has no "
                    f"{', '.join(sorted(missing))}"
                )
        for number, parameter in parameters.items():
            shape = (1,) if type(parameter) is Scalar else tuple(parameter.shape)
            for name, entry in saved["state"].get(number, {}).items():
                refuse_pytorch(entry)
                if isinstance(entry, Tensor) and name != "step" and entry.shape != shape:
                    raise ValueError(
                        f"the saved {name} has shape {tuple(entry.shape)}, and its parameter "
                        f"{shape}. Build the model with the sizes it was saved with."
                    )

    def _parameters(self) -> list[Any]:
        return [parameter for group in self.param_groups for parameter in group["params"]]

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines += [""] * (number > 0) + [f"Parameter Group {number}"]
            lines += [f"    {name}: {group[name]}" for name in sorted(group) if name != "params"]
        return "\n".join([*lines, ")"])


def as_float(setting: Any) -> float:
    """A setting as a Python float. Unlike float(), it lets `compile` read the setting afresh."""
    if isinstance(setting, (np.float64, Tensor)):
        setting = setting.item()
    return setting if isinstance(setting, float) else float(setting)


def require_not_negative(group: Group, *names: str) -> None:
    """Refuse a setting below 0, or NaN."""
    for name in names:
        if isinstance(group[name], str):  # as a file of settings often gives it
            raise TypeError(f"{name} must be a number, not the text {group[name]!r}. Use float().")
        if not group[name] >= 0:
            raise ValueError(f"{name} must be 0 or more, not {group[name]}")


def _in_order(params: Iterable[Any]) -> list[Any]:
    if isinstance(params, set):
        raise TypeError("a set of parameters has no fixed order; pass a list")
    return list(params)


def _check_parameter(parameter: Any, known: set[Value]) -> None:
    if not isinstance(parameter, Value):
        refuse_pytorch(parameter)
        raise TypeError(
            f"an optimizer updates tensors and Scalars, not {type(parameter).__name__}; "
            "pass model.parameters()"
        )
    if not parameter.is_leaf:
        raise ValueError(
            "an optimizer cannot update a computed (non-leaf) value. Do the arithmetic first and "
            "ask for the gradient last, as in (randn(3) * 0.1).requires_grad_()."
        )
    if parameter in known:
        raise ValueError(
            f"a parameter of shape {tuple(parameter.shape)} is given to the optimizer more "
            "than once, and would be stepped twice. List it once: dict.fromkeys(params) drops "
            "the duplicates."
        )


def _convert(state: State, dtype: Any) -> None:
    """Put saved state in its parameter's dtype."""
    for name, entry in state.items():
        if isinstance(entry, Tensor) and entry.is_floating_point() and name != "step":
            state[name] = entry.to(dtype)
