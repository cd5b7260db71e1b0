"""Each program runs on both libraries, and must see the same things."""

from collections import OrderedDict

import numpy as np
import pytest
import torch

import tinygrad_bp as tb


def agree(program):
    assert program(tb) == program(torch)


def numbers_agree(program):
    for ours, theirs in zip(program(tb), program(torch), strict=True):
        np.testing.assert_allclose(ours.tolist(), theirs.tolist(), rtol=1e-5, atol=1e-6)


def outcome(action):
    try:
        return repr(action())
    except Exception as error:
        return type(error)


def model(lib):
    """Ties, emptied slots, both kinds of buffer, and names that become members late."""
    nn = lib.nn

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.late = None
            self.body = nn.Sequential(nn.Linear(2, 3), nn.ReLU(True), nn.Linear(3, 3, bias=False))
            self.register_buffer("mean", lib.zeros(3))
            self.register_buffer("mask", lib.ones(3), persistent=False)
            self.register_buffer("unset", None)
            self.register_parameter("absent", None)
            self.scale = nn.Parameter(lib.ones(3))
            self.again = self.body[0]
            self.twice = self.again
            self.late = nn.Linear(3, 3)
            self.late.weight = self.body[2].weight
            self.absent = nn.Parameter(lib.ones(()), requires_grad=False)
            self.dropped = nn.Tanh()
            self.dropped = None
            self.loss = nn.CrossEntropyLoss(lib.ones(3))
            self.mean = self.mean + 1
            self.plain = lib.ones(1)
            self.aliases = [self.late, self.scale]

        def extra_repr(self):
            return "one\ntwo"

    lib.manual_seed(0)
    return Net()


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("named_children", {}),
        ("named_parameters", {"recurse": False}),
        *[
            (method, options)
            for method in ("named_parameters", "named_buffers", "named_modules")
            for options in ({}, {"prefix": "p"}, {"remove_duplicate": False})
        ],
    ],
)
def test_names_and_order(method, options):
    agree(lambda lib: [name for name, _ in getattr(model(lib), method)(**options)])


def test_keys_views_and_printing():
    def program(lib):
        net, visited = model(lib), []
        net.apply(lambda module: visited.append(type(module).__name__))
        views = [list(view) for view in (net._modules, net._parameters, net._buffers)]
        memo = [name for name, _ in net.named_modules({net.body})]
        printed = repr(net), repr(net.scale), repr(net.absent), repr(net.state_dict(prefix="p."))
        return visited, views, memo, printed

    agree(program)


@pytest.mark.parametrize("assign", [False, True])
def test_loading(assign):
    def program(lib):
        net = model(lib)
        scale = net.scale
        state = {"scale": lib.zeros(3).double(), "mean": lib.zeros(3), "mask": lib.zeros(3)}
        result = net.load_state_dict(state | {"absent": lib.zeros(1)}, False, assign)
        state["mean"] += 5
        loaded = repr(net.scale), net.scale is scale, net.mean.tolist(), net.absent.item()
        return repr(result), loaded, repr(net.load_state_dict(net.state_dict()))

    agree(program)


@pytest.mark.parametrize("name", ["scale", "mean", "unset", "body", "dropped", "plain", "new"])
@pytest.mark.parametrize("kind", ["tensor", "parameter", "module", "none", "number"])
@pytest.mark.parametrize(
    "method", ["__setattr__", "add_module", "register_buffer", "register_parameter"]
)
def test_assignment(name, kind, method):
    def program(lib):
        net, one = model(lib), lib.ones(1)
        del net.aliases
        values = {"tensor": one, "parameter": lib.nn.Parameter(one), "module": lib.nn.Tanh()}
        value = (values | {"none": None, "number": 1})[kind]
        result = outcome(lambda: getattr(net, method)(name, value))
        return result, list(net.state_dict()), list(net._modules), list(net._buffers)

    agree(program)


