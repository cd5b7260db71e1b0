"""The base class of layers and models."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

from tinygrad_bp.engine import clock
from tinygrad_bp.nn import failures, state
from tinygrad_bp.nn.attributes import Attributes
from tinygrad_bp.nn.hooks import Hook, call_with_hooks
from tinygrad_bp.nn.parameter import Parameter
from tinygrad_bp.nn.tree import Kind, Tree, below, join
from tinygrad_bp.nn.views import MemberView, describe
from tinygrad_bp.value import Tensor, dtypes
from tinygrad_bp.value.creation import empty
from tinygrad_bp.value.devices import require_cpu
from tinygrad_bp.value.hooks import RemovableHandle


class Module(Attributes):
    """A layer or a model: keep its parts as attributes, and write `forward`.

    Submodules, Parameters and leaf Scalars are found in attributes, and in plain lists, tuples and
    dicts at any depth. One limit keeps plain data cheap: in a collection of over 1,000 items of
    data, a member that is put in the middle of a model in use is found only once a new Parameter
    has been made, as making a layer with weights does.
    """

    training: bool = True
    _hooks: tuple[Hook, ...] = ()
    _without_forward = "Define forward(self, x) in the class; check its spelling and indentation."

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """There is nothing to set up, so a subclass may leave `super().__init__()` out."""
        if args or kwargs:
            name = type(self).__name__
            raise TypeError(
                f"{name}() takes no arguments. To run it on data, write {name}()(x). In a class of "
                "your own, spell __init__ with two underscores on each side, and pass nothing to "
                "super().__init__()."
            )

    # Calling

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Run `forward`, between any hooks. An error gets a note of the layer it came from."""
        start = next(clock)
        try:
            if self._hooks:
                output = call_with_hooks(self, args, kwargs)
            elif kwargs or len(args) != 1:
                output = self.forward(*args, **kwargs)
            else:
                output = self.forward(args[0])  # the usual call, which is quicker without unpacking
        except Exception as error:
            failures.explain(error, self, args)
            raise
        # This is _sign, written out for the usual output.
        if type(output) is Tensor:
            node = output._node
            if node is not None and node.order > start:
                node.returned_by = (start, type(self), node.returned_by)
        elif isinstance(output, tuple):
            _sign(output, self, start)
        return output

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """The module's computation. Call the module itself rather than this, so that hooks run."""
        raise NotImplementedError(
            f'Module [{type(self).__name__}] is missing the required "forward" function. '
            + self._without_forward
        )

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args)` before each `forward`. It may return new arguments."""
        return Hook(hook, True, with_kwargs).attach(self, prepend)

    def register_forward_hook(
        self,
        hook: Callable[..., Any],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Call `hook(module, args, output)` after each `forward`. It may return a new output."""
        return Hook(hook, False, with_kwargs, always_call).attach(self, prepend)

    # Adding members

    def add_module(self, name: str, module: Module | None) -> None:
        """Keep a submodule under a computed name."""
        self._require(module, Module, "module", name)
        self._register(name, module, Module, "module")

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Keep a parameter under a computed name. None marks one that this module goes without."""
        self._register(name, param, Parameter, "parameter")

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Keep a tensor that is not trained, but is converted by `to` and, if persistent, saved."""
        self._register(name, tensor, Tensor, "buffer" if persistent else "transient buffer")

    # Listing members

    def parameters(self, recurse: bool = True) -> Iterator[Any]:
        """Every Parameter and leaf Scalar, each once."""
        return (value for _, value in self.named_parameters(recurse=recurse))

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Any]]:
        """Every Parameter and leaf Scalar, with its dotted name."""
        return self._named_values("parameter", prefix, recurse, remove_duplicate)

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Every buffer, each once."""
        return (value for _, value in self.named_buffers(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Every buffer, with its dotted name."""
        return self._named_values("buffer", prefix, recurse, remove_duplicate)

    def children(self) -> Iterator[Module]:
        """The direct submodules, each once."""
        return (child for _, child in self.named_children())

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """The direct submodules, each once, with their names."""
        yield from Tree(self).children(self).items()

    def modules(self) -> Iterator[Module]:
        """This module and all below it, each once."""
        return (module for _, module in self.named_modules())

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """This module and all below it, with their dotted names. `memo` holds those to skip."""
        skipped = {id(module) for module in memo or ()}
        # A module below a skipped one may have a second name elsewhere, so `memo` tries them all.
        for path, module, above in Tree(self).walk(prefix, remove_duplicate and memo is None):
            if skipped.isdisjoint(above) and module not in (memo or ()):
                if memo is not None and remove_duplicate:
                    memo.add(module)
                yield path, module

    def get_submodule(self, target: str) -> Module:
        """The module with this dotted name, as `named_modules` gives it."""
        modules = dict(self.named_modules(remove_duplicate=False))
        if target not in modules:
            raise AttributeError(
                f"{type(self).__name__} has no submodule {target!r}. named_modules() lists them."
            )
        return modules[target]

    def _named_values(
        self, kind: Kind, prefix: str, recurse: bool, remove_duplicate: bool
    ) -> Iterator[tuple[str, Any]]:
        tree = Tree(self)
        seen = set()
        reported = []
        for path, module, above in tree.walk(prefix, remove_duplicate):
            for name, value in tree.members(module, kind).items():
                if value is not None and not (remove_duplicate and id(value) in seen):
                    seen.add(id(value))
                    yield join(path, name), value
            if not recurse:
                return
            # A submodule's hand-written `parameters()` may know of values in plain objects.
            if above and kind == "parameter" and module._lists_parameters_by_hand():
                with below(above):
                    reported += [(path, *pair) for pair in enumerate(module.parameters())]
        for path, index, value in reported:
            if id(value) not in seen:
                seen.add(id(value))
                yield f"{path}.parameters.{index}", value

    def _lists_parameters_by_hand(self) -> bool:
        """Whether its class has a `parameters` or a `named_parameters` of its own."""
        cls = type(self)
        return (cls.parameters, cls.named_parameters) != (
            Module.parameters,
            Module.named_parameters,
        )

    @property
    def _modules(self) -> MemberView:
        return MemberView(self, "module")

    @property
    def _parameters(self) -> MemberView:
        return MemberView(self, "parameter")

    @property
    def _buffers(self) -> MemberView:
        return MemberView(self, "buffer")

    # Changing all members

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call `fn` on every module, children before their parent."""
        tree = Tree(self)

        def visit(module: Module, above: tuple[int, ...]) -> None:
            if id(module) not in above:
                for child in tree.children(module).values():
                    visit(child, (*above, id(module)))
                fn(module)

        visit(self, ())
        return self

    def train(self, mode: bool = True) -> Self:
        """Set `training` here and in every submodule."""
        if not isinstance(mode, bool):
            raise ValueError(
                f"train() takes True or False, but got {type(mode).__name__}. "
                "It only sets the mode; fit(...) runs a training loop."
            )
        delegated: set[int] = set()
        for _, module, above in Tree(self).walk():
            if not delegated.isdisjoint(above):
                continue
            if above and type(module).train is not Module.train:
                delegated.add(id(module))  # its own `train` decides for all below it
                with below(above):
                    module.train(mode)
            else:
                module.training = mode
        return self

    def eval(self) -> Self:
        """The same as `train(False)`."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze or unfreeze every parameter."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget every parameter's gradient."""
        for parameter in self.parameters():
            parameter.clear_grad(set_to_none)

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Convert floating-point parameters, gradients and buffers in place, as `Tensor.to` would.

        Parameters stay the same objects, so an optimizer keeps working. Scalars stay floats.
        """
        probe = empty(0).to(*args, **kwargs)  # refuses a bad argument before anything changes
        if not probe.is_floating_point():
            raise TypeError(f"Module.to takes a floating-point dtype, but got {probe.dtype}.")
        for parameter in self.parameters():
            if isinstance(parameter, Tensor) and parameter.is_floating_point():
                converted = parameter.detach().to(*args, **kwargs)
                if converted.dtype != parameter.dtype:
                    grad, parameter.grad = parameter.grad, None
                    parameter.data = converted
                    parameter.grad = None if grad is None else grad.to(converted.dtype)
        tree = Tree(self)
        for _, module, _ in tree.walk():
            for name, buffer in tree.members(module, "buffer").items():
                if buffer is not None and buffer.is_floating_point():
                    setattr(module, name, buffer.to(*args, **kwargs))
        return self

    def cpu(self) -> Self:
        """The module itself, which is always on the CPU."""
        return self

    def cuda(self, device: Any = None) -> Self:
        """An error, since there is no CUDA here."""
        require_cpu("cuda")
        return self

    def type(self, dst_type: Any) -> Self:
        """Convert floating-point parameters and buffers, as `Tensor.type` would."""
        return self.to(empty(0).type(dst_type))

    def half(self) -> Self:
        """Convert floating-point parameters and buffers to float16."""
        return self.to(dtypes.float16)

    def float(self) -> Self:
        """Convert floating-point parameters and buffers to float32."""
        return self.to(dtypes.float32)

    def double(self) -> Self:
        """Convert floating-point parameters and buffers to float64."""
        return self.to(dtypes.float64)

    # Saving and loading

    def state_dict(
        self,
        *,
        destination: dict[str, Any] | None = None,
        prefix: str = "",
        keep_vars: bool = False,
    ) -> dict[str, Any]:
        """Parameters and persistent buffers by name. A Scalar becomes a 0-d float64 tensor.

        The tensors share the model's memory: use `copy.deepcopy` for a snapshot.
        """
        result = OrderedDict() if destination is None else destination
        for key, entry in state.entries(self).items():
            result[prefix + key] = entry.value if keep_vars else state.as_tensor(entry.value)
        return result

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> state.IncompatibleKeys:
        """Copy a state dict into the model. If any of it does not fit, nothing changes.

        With `strict=False`, keys may be missing or unknown. With `assign=True`, the model takes the
        dict's tensors themselves, with their dtypes.
        """
        return state.load(self, state_dict, strict, assign)

    # Printing

    def extra_repr(self) -> str:
        """The text between the brackets when the module is printed."""
        return ""

    def _settings(self, *names: str, **defaults: object) -> str:
        """For `extra_repr`: `name=value` for `names`, then for the `defaults` that differ."""
        changed = [name for name, default in defaults.items() if getattr(self, name) != default]
        return ", ".join(f"{name}={getattr(self, name)}" for name in (*names, *changed))

    def __repr__(self) -> str:
        return describe(self)


def _sign(output: Any, module: Module, start: int) -> None:
    """Note on each new tensor in `output` that the nodes since `start` were made by `module`.

    Drawings read this. Only the type is noted, which keeps no module alive and costs the least.
    """
    if isinstance(output, tuple):
        for part in output:
            _sign(part, module, start)
    elif isinstance(output, Tensor) and (node := output._node) and node.order > start:
        node.returned_by = (start, type(module), node.returned_by)
