"""Edges, banners, Modules and folding in draw(), read back from the rendered SVG."""

import gc
import re
import weakref
import xml.etree.ElementTree as ET

import numpy as np
import pytest

import tinygrad_bp as tb
from tinygrad_bp import nn, optim
from tinygrad_bp.drawing import text

SVG = "{http://www.w3.org/2000/svg}"


def texts(picture, kind="node"):
    """The text of each node, edge or cluster that has any, in one line."""
    groups = ET.fromstring(picture.pipe(format="svg")).iter(f"{SVG}g")
    lines = [
        " ".join(line.text.strip() for line in group.iter(f"{SVG}text"))
        for group in groups
        if group.get("class") == kind
    ]
    return [" ".join(line.split()) for line in lines if line]


def box(picture, words):
    (found,) = (line for line in texts(picture) if words in line)
    return found


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = nn.Sequential(nn.Linear(10, 10), nn.Tanh())

    def forward(self, x):
        return x + self.inner(x)


def test_edges_show_local_derivatives():
    a, b = tb.Value(2.0), tb.Value(-3.0)
    y = a * b + 1
    assert sorted(texts(tb.draw(y), "edge")) == ["1", "a = 2", "b = −3"]
    assert texts(tb.draw(y, derivatives=False), "edge") == []


def test_a_crowded_graph_shows_derivatives_only_if_asked():
    y = tb.Value(1.0)
    for _ in range(25):
        y = y * 2
    assert texts(tb.draw(y), "edge") == []
    assert texts(tb.draw(y, derivatives=True), "edge") == ["2"] * 25


@pytest.mark.parametrize(
    ("factor", "banners"),
    [
        ([1e-9, 0.0], ["vanishing grad"]),
        ([0.0, 0.0], ["dead grad"]),
        ([np.inf, 1.0], ["infinite grad"]),
        ([np.nan, 1.0], ["NaN grad"]),
        ([0.0, 1e-3], []),
    ],
)
def test_trouble_is_named_in_words(factor, banners):
    w = tb.Value([1.0, 1.0])
    loss = (w * np.array(factor)).sum()
    loss.backward()
    assert (
        re.findall("(?:vanishing|dead|infinite|NaN) grad", box(tb.draw(loss), "w shape")) == banners
    )


def test_a_shut_module_gives_its_type_shape_size_and_gradient():
    model, x = nn.Sequential(Residual(), Residual()), tb.randn(4, 10)
    loss = model(x).sum()
    assert (
        box(tb.draw(loss, depth=0), "params") == "model Sequential (4, 10) 220 params grad not yet"
    )
    loss.backward()
    size = np.linalg.norm([*model[0].inner[0].weight.grad.flatten(), *model[0].inner[0].bias.grad])
    picture = tb.draw(loss, depth=1)
    assert len(texts(picture)) == 4
    assert (
        box(picture, "model.0") == f"model.0 Residual (4, 10) 110 params |grad| {text.number(size)}"
    )
    assert texts(picture, "cluster") == ["model Sequential"]


def test_each_depth_opens_one_more_level():
    model, x = nn.Sequential(Residual(), Residual()), tb.randn(4, 10)
    loss = model(x).sum()
    for depth, boxes in enumerate([3, 4, 6, 8, 12]):
        assert len(texts(tb.draw(loss, depth=depth))) == boxes
    assert len(texts(tb.draw(loss))) == 8
    assert "model.1.inner.0 Linear" in texts(tb.draw(loss, depth=4), "cluster")
    with pytest.raises(ValueError, match="depth"):
        tb.draw(loss, depth=-1)


def test_a_parameter_used_outside_its_module_keeps_its_box():
    layer = nn.Linear(10, 10)
    loss = layer(tb.ones(10)).sum() + layer.weight.sum()
    assert "layer.weight (10, 10) grad not yet" in texts(tb.draw(loss))


def test_a_module_that_returns_a_tuple_is_one_box():
    lstm, xs = nn.LSTM(3, 10), tb.randn(5, 2, 3)
    loss = sum(state.sum() for state in lstm(xs)[1])
    assert "600 params" in box(tb.draw(loss), "LSTM")


def test_a_graph_keeps_no_module_alive_and_has_no_cycle():
    gc.disable()
    try:
        model = nn.Sequential(nn.Linear(10, 10), nn.Tanh())
        y = model(tb.ones(10))
        layer = weakref.ref(model[0])
        del model
        assert layer() is None
        assert "Linear (10,) 110 params" in box(tb.draw(y, {}), "Linear")
        y = nn.Tanh()(tb.ones(1, requires_grad=True))
        node = weakref.ref(y._node)
        del y
        assert node() is None
    finally:
        gc.enable()