def test_hooks():
    def program(lib):
        class Scale(lib.nn.Module):
            def forward(self, x, by=1):
                return x / by

        net, log = Scale(), []
        handles = [
            net.register_forward_pre_hook(lambda m, args: args[0] + 1),
            net.register_forward_pre_hook(lambda m, args: (args[0] * 3,), prepend=True),
            net.register_forward_pre_hook(lambda m, a, k: (a, {"by": 2} | k), with_kwargs=True),
            net.register_forward_hook(lambda m, args, out: out + 100),
            net.register_forward_hook(lambda m, *seen: log.append(seen), with_kwargs=True),
            net.register_forward_hook(lambda m, *seen: log.append(seen), always_call=True),
        ]
        log.append(outcome(lambda: net(1, by=0)))
        for handle in handles:
            with handle:
                log.append(net(5))
            handle.remove()
        return log, net(5)

    agree(program)


@pytest.mark.parametrize(
    "edit",
    [
        lambda s, new: (len(s), s[-1], s[np.int64(1)], s[1:], s[::-1], list(s)),
        lambda s, new: s[3],
        lambda s, new: s.append(new).extend([new]),
        lambda s, new: s.insert(-1, new),
        lambda s, new: s.insert(4, new),
        lambda s, new: (s.pop(0), s),
        lambda s, new: (s.pop(slice(2)), s),
        lambda s, new: (s.__setitem__(1, new), s),
        lambda s, new: (s + s, 2 * s),
        lambda s, new: type(s)(OrderedDict(a=s, b=new, c=type(s)())).append(new),
    ],
)
def test_sequential(edit):
    agree(lambda lib: outcome(lambda: edit(model(lib).body, lib.nn.Sigmoid())))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("sizes", [(2, 5), (10, 18), (7, 1)])
def test_seeded_linear_weights_are_equal(sizes, dtype):
    def program(lib):
        lib.manual_seed(3)
        layer = lib.nn.Linear(*sizes, dtype=getattr(lib, dtype))
        return layer.weight.flatten().tolist() + layer.bias.tolist()

    # PyTorch scales and shifts with one rounding. NumPy can do that for float32 only.
    rounding = 0 if dtype == "float32" else 2**-52
    assert program(tb) == pytest.approx(program(torch), rel=0, abs=rounding)


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("zeros_", ()),
        ("ones_", ()),
        ("constant_", (0.3,)),
        ("uniform_", (-2, 1)),
        ("normal_", (1, 2)),
        ("xavier_uniform_", (2,)),
        ("xavier_normal_", ()),
        ("kaiming_uniform_", (0.2, "fan_out")),
        ("kaiming_normal_", (0, "fan_in", "tanh")),
    ],
)
@pytest.mark.parametrize("shape", [(2, 3), (4, 3, 2, 2)])
def test_initialisers(name, args, shape):
    def program(lib):
        lib.manual_seed(1)
        return [getattr(lib.nn.init, name)(lib.nn.Parameter(lib.empty(shape)), *args)]

    numbers_agree(program)


@pytest.mark.parametrize("name", ["conv2d", "sigmoid", "relu", "leaky_relu", "selu", "gelu"])
def test_gains(name):
    agree(lambda lib: outcome(lambda: lib.nn.init.calculate_gain(name)))


@pytest.mark.filterwarnings("ignore:size_average")
@pytest.mark.parametrize("name", ["MSELoss", "L1Loss", "CrossEntropyLoss"])
@pytest.mark.parametrize(
    "options", [{}, {"reduction": "none"}, {"size_average": False}, {"reduce": False}]
)
def test_losses_and_gradients(name, options):
    def program(lib):
        net = model(lib).body.append(lib.nn.Tanh()).append(lib.nn.Sigmoid())
        target, extra = lib.rand(4, 3), {}
        if name == "CrossEntropyLoss":
            target = lib.tensor([0, 1, 2, 0])
            extra = {"weight": lib.rand(3), "ignore_index": 1, "label_smoothing": 0.1}
        loss = getattr(lib.nn, name)(**options, **extra)(net(lib.randn(4, 2)), target)
        loss.sum().backward()
        return [loss, *(p.grad for p in net.parameters())]

    numbers_agree(program)
