"""Lists and dicts of modules and parameters, and the layers that only reshape."""

import copy

import pytest

import tinygrad_bp as tb
from tinygrad_bp import nn


def names(module):
    return [name for name, _ in module.named_parameters()]


def test_module_list_stays_numbered_in_order():
    first, second, third = (nn.Linear(1, 1, bias=False) for _ in range(3))
    layers = nn.ModuleList([first]).append(third).insert(1, second)
    assert list(layers) == [first, second, third]
    assert "(0-2): 3 x Linear" in repr(layers)
    assert names(layers[1:]) == ["0.weight", "1.weight"]
    assert layers.pop(0) is first
    layers[0] = None
    assert (list(layers), names(layers)) == ([None, third], ["1.weight"])
    with pytest.raises(IndexError, match="2 items"):
        layers[2]


def test_module_dict():
    heads = nn.ModuleDict({"b": nn.Linear(1, 1, bias=False), "a": nn.ReLU()})
    heads["c"] = nn.Sequential(nn.Tanh())
    del heads["a"]
    assert (list(heads), names(heads)) == (["b", "c"], ["b.weight"])
    assert heads.get_submodule("c.0") is heads["c"][0]
    assert "training" not in heads.eval()
    with pytest.raises(KeyError, match=r"keys are \['b', 'c'\]"):
        heads["a"]
    with pytest.raises(KeyError, match="already exists"):
        heads["keys"] = nn.ReLU()


def test_parameter_containers_make_parameters_of_tensors():
    weights = nn.ParameterList([tb.ones(2), tb.Value(1.0)])
    named = nn.ParameterDict({"b": tb.ones(1), "a": tb.ones(1)})
    assert isinstance(weights[0], nn.Parameter)
    assert names(copy.deepcopy(nn.ModuleList([weights, named]))) == ["0.0", "0.1", "1.a", "1.b"]


@pytest.mark.parametrize(
    ("kind", "items", "message"),
    [
        (nn.ModuleList, nn.ReLU(), "square brackets"),
        (nn.ModuleList, [tb.ones(1)], "ParameterList"),
        (nn.ModuleDict, {"a": nn.ReLU}, r"ReLU\(\)"),
        (nn.ParameterList, tb.ones(2), "square brackets"),
        (nn.ParameterList, [1.0], r"Parameter\(tensor"),
    ],
)
def test_what_does_not_belong_is_explained(kind, items, message):
    with pytest.raises(TypeError, match=message):
        kind(items)


def test_a_pytorch_layer_is_refused_wherever_it_is_put():
    foreign = type("Linear", (), {"__module__": "torch.nn", "requires_grad_": None})()
    model = nn.Module()
    for put in (
        lambda: setattr(model, "layer", foreign),
        lambda: setattr(model, "layers", [foreign]),
        lambda: model.add_module("layer", foreign),
        lambda: nn.Sequential(foreign),
        lambda: nn.ParameterList([foreign]),
    ):
        with pytest.raises(TypeError, match="PyTorch's"):
            put()


def test_module_conversions():
    assert nn.Linear(1, 1).half().weight.dtype is tb.float16
    assert nn.Linear(1, 1).type(tb.DoubleTensor).weight.dtype is tb.float64
    with pytest.raises(RuntimeError, match="without CUDA"):
        nn.Linear(1, 1).cuda()


def test_shape_layers():
    x = tb.ones(2, 3, 4)
    assert nn.Identity(5, unused=True)(x) is x
    assert nn.Flatten()(x).shape == (2, 12)
    assert nn.Unflatten(-1, (2, -1))(x).shape == (2, 3, 2, 2)


@pytest.mark.parametrize("kind", [nn.Sequential, nn.ModuleList, nn.ParameterList])
def test_appending_and_indexing_do_not_list_the_items(kind, monkeypatch):
    make = (lambda: nn.Parameter(tb.ones(1))) if kind is nn.ParameterList else nn.Tanh
    items = kind().append(make())
    monkeypatch.setattr(kind, "_items", lambda self: pytest.fail("it went through all the items"))
    for position in range(1, 5):
        item = make()
        assert items.append(item)[-1] is items[position] is item
        items[0] = make()
        assert len(items) == position + 1


def test_positions_hold_when_names_and_numbers_mix():
    a, b, c, d = (nn.Tanh() for _ in range(4))
    model = nn.Sequential(a)
    model.named = b
    model.append(c)
    assert [model[i] for i in range(-3, 3)] == [a, b, c] * 2
    model.insert(0, d)
    delattr(model, "1")
    assert [model[i] for i in range(len(model))] == list(model) == [d, b, c]
