"""Layers, losses and initialisers, and what they say about bad input."""

import math

import numpy as np
import pytest

import tinygrad_bp as tb
from tinygrad_bp import Value, nn


def test_a_parameter_shares_memory_but_not_the_graph():
    source = tb.ones(2, requires_grad=True) * 2
    parameter = nn.Parameter(source)
    nn.init.constant_(parameter, 3)
    assert parameter.is_leaf and parameter.requires_grad and source.tolist() == [3, 3]
    assert type(parameter * 2) is tb.Tensor
    with pytest.raises(TypeError, match=r"Parameter\(tensor"):
        nn.Parameter([1.0])


@pytest.mark.parametrize(
    ("width", "x", "message"),
    [
        (3, tb.ones(5, 2), r"in_features=3.*\(5, 2\).*\(4, 3\).*Linear\(2, 4\)"),
        (3, tb.ones(3, 5), r"x\.T"),
        (1, tb.ones(5), r"reshape\(-1, 1\)"),
        (6, tb.ones(5, 2, 3), r"flatten\(1\)"),
        (3, tb.ones(5, 3).double(), r"in_features=3.*float64.*float32.*model\.double"),
        (3, tb.tensor([1, 2, 3]), r"int64.*x\.float"),
    ],
)
def test_linear_explains_a_wrong_input(width, x, message):
    with pytest.raises(RuntimeError, match=message) as caught:
        nn.Sequential(nn.Linear(width, 4))(x)
    assert caught.value.__notes__ == [
        f"In layer Sequential.0 (Linear), called with {x.numpy().dtype} {tuple(x.shape)}."
    ]


@pytest.mark.parametrize(
    ("wrong", "fix"), [([nn.ReLU()], r"\*layers"), (nn.ReLU, r"ReLU\(\)"), (np.tanh, "nn.Module")]
)
def test_sequential_explains_what_is_not_a_layer(wrong, fix):
    with pytest.raises(TypeError, match=fix):
        nn.Sequential(wrong)


def test_appending_to_a_slice_overwrites_nothing():
    tail = nn.Sequential(nn.ReLU(), nn.Tanh(), nn.Step())[1:].append(nn.Sigmoid())
    assert [type(layer) for layer in tail] == [nn.Tanh, nn.Step, nn.Sigmoid]


@pytest.mark.parametrize(
    ("layer", "value", "slope"),
    [
        (nn.Sigmoid(), 1 / (1 + math.exp(-0.5)), math.exp(-0.5) / (1 + math.exp(-0.5)) ** 2),
        (nn.Tanh(), math.tanh(0.5), math.cosh(0.5) ** -2),
        (nn.ReLU(), 0.5, 1),
        (nn.Step(), 1, 0),
        (nn.Activation(np.sin, np.cos), math.sin(0.5), math.cos(0.5)),
        (nn.Activation(np.sin, np.exp), math.sin(0.5), math.exp(0.5)),  # wrong, and used as it is
    ],
)
@pytest.mark.parametrize("data", [0.5, [0.5], np.array(0.5)])
def test_activations_on_both_kinds_of_value(layer, value, slope, data):
    z = Value(data)
    a = layer(z)
    a.backward()
    assert type(a) is type(z)
    assert (a.item(), float(z.grad)) == pytest.approx((value, slope))


def clipping(z):
    z[z < 0] = 0
    return z


def editing_slope(z):
    z[:] = z > 0
    return z


@pytest.mark.parametrize(
    ("function", "derivative", "values", "slopes"),
    [
        (clipping, editing_slope, [0, 2], [0, 1]),
        (lambda z: z, lambda z: 1, [-1, 2], [1, 1]),
        (lambda z: z > 0, lambda z: z > 0, [0, 1], [0, 1]),
        (lambda z: 3, lambda z: np.zeros(z.shape), [3, 3], [0, 0]),
        (lambda z: z.astype(np.float64), lambda z: np.float64(1), [-1, 2], [1, 1]),
    ],
)
def test_a_careless_activation_does_no_harm(function, derivative, values, slopes):
    layer = nn.Activation(function, derivative)
    z = tb.tensor([-1.0, 2.0], requires_grad=True)
    a = layer(z)
    assert a.tolist() == values and a.dtype == tb.float32
    for create_graph in (False, True):
        (slope,) = tb.autograd.grad(a.sum(), z, retain_graph=True, create_graph=create_graph)
        assert slope.tolist() == slopes and slope.dtype == tb.float32
    a.detach().zero_()
    assert z.tolist() == [-1, 2]

    scalar = Value(-1.0)
    result = layer(scalar)
    result.backward()
    assert (scalar.data, result.data, scalar.grad) == (-1, values[0], slopes[0])
    assert type(result.data) is type(scalar.grad) is float


def test_an_activation_has_a_second_derivative():
    z = Value([0.3, 1.0])
    (first,) = tb.autograd.grad(nn.Activation(np.sin, np.cos)(z).sum(), z, create_graph=True)
    (second,) = tb.autograd.grad(first.sum(), z)
    assert second.tolist() == pytest.approx(-np.sin([0.3, 1.0]))


def test_an_activation_explains_a_bad_function():
    z = Value([[1.0, 2.0]])
    with pytest.raises(TypeError, match="two functions"):
        nn.Activation(np.sin, 1)
    with pytest.raises(TypeError, match="`return` missing"):
        nn.Activation(lambda z: None, np.cos)(z)
    with pytest.raises(ValueError, match=r"derivative ravel turned shape \(1, 2\) into \(2,\)"):
        nn.Activation(np.sin, np.ravel)(z).sum().backward()
    with pytest.raises(RuntimeError, match="create_graph"):
        output = nn.Activation(np.sin, lambda z: z.flat[0])(z).sum()
        tb.autograd.grad(output, z, create_graph=True)


def test_losses():
    output, target = tb.tensor([1.0, 4.0]), tb.tensor([0.0, 1.0])
    assert nn.MSELoss()(output, target).item() == 5
    assert nn.L1Loss(reduction="sum")(output, target).item() == 4
    uniform = nn.CrossEntropyLoss()(tb.zeros(2, 3), tb.tensor([0, 2]))
    assert uniform.item() == pytest.approx(math.log(3))
    with pytest.raises(TypeError, match="Build it first"):
        nn.MSELoss(output, target)


@pytest.mark.parametrize(
    ("fill", "variance"),
    [
        (nn.init.xavier_uniform_, 2 / 300),
        (nn.init.xavier_normal_, 2 / 300),
        (nn.init.kaiming_uniform_, 2 / 200),
        (nn.init.kaiming_normal_, 2 / 200),
    ],
)
def test_initialisers_have_the_stated_variance(fill, variance):
    tb.manual_seed(0)
    layer = nn.Linear(200, 100)
    assert fill(layer.weight) is layer.weight
    assert np.var(layer.weight.tolist()) == pytest.approx(variance, rel=0.05)
    with pytest.raises(ValueError, match="For a bias"):
        fill(layer.bias)
