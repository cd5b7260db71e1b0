"""`check` under PyTorch's signatures, for functions that return tensors of any shape."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tinygrad_bp.autograd.jacobian_checks import Jacobians, several, signed_weights
from tinygrad_bp.checking import check
from tinygrad_bp.checking.program import isolated
from tinygrad_bp.nn.module import Module
from tinygrad_bp.value import Tensor
from tinygrad_bp.value.apply import wrap
from tinygrad_bp.value.creation import zeros_like
from tinygrad_bp.value.functions.joining import stack
from tinygrad_bp.value.gradients import grad
from tinygrad_bp.value.missing import refuse_pytorch


class GradcheckError(RuntimeError):
    """The gradients of a function are wrong, or finite differences cannot tell."""


class _Default(float):
    """A number that the caller did not choose."""


_EPS, _ATOL, _RTOL = _Default(1e-6), _Default(1e-5), _Default(1e-3)


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = _EPS,
    atol: float = _ATOL,
    rtol: float = _RTOL,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_batched_forward_grad: bool = False,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
    fast_mode: bool = False,
    masked: bool | None = None,
) -> bool:
    """Whether autodiff agrees with finite differences, for the inputs that require grad.

    By default `check` judges, with its own steps and error bounds. Pass `atol` or `rtol`, and
    yours judge instead: each entry of the Jacobian must lie within atol + rtol * |slope| of the
    central difference with step `eps`. Pass `eps` alone, and both must be satisfied.

    fast_mode   your tolerances judge one random projection of each Jacobian
    nondet_tol  how far two backward passes may differ

    `check_undefined_grad` and `check_grad_dtypes` always hold: backward gets zeros for an unused
    output, and a gradient is cast to its input's dtype. `masked` concerns only sparse tensors.
    Forward mode and batched gradients are refused.
    """
    _refuse(
        check_batched_grad=check_batched_grad,
        check_batched_forward_grad=check_batched_forward_grad,
        check_forward_ad=check_forward_ad,
    )
    if not check_backward_ad:
        raise ValueError("gradcheck: check_backward_ad=False leaves nothing to check")
    if not (eps > 0 and atol >= 0 and rtol >= 0 and nondet_tol >= 0):
        raise ValueError("gradcheck needs eps above 0, and atol, rtol and nondet_tol of 0 or more")

    call = _Call(func, several(inputs))
    own_tolerance = not (atol is _ATOL and rtol is _RTOL)
    complaint = "" if own_tolerance else _complaint_of_check(call)
    with isolated(call.loss, call) as program:
        jacobians = Jacobians(program, call.outputs)
        complaint = complaint or jacobians.unrepeatable(nondet_tol)
        if own_tolerance or eps is not _EPS:
            complaint = complaint or jacobians.mismatch(eps, atol, rtol, fast_mode)
    if complaint and raise_exception:
        raise GradcheckError(complaint)
    return not complaint


def gradgradcheck(
    func: Callable[..., Any],
    inputs: Any,
    grad_outputs: Any = None,
    *,
    eps: float = _EPS,
    atol: float = _ATOL,
    rtol: float = _RTOL,
    gen_non_contig_grad_outputs: bool = False,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_fwd_over_rev: bool = False,
    check_rev_over_rev: bool = True,
    fast_mode: bool = False,
    masked: bool = False,
) -> bool:
    """`gradcheck` for the backward pass of `func`, as a function of `inputs` and `grad_outputs`.

    Without `grad_outputs`, random ones are used, with gaps in memory if
    `gen_non_contig_grad_outputs`.
    """
    _refuse(check_fwd_over_rev=check_fwd_over_rev)
    if not check_rev_over_rev:
        raise ValueError("gradgradcheck: check_rev_over_rev=False leaves nothing to check")
    inputs = several(inputs)
    call = _Call(func, inputs)
    spread = gen_non_contig_grad_outputs and grad_outputs is None
    if grad_outputs is None:
        with isolated(call.loss, call) as program:
            outputs = program.call(call.outputs)
        grad_outputs = [wrap(weights).requires_grad_() for weights in signed_weights(outputs)]

    def backward(*arguments: Any) -> Any:
        given, seeds = arguments[: len(inputs)], arguments[len(inputs) :]
        outputs = _floats(func(*given))
        if len(seeds) != len(outputs):
            raise ValueError(
                f"gradgradcheck got {len(seeds)} grad_outputs for {len(outputs)} floating-point "
                "outputs. Give one for each."
            )
        if spread:  # going backward, each output gets every other entry of a longer seed
            outputs = [stack([y, zeros_like(y)], -1) for y in outputs]
            seeds = tuple(stack([seed, seed], -1) for seed in seeds)
        live = [pair for pair in zip(outputs, seeds, strict=True) if pair[0].requires_grad]
        if not live:
            return outputs  # constants, as gradcheck will confirm or deny
        ends, starts = zip(*live, strict=True)
        tracked = list(filter(_is_tracked, given))
        return grad(ends, tracked, starts, create_graph=True, materialize_grads=True)

    return gradcheck(
        backward,
        (*inputs, *several(grad_outputs)),
        eps=eps,
        atol=atol,
        rtol=rtol,
        raise_exception=raise_exception,
        nondet_tol=nondet_tol,
        check_undefined_grad=check_undefined_grad,
        check_grad_dtypes=check_grad_dtypes,
        check_batched_grad=check_batched_grad,
        fast_mode=fast_mode,
        masked=masked,
    )


class _Call(Module):
    """`func` on its inputs. As parameters they are nudged in place, where a closure sees it too."""

    def __init__(self, func: Callable[..., Any], inputs: Sequence[Any]) -> None:
        super().__init__()
        for thing in inputs:
            refuse_pytorch(thing)
        if not any(map(_is_tracked, inputs)):
            raise ValueError("gradcheck needs at least one input with requires_grad=True")
        self._func = func
        self._arguments = [
            x.detach().clone().requires_grad_() if _is_tracked(x) and not x.is_leaf else x
            for x in inputs
        ]

    def outputs(self) -> list[Tensor]:
        """The floating-point results of `func`."""
        return _floats(self._func(*self._arguments))

    def named_parameters(self, *_: Any, **__: Any) -> Iterator[tuple[str, Any]]:
        """The inputs that require grad, each once."""
        seen = set()
        for position, x in enumerate(self._arguments):
            if _is_tracked(x) and id(x) not in seen:
                seen.add(id(x))
                yield f"inputs[{position}]", x

    def loss(self) -> Any:
        """One number in which every entry counts differently, so that errors cannot cancel."""
        outputs = self.outputs()
        return sum((y * w).sum() for y, w in zip(outputs, signed_weights(outputs), strict=True))


def _complaint_of_check(call: _Call) -> str:
    report = check(call.loss, call)
    # `check` doubts gradients that are all zero, as they say little of a formula. They are right.
    right = report.findings and all(finding.verdict == "pass" for finding in report.findings)
    return "" if right else f"the gradient of a random weighted sum of the outputs:\n{report}"


def _refuse(**options: bool) -> None:
    for name, wanted in options.items():
        if wanted:
            raise NotImplementedError(
                f"{name}=True is not supported: there is no forward mode and no vmap. Leave it out."
            )


def _is_tracked(thing: Any) -> bool:
    return isinstance(thing, Tensor) and thing.requires_grad


def _floats(outputs: Any) -> list[Tensor]:
    for y in several(outputs):
        if not isinstance(y, Tensor):
            raise TypeError(
                f"gradcheck: func must return a Tensor or a tuple of them, but gave a "
                f"{type(y).__name__}. For NumPy code and Scalars, use check()."
            )
    return [y for y in several(outputs) if y.is_floating_point()]
