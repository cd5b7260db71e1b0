"""Every op record, on every sample of the table, against finite differences."""

import importlib
import pkgutil

import numpy as np
import pytest

import tinygrad_bp as tb
from tests.op_samples import SAMPLES
from tinygrad_bp import ops
from tinygrad_bp.engine import Dropped, Op

STEP = 1e-6

CASES = [
    pytest.param(op, sample, id=f"{op.name}-{number}")
    for op, samples in SAMPLES.items()
    for number, sample in enumerate(samples)
]
DIFFERENTIABLE = [case for case in CASES if case.values[0].rules]


def is_float_array(value):
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


def choices_of_inputs(sample):
    """Each float input by itself, then all together: a rule must not count on the others."""
    floats = [i for i, value in enumerate(sample.inputs) if is_float_array(value)]
    return [[i] for i in floats] + ([floats] if len(floats) > 1 else [])


def as_function(op, sample, chosen):
    def function(*values):
        inputs = [tb.tensor(x) if isinstance(x, np.ndarray) else x for x in sample.inputs]
        for position, value in zip(chosen, values, strict=True):
            inputs[position] = value
        return op(*inputs, **sample.options)

    return function


def weighted_sum(tensor, seed):
    return (tensor * np.random.default_rng(seed).normal(size=tensor.shape)).sum()


def gradient_of(function):
    """One number made of all the first derivatives, with an upstream gradient that varies too."""

    def gradient(*values):
        result = function(*values)
        loss = weighted_sum(result + result.sin(), seed=1)
        gradients = tb.autograd.grad(loss, values, create_graph=True)
        return sum(weighted_sum(each, seed=2) for each in gradients) + sum(v.sum() for v in values)

    return gradient


def assert_matches_finite_differences(function, arrays):
    def loss(arrays):
        values = [tb.tensor(array, requires_grad=True) for array in arrays]
        return weighted_sum(function(*values), seed=0), values

    gradients = tb.autograd.grad(*loss(arrays))
    random = np.random.default_rng(3)
    for position, array in enumerate(arrays):
        assert gradients[position].shape == array.shape
        for _ in range(2):
            direction = random.normal(size=array.shape)
            ends = [
                loss([*arrays[:position], array + step * direction, *arrays[position + 1 :]])[0]
                for step in (STEP, -STEP)
            ]
            slope = (ends[0].item() - ends[1].item()) / (2 * STEP)
            claimed = np.vdot(gradients[position].numpy(), direction)
            assert claimed == pytest.approx(slope, rel=1e-6, abs=1e-7)


def test_every_record_has_samples():
    families = [module.name for module in pkgutil.walk_packages(ops.__path__, "tinygrad_bp.ops.")]
    records = {
        record
        for family in families
        for record in vars(importlib.import_module(family)).values()
        if isinstance(record, Op)
    }
    assert len(records) > 40
    assert [op.name for op in records if not SAMPLES.get(op)] == []


@pytest.mark.parametrize(("op", "sample"), DIFFERENTIABLE)
def test_first_derivatives(op, sample):
    for chosen in choices_of_inputs(sample):
        arrays = [sample.inputs[i] for i in chosen]
        assert_matches_finite_differences(as_function(op, sample, chosen), arrays)


@pytest.mark.parametrize(("op", "sample"), DIFFERENTIABLE)
def test_second_derivatives(op, sample):
    for chosen in choices_of_inputs(sample):
        arrays = [sample.inputs[i] for i in chosen]
        assert_matches_finite_differences(gradient_of(as_function(op, sample, chosen)), arrays)


@pytest.mark.parametrize(("op", "sample"), DIFFERENTIABLE)
def test_rules_read_only_what_they_declare_and_change_nothing(op, sample):
    for chosen in choices_of_inputs(sample):
        leaves = [tb.tensor(sample.inputs[i], requires_grad=True) for i in chosen]
        node = as_function(op, sample, chosen)(*leaves)._node
        gradient = np.full(node.shape, 0.5)
        gradient.flags.writeable = False
        expected = [np.array(share) for _, share in node.send_back(gradient)]

        for position, value in enumerate(node.values):
            if isinstance(value, np.ndarray) and position in node.read:
                value.flags.writeable = False
            elif isinstance(value, np.ndarray):
                node.values[position] = Dropped(value)
        for (_, share), wanted in zip(node.send_back(gradient), expected, strict=True):
            np.testing.assert_array_equal(share, wanted)


@pytest.mark.parametrize(("op", "sample"), CASES)
def test_tensors_give_what_arrays_give_in_new_memory(op, sample):
    inputs = [tb.tensor(x) if isinstance(x, np.ndarray) else x for x in sample.inputs]
    result = op(*inputs, **sample.options)
    np.testing.assert_array_equal(result.numpy(), op(*sample.inputs, **sample.options))
    for operand, original in zip(inputs, sample.inputs, strict=True):
        if isinstance(operand, tb.Tensor):
            np.testing.assert_array_equal(operand.numpy(), original)
            assert op.view or not np.shares_memory(result.numpy(), operand.numpy())


@pytest.mark.parametrize(
    ("op", "sample"), [c for c in DIFFERENTIABLE if c.values[0].name != "cast"]
)
def test_float32_stays_float32(op, sample):
    inputs = [tb.Value(x.astype(np.float32)) if is_float_array(x) else x for x in sample.inputs]
    assert op(*inputs, **sample.options).dtype is tb.float32


@pytest.mark.parametrize("op", [op for op in SAMPLES if op.elementwise and op.rules], ids=repr)
def test_scalars_follow_the_same_rules_as_tensors(op):
    sample = SAMPLES[op][0]
    numbers = [x.flat[0].item() if isinstance(x, np.ndarray) else x for x in sample.inputs]
    derivatives = []
    for make in (tb.Value, lambda number: tb.Value(np.array(number))):
        inputs = [make(x) if isinstance(x, float) else x for x in numbers]
        leaves = [x for x in inputs if isinstance(x, tb.Value)]
        result = op(*inputs, **sample.options)
        assert type(result) is type(leaves[0])
        first = tb.autograd.grad(result.sin(), leaves, create_graph=True)
        second = tb.autograd.grad(sum(first) + sum(leaves), leaves, retain_graph=True)
        result.backward()
        found = [result, *first, *second, *(leaf.grad for leaf in leaves)]
        derivatives.append([x if isinstance(x, float) else x.item() for x in found])
    assert derivatives[0] == pytest.approx(derivatives[1], rel=1e-12)


@pytest.mark.parametrize(
    ("order", "rule"),
    [
        (lambda f: f, lambda g, y, x: g * 2.001 * x),
        (gradient_of, lambda g, y, x: g * 2 * np.array(x.tolist())),
    ],
    ids=["first", "second"],
)
def test_the_comparison_catches_a_wrong_rule(order, rule):
    with pytest.raises(AssertionError):
        assert_matches_finite_differences(order(Op("square", np.square, rule)), [np.ones(3)])
