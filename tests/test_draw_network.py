import random
import xml.etree.ElementTree as ET

import numpy as np
import pytest

import tinygrad_bp as tb
import tinygrad_bp.nn.functional as F
from examples import xor
from tinygrad_bp import draw_network, nn
from tinygrad_bp.drawing.neurons import run
from tinygrad_bp.drawing.text import number


@pytest.fixture(autouse=True)
def seeded():
    tb.manual_seed(0)


def texts(picture):
    svg = ET.fromstring(picture.pipe(format="svg"))
    return [text.text for text in svg.iter("{http://www.w3.org/2000/svg}text")]


class Net(nn.Module):
    def __init__(self, forward):
        super().__init__()
        self.last, self.first = nn.Linear(2, 2), nn.Linear(2, 2)
        self.function = forward

    def forward(self, x):
        return self.function(self, x)


def test_the_xor_network_shows_the_deltas_derived_by_hand():
    model = xor.make_network()
    w_ih, w_ho = (weight.detach().numpy().T for weight in model.parameters())
    by_hand = xor.gradients_by_hand(w_ih, w_ho, np.array([1.0, 0, 1]), np.array([1.0]))
    for loss_fn in (None, xor.half_squared_error):
        shown = texts(draw_network(model, [1, 0, 1], [1], loss_fn))
        deltas = [text for text in shown if text.startswith("δ") and "=" not in text]
        assert deltas == [f"δ {number(d)}" for d in [*by_hand["z_h"], *by_hand["z_o"]]]
    assert {number(float(f"{w:.3g}")) for w in [*w_ih.flat, *w_ho.flat]} <= set(shown)


def test_a_weight_shows_its_sign_and_size():
    model = nn.Linear(2, 1)
    model.load_state_dict({"weight": tb.tensor([[2.0, -1.0]]), "bias": tb.tensor([0.25])})
    picture = draw_network(model, [1, 3])
    first, second = (line for line in picture.body if "->" in line)
    assert "penwidth=3.40 style=solid" in first and "penwidth=2.00 style=dashed" in second
    assert {"−0.75", "b 0.25", "δ 1"} <= set(texts(picture))
    assert "L = the output ŷ = −0.75" in picture.source


def test_layers_stand_in_the_order_of_their_calls():
    model = Net(lambda net, x: F.softmax(net.last(net.first(x).tanh()), dim=-1))
    sample = run(model, [[0.5, -1.0]], None, None)
    names = [(layer.name, layer.activation) for layer in sample.layers]
    assert names == [("first", "tanh"), ("last", "softmax")]
    p = sample.layers[1].a
    assert sample.loss_name == f"the largest output ŷ[{p.argmax()}]"
    np.testing.assert_allclose(sample.layers[1].delta, p.max() * ((p == p.max()) - p), rtol=1e-5)


def test_a_wide_frozen_model_with_an_in_place_activation():
    layers = nn.Flatten(), nn.Linear(784, 300), nn.ReLU(inplace=True), nn.Linear(300, 3)
    model, x = nn.Sequential(*layers), tb.randn(1, 28, 28)
    F.cross_entropy(model(x), tb.tensor([2])).backward()
    of_bias = model[1].bias.grad.numpy()
    model.requires_grad_(False)
    with tb.no_grad():
        hidden = run(model, x, [2], nn.CrossEntropyLoss()).layers[0]
    np.testing.assert_allclose(hidden.delta, of_bias, atol=1e-7)
    assert hidden.z.min() < 0 and np.array_equal(hidden.a, hidden.z.clip(0))
    assert {"778 more", "294 more", "300 units, ReLU"} <= set(texts(draw_network(model, x)))
    assert "779 more" in texts(draw_network(model, x, max_units=5))


def test_plain_numbers_keep_their_digits_in_a_float64_model():
    sample = run(nn.Linear(1, 1).double(), 0.1, [0.3], nn.MSELoss())
    assert sample.inputs.tolist() == [0.1] and sample.target.tolist() == [0.3]


def test_nothing_is_changed():
    def forward(net, x):
        net.count += 1
        net.hidden = F.dropout(net.first(x)) + random.random() + np.random.rand()
        return net.last(net.hidden)

    model, x, hooked = Net(forward), tb.ones(2, requires_grad=True), []
    model.register_buffer("count", tb.zeros(1))
    pending = model(x).sum()
    hidden = model.hidden
    model.first.weight.register_hook(hooked.append)
    states = tb.get_rng_state(), random.getstate(), np.random.get_state()[2]
    draw_network(model, x, [0, 1])
    assert tb.equal(states[0], tb.get_rng_state())
    assert states[1:] == (random.getstate(), np.random.get_state()[2])
    assert model.count.item() == 1 and model.hidden is hidden and not hooked
    assert all(value.grad is None for value in [x, *model.parameters()])
    pending.backward()
    assert len(hooked) == 1


def test_names_stay_text_and_nan_is_drawn():
    name = '<b>"层" & {\\N}'
    model = nn.Sequential()
    model.add_module(name, nn.Linear(2, 1))
    nn.init.constant_(model[0].weight, float("nan"))
    assert {f"output ŷ: {name}", "NaN"} <= set(texts(draw_network(model, [1, 2])))


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (nn.Linear(2, 1), [tb.ones(4, 2)], r"one sample.*\(4, 2\).*x\[0\]"),
        (nn.Conv1d(1, 1, 1), [tb.ones(1, 2)], "Conv1d.*draw"),
        (nn.ReLU(), [[1]], "no Linear layer"),
        (Net(lambda net, x: x * 2), [[1, 2]], "calls none"),
        (Net(lambda net, x: net.last(net.first(x) + x)), [[1, 2]], "skip connection"),
        (Net(lambda net, x: net.last(x) + net.first(x)), [[1, 2]], "branch"),
        (Net(lambda net, x: net.last(net.first(x).detach())), [[1, 2]], "no gradient"),
        (Net(lambda net, x: net.first(x) @ net.last.weight), [[1, 2]], "`matmul` follows"),
        (Net(lambda net, x: net.first(x).sum()), [[1, 2]], "2 numbers of layer first become 1"),
        (Net(lambda net, x: (net.first(x), x)), [[1, 2]], "returns a tuple"),
        (nn.Linear(2, 3), [[1, 2], 1], "CrossEntropyLoss"),
        (nn.Linear(2, 2), [[1, 2], [0, 1], nn.MSELoss(reduction="none")], "one number"),
        (nn.Linear(2, 2), [[1, 2], nn.MSELoss()], "target comes before"),
        (np.tanh, [[1, 2]], "takes an nn.Module"),
    ],
)
def test_what_cannot_be_drawn_is_refused(model, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        draw_network(model, *arguments)
