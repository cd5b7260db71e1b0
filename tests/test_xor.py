"""The XOR network, made of Tensors and of Scalars, against a recorded run."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import tinygrad_bp as tb
from examples import xor
from tinygrad_bp import nn, optim

REFERENCE = json.loads((Path(__file__).parent / "data" / "xor-reference.json").read_text())


class TensorNetwork(nn.Module):
    """The example's network, keeping its weighted sums so that their deltas can be read."""

    def __init__(self, input_weights, output_weights):
        super().__init__()
        self.layers = xor.make_network()
        self.layers.load_state_dict(
            {
                "0.weight": tb.tensor(np.transpose(input_weights)),
                "2.weight": tb.tensor(np.transpose(output_weights)),
            }
        )

    def forward(self, x):
        self.z_h = self.layers[0](tb.tensor(x, dtype=tb.float64))
        self.z_o = self.layers[2](self.layers[1](self.z_h))
        self.z_h.retain_grad()
        self.z_o.retain_grad()
        return self.layers[3](self.z_o)

    def deltas(self):
        return self.z_o.grad.tolist(), self.z_h.grad.tolist()

    def weights(self):
        return [weight.detach().numpy().T for weight in self.parameters()]


class ScalarNetwork(nn.Module):
    """The same network, with one Scalar for each weight."""

    def __init__(self, input_weights, output_weights):
        super().__init__()
        self.w_ih = [[tb.Value(w) for w in row] for row in input_weights]
        self.w_ho = [tb.Value(w) for (w,) in output_weights]

    def forward(self, x):
        self.z_h = [sum(self.w_ih[i][h] * x[i] for i in range(3)) for h in range(5)]
        self.z_o = sum(w * z.sigmoid() for w, z in zip(self.w_ho, self.z_h, strict=True))
        return self.z_o.sigmoid()

    def deltas(self):
        return [self.z_o.grad], [z.grad for z in self.z_h]

    def weights(self):
        return [[w.data for w in row] for row in self.w_ih], [[w.data] for w in self.w_ho]


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-9, strict=True)


def assert_weights(model, expected):
    w_ih, w_ho = model.weights()
    assert_close(w_ih, expected["input_weights"])
    assert_close(w_ho, expected["output_weights"])


@pytest.mark.parametrize("network", [TensorNetwork, ScalarNetwork])
def test_every_step_of_the_first_epoch(network):
    model = network(**REFERENCE["start"])
    optimizer = optim.CorrectionSGD(model.parameters(), lr=0.5, correction=0.1)
    assert len(REFERENCE["first_epoch"]) == 4
    for step in REFERENCE["first_epoch"]:
        optimizer.zero_grad()
        output = model([*step["x"], 1])
        loss = 0.5 * (output - step["y"][0]) ** 2
        loss.backward()
        delta_o, delta_h = model.deltas()

        assert_close([output.item()], step["output"])
        assert_close(loss.item(), step["loss"])
        # The recorded deltas have the opposite sign.
        assert_close(np.negative(delta_o), step["output_delta"])
        assert_close(np.negative(delta_h), step["hidden_delta"])
        optimizer.step()
        assert_weights(model, step["after"])


def test_fit_takes_scalars_through_the_first_epoch():
    model = ScalarNetwork(**REFERENCE["start"])
    history = xor.train(model, epochs=1)
    assert_weights(model, REFERENCE["first_epoch"][-1]["after"])
    assert_close(history.loss, [np.mean([step["loss"] for step in REFERENCE["first_epoch"]])])


def test_the_example_takes_tensors_to_the_end(monkeypatch, tmp_path, capsys):
    model = TensorNetwork(**REFERENCE["start"])
    monkeypatch.setattr(xor, "make_network", lambda: model.layers)
    monkeypatch.chdir(tmp_path)
    xor.main()

    end = REFERENCE["after_10000_epochs"]
    assert_weights(model, end)
    assert_close(model(xor.INPUTS).flatten().tolist(), end["predictions"])
    printed = capsys.readouterr().out
    assert re.findall(r"predicted (\S+)", printed) == [f"{p:.4f}" for p in end["predictions"]]
    assert all(row in printed for row in ("z_o[", "z_h[", "w_ho[", "w_ih["))
    for picture in ("xor_graph.svg", "xor_loss.png"):
        assert (tmp_path / "output" / picture).stat().st_size > 1000


def test_hand_derived_deltas_agree_three_ways():
    weights = REFERENCE["start"]
    for step in REFERENCE["first_epoch"]:
        arguments = (
            np.array(weights["input_weights"]),
            np.array(weights["output_weights"]),
            np.array([*step["x"], 1.0]),
            np.array(step["y"], dtype=float),
        )
        by_hand = xor.gradients_by_hand(*arguments)
        assert_close(-by_hand["z_o"], step["output_delta"])
        assert_close(-by_hand["z_h"], step["hidden_delta"])
        assert xor.check_gradients(*arguments).verdict == "pass"
        weights = step["after"]
