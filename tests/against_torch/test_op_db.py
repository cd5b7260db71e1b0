"""PyTorch's own samples of every op that we offer: values, dtypes, shapes and gradients.

`-k NAME` picks an op, and `-rP` shows its refusals. Samples are seeded, so a failure repeats.
"""

import functools
import inspect

import numpy as np
import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db

from tests.against_torch.comparing import (
    Different,
    Inputs,
    Refused,
    Tally,
    allowed_tolerances,
    compare_sample,
    is_offered,
    numbers,
    observe,
    run_ours,
    run_theirs,
    seed,
)
from tests.torch_names import look_up

DTYPES = [torch.float32, torch.float64, torch.int64, torch.bool]

# These samples put a differentiable argument first, where the function takes it second.
SWAPPED = {"where", "einsum", "nn.functional.embedding"}

# These entries hold samples of the in-place method alone.
IN_PLACE_ONLY = {"normal.in_place", "uniform", "exponential", "geometric", "log_normal", "cauchy"}

# A draw needs no gradient here, where PyTorch gives it a gradient of zero: see docs/differences.md.
DRAWS = {"bernoulli", "normal"}

# These return indices, and may break ties either way unless asked to be stable.
CHOOSERS = {"sort", "argsort", "topk", "median", "kthvalue", "mode"}


def spellings(op):
    """Each way to call the op that we offer: as a function, as a method and in place."""
    if op.full_name in IN_PLACE_ONLY:
        paths = [f"Tensor.{op.name}_"]
    else:
        names = [op.name, *(alias.name for alias in op.aliases)]
        paths = [path for n in names for path in (n, f"Tensor.{n}", f"Tensor.{n}_")]
        if op.name == "bernoulli":
            paths.remove("Tensor.bernoulli_")  # its tensor is not the probabilities
    paths = [path for path in paths if is_offered(path) and is_operation(look_up(torch, path))]
    return paths + [f"{path}(inplace)" for path in paths if takes_inplace(look_up(torch, path))]


def is_operation(thing):
    return not isinstance(thing, torch.dtype)  # torch.float, beside Tensor.float


def takes_inplace(function):
    return inspect.isfunction(function) and "inplace" in inspect.signature(function).parameters


def is_in_place(spelling):
    return spelling.endswith(("_", "(inplace)")) and not spelling.endswith("__")


def call(library, spelling, first, args, kwargs):
    if spelling.startswith("Tensor."):
        member = getattr(first, spelling.removeprefix("Tensor."))
        return member(*args, **kwargs) if callable(member) else member
    if spelling.endswith("(inplace)"):
        kwargs = kwargs | {"inplace": True}
    args = [args[0], first, *args[1:]] if spelling in SWAPPED else [first, *args]
    return look_up(library, spelling.removesuffix("(inplace)"))(*args, **kwargs)


def run(op, spelling, sample, library, precise=False):
    inputs = Inputs(library, precise)
    first, args, kwargs = inputs.copy((sample.input, sample.args, sample.kwargs))
    if is_in_place(spelling):
        first = first.clone()  # a leaf may not be written to
    seed(library)
    result = call(library, spelling, first, args, kwargs)
    seen = observe(library, result, {f"tracked[{i}]": t for i, t in enumerate(inputs.tracked)})
    if is_in_place(spelling):
        seen["the updated tensor"] = numbers(first)
    return specified_part(op, sample, seen)


def specified_part(op, sample, seen):
    """Put a property in the place of what PyTorch leaves open."""
    if op.name in ("empty", "empty_like", "new_empty"):
        seen["result"] = np.zeros_like(seen["result"])
    indices_name = "result" if op.name == "argsort" else "result[1]"
    if op.name in CHOOSERS and indices_name in seen and not sample.kwargs.get("stable"):
        # Any of several equal entries may be chosen, but each only once.
        position = 1 if op.name in ("topk", "kthvalue") else 0
        dim = sample.args[position] if len(sample.args) > position else sample.kwargs.get("dim", -1)
        source, indices = np.atleast_1d(numbers(sample.input)), seen[indices_name]
        along = indices if indices.ndim == source.ndim else np.expand_dims(indices, dim)
        seen["entries at the indices"] = np.take_along_axis(source, along, dim)
        seen["indices are distinct"] = bool(np.diff(np.sort(along, dim), axis=dim).all())
        seen[indices_name] = np.zeros_like(indices)
    return seen


def must_refuse(program):
    try:
        run_ours(program)
    except Refused:
        return
    raise Different("PyTorch refuses this in-place update, and we made it")


def runs(op, dtype):
    """Each sample in each spelling, with a label."""
    tracked = dtype in op.supported_backward_dtypes("cpu") and op.supports_autograd
    tracked = tracked and dtype.is_floating_point and op.name not in DRAWS
    torch.manual_seed(0)
    samples = list(op.sample_inputs("cpu", dtype, requires_grad=tracked, set_seed=False))
    for spelling in spellings(op):
        for number, sample in enumerate(samples):
            if isinstance(sample.input, torch.Tensor) or not spelling.startswith("Tensor."):
                yield f"{spelling}, {dtype}, sample {number}", spelling, sample


@functools.cache
def tally_of(name):
    op, tally = OPS[name], Tally()
    for dtype in (dtype for dtype in DTYPES if op.supports_dtype(dtype, "cpu")):
        tolerances = allowed_tolerances(op, dtype)
        for label, spelling, sample in runs(op, dtype):
            program = functools.partial(run, op, spelling, sample)
            shown = (sample.input, *sample.args, sample.kwargs)
            try:
                expected = run_theirs(program)
            except (RuntimeError, TypeError) as error:
                if spelling == op.name:
                    raise
                # Not every sample suits every spelling, but a result that does not fit is an error.
                if "can't be cast" in str(error) or "broadcast shape" in str(error):
                    tally.judge(name, label, shown, must_refuse, program)
            else:
                tally.judge(name, label, shown, compare_sample, program, expected, tolerances)
    return tally


OPS = {
    op.full_name: op
    for op in op_db
    if spellings(op) and any(op.supports_dtype(dtype, "cpu") for dtype in DTYPES)
}


@pytest.mark.parametrize("name", OPS)
def test_op(name):
    tally_of(name).assert_no_failure()


def test_95_percent_run(capsys):
    tally = sum(map(tally_of, OPS), Tally())
    with capsys.disabled():
        print(f"\nop_db, {len(OPS)} entries, {tally}")
    assert tally.equal >= 0.95 * tally.total
