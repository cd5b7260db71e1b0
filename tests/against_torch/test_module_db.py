"""PyTorch's own samples of every layer that we offer, in training and in evaluation.

The first weights after a seed, the results, the buffers and all the gradients must be PyTorch's.
`-k NAME` picks a layer, and `-rP` shows its refusals. Samples are seeded, so a failure repeats.
"""

import functools
import itertools

import pytest
import torch
from torch.testing._internal.common_modules import module_db

from tests.against_torch.comparing import (
    Inputs,
    Tally,
    allowed_tolerances,
    compare_sample,
    is_offered,
    numbers,
    observe,
    run_theirs,
    seed,
)
from tests.torch_names import look_up

MODULES = {info.name: info for info in module_db if is_offered(info.name)}


def state_of(module, when):
    return {f"{key} {when}": numbers(value) for key, value in module.state_dict().items()}


def build(name, sample, dtype, library):
    inputs, given = Inputs(library), sample.constructor_input
    seed(library)
    module = look_up(library, name)(*inputs.copy(given.args), **inputs.copy(given.kwargs))
    return module.to(inputs.copy(dtype))


def run(name, sample, dtype, training, library, precise=False):
    module = build(name, sample, dtype, library).train(training)
    seen = state_of(module, "at first")
    # Normal draws may differ in their last bits, so both go on from PyTorch's weights.
    module.load_state_dict(Inputs(library).copy(build(name, sample, dtype, torch).state_dict()))
    if precise:
        module.double()

    inputs, given = Inputs(library, precise), sample.forward_input
    args, kwargs = inputs.copy((given.args, given.kwargs))
    seed(library)
    result = module(*args, **kwargs)
    sources = {f"tracked[{i}]": tensor for i, tensor in enumerate(inputs.tracked)}
    seen |= observe(library, result, sources | dict(module.named_parameters()))
    return seen | state_of(module, "afterwards")


@functools.cache
def tally_of(name):
    info, tally = MODULES[name], Tally()
    for dtype, training in itertools.product([torch.float32, torch.float64], [True, False]):
        tolerances = allowed_tolerances(info, dtype)
        torch.manual_seed(0)
        samples = info.module_inputs_func(
            info, device="cpu", dtype=dtype, requires_grad=True, training=training
        )
        for number, sample in enumerate(samples):
            label = f"{name}, {dtype}, training={training}, sample {number} {sample.desc}"
            made, called = sample.constructor_input, sample.forward_input
            shown = {"init": (*made.args, made.kwargs), "forward": (*called.args, called.kwargs)}
            program = functools.partial(run, name, sample, dtype, training)
            tally.judge(
                name, label, shown, compare_sample, program, run_theirs(program), tolerances
            )
    return tally


@pytest.mark.parametrize("name", MODULES)
def test_module(name):
    tally_of(name).assert_no_failure()


def test_95_percent_run(capsys):
    tally = sum(map(tally_of, MODULES), Tally())
    with capsys.disabled():
        print(f"\nmodule_db, {len(MODULES)} entries, {tally}")
    assert tally.equal >= 0.95 * tally.total