def test_a_module_that_hands_on_its_input_leaves_no_note():
    w = tb.ones(2, requires_grad=True)
    assert nn.Identity()(w)._node.returned_by is None


def test_module_names_stay_text():
    model = type('<N&"\\N>', (Residual,), {})()
    y = model(tb.ones(10))
    assert texts(tb.draw(y, {"</b>权": model}, depth=1), "cluster") == ['</b>权 <N&"\\N>']


def test_a_network_of_scalars_folds_into_neurons():
    x = tb.Value(0.5)
    w, b, u = ([tb.Value(0.25 * (i + 1)) for i in range(5)] for _ in range(3))
    h = [(w[i] * x + b[i]).tanh() for i in range(5)]
    loss = (sum(u[i] * h[i] for i in range(5)) - 1) ** 2
    loss.backward()
    picture = tb.draw(loss)
    assert len(texts(picture)) == 7
    neuron = box(picture, "h[2] tanh(w[2] × x + b[2])")
    assert f"w[2] 0.75 {text.number(w[2].grad)} b[2] 0.75 {text.number(b[2].grad)}" in neuron
    optim.SGD([w[2]], lr=1.0).step()
    assert re.search(r"w\[2\] 0.75 \S+ changed", box(tb.draw(loss), "h[2] tanh"))


@pytest.mark.parametrize(
    "formula", ["a − (b − a) × b", "(a + b) / (a × b)", "(a ** 2) ** b", "a − b − a"]
)
def test_an_expression_keeps_its_brackets(formula):
    names = {"a": tb.Value(2.0), "b": tb.Value(3.0)}
    y = eval(formula.replace("−", "-").replace("×", "*"), None, names)
    assert f"y {formula} value" in box(tb.draw(y, names, max_nodes=1), "y ")


def test_an_unrolled_cell_shows_its_ends_and_its_fading_gradient():
    tb.manual_seed(0)
    cell, h = nn.RNNCell(4, 16), tb.zeros(1, 16)
    for _ in range(100):
        h = cell(tb.ones(1, 4), h)
    loss = h.sum()
    loss.backward()
    picture = tb.draw(loss)
    assert box(picture, "call 1 of 100").endswith("vanishing grad")
    assert not box(picture, "call 100 of 100").endswith("vanishing grad")
    assert box(picture, "call 97 of 100").endswith("93 steps folded: RNNCell")


def test_the_first_nan_is_never_folded_away():
    y = tb.Value(1.0)
    for step in range(200):
        y = (y - 9).log() if step == 100 else y.tanh()
    assert box(tb.draw(y), "log(").count("NaN value") == 1


def test_every_step_and_leaf_is_shown_or_counted():
    y = tb.stack([tb.Value([1.0]) for _ in range(500)]).sum()
    drawn = texts(tb.draw(y))
    (hidden,) = re.findall(r"(\d+) leaves not shown", " ".join(drawn))
    assert int(hidden) + sum("shape (1,) value 1 " in line for line in drawn) == 500


def test_modules_of_one_type_are_told_apart():
    inner = nn.Sequential(nn.Linear(10, 10), nn.ReLU(), nn.Linear(10, 10), nn.ReLU())
    model = nn.Sequential(inner, nn.Linear(10, 1))
    picture = tb.draw(model(tb.ones(10)))
    assert sorted(line.split()[0] for line in texts(picture)) == [
        "input",
        *(f"model.0.{index}" for index in range(4)),
        "model.1",
    ]
    assert texts(picture, "cluster") == ["model Sequential", "model.0 Sequential"]
    assert texts(tb.draw(inner(tb.ones(10))), "cluster") == ["model.0 Sequential"]


def test_an_overview_shows_what_goes_into_the_model():
    model = nn.Sequential(nn.Linear(100, 100), nn.Tanh(), nn.Linear(100, 1))
    loss = model(tb.randn(8, 100)[:4]).sum()
    loss.backward()
    assert box(tb.draw(loss), "input") == "input (4, 100)"

    words, codes = nn.Sequential(nn.Embedding(50, 10), nn.Linear(10, 1)), tb.tensor([[1, 2, 1]])
    assert box(tb.draw(words(codes).sum()), "codes") == "codes (1, 3)"
