"""Make every picture of the README and the manual.

Run `python -m docs.pictures.make` from the project's root. Boxes are sized for the fonts that are
installed, so have Helvetica, Arial or Liberation Sans, whose letters are equally wide.
"""

from pathlib import Path

import numpy as np

import tinygrad_bp as tb
import tinygrad_bp.nn.functional as F
from examples import digits_cnn, xor
from examples import transformer as writer
from tinygrad_bp import nn

DOCS = Path(__file__).parents[1]


def neuron():
    """One neuron of Scalars, after backward()."""
    x = tb.Value(2.0, label="x")
    w = tb.Value(-0.5, label="w")
    b = tb.Value(1.5, label="b")
    z = w * x + b
    a = z.sigmoid()
    loss = (a - 1) ** 2
    z.label, a.label, loss.label = "z", "a", "L"
    loss.backward()
    return loss


def scalars():
    return tb.draw(neuron())


def xor_sample():
    """The XOR network's starting weights, and the sample 1 XOR 0 = 1."""
    w_ih, w_ho = (weight.detach().numpy().T.copy() for weight in xor.make_network().parameters())
    return w_ih, w_ho, np.array([1.0, 0.0, 1.0]), np.array([1.0])


def xor_graph():
    """For the README, whose page is narrow: the loss's own steps fold into one box."""
    w_ih, w_ho, x, y = xor_sample()
    w_ih, w_ho, x, y = tb.Value(w_ih), tb.Value(w_ho), tb.tensor(x), tb.tensor(y)
    z_h = x @ w_ih
    a_h = z_h.sigmoid()
    z_o = a_h @ w_ho
    a_o = z_o.sigmoid()
    loss = xor.half_squared_error(a_o, y)
    loss.backward()
    return tb.draw(loss, max_nodes=7)


def network():
    return tb.draw_network(xor.make_network(), [1, 0, 1], target=[1])


def mlp():
    model = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 1))
    x, y = tb.tensor([0.5, -1.0]), tb.tensor([1.0])
    loss = F.mse_loss(model(x), y)
    loss.backward()
    return tb.draw(loss)


def cnn():
    model = digits_cnn.Net()
    images, _, labels, _ = (part[: digits_cnn.BATCH] for part in digits_cnn.load())
    loss = F.cross_entropy(model(images), labels)
    loss.backward()
    return tb.draw(loss)


def transformer():
    model = writer.Transformer(characters=26)
    codes = tb.randint(26, (writer.BATCH, writer.CONTEXT))
    targets = tb.randint(26, (codes.numel(),))
    loss = F.cross_entropy(model(codes).flatten(0, 1), targets)
    loss.backward()
    return tb.draw(loss)


def block():
    """One block of the transformer, before backward()."""
    block = writer.Block()
    x = tb.randn(writer.BATCH, writer.CONTEXT, writer.WIDTH, requires_grad=True)
    y = block(x)
    return tb.draw(y, depth=2)


def report():
    """The XOR network's backward pass, with the sigmoid's slope left out of the hidden deltas."""
    w_ih, w_ho, x, y = xor_sample()

    def loss(w_ih, w_ho):
        z_h = x @ w_ih
        a_h = 1 / (1 + np.exp(-z_h))
        z_o = a_h @ w_ho
        y_hat = 1 / (1 + np.exp(-z_o))
        return 0.5 * np.sum((y_hat - y) ** 2)

    by_hand = xor.gradients_by_hand(w_ih, w_ho, x, y)
    by_hand["z_h"] = w_ho @ by_hand["z_o"]
    by_hand["w_ih"] = np.outer(x, by_hand["z_h"])
    return tb.check(loss, (w_ih, w_ho), by_hand).draw()


PICTURES = {
    "scalars": scalars,
    "xor": xor_graph,
    "network": network,
    "mlp": mlp,
    "cnn": cnn,
    "transformer": transformer,
    "block": block,
    "report": report,
}


def main(docs=DOCS):
    for name, make in PICTURES.items():
        tb.manual_seed(0)
        (docs / "pictures" / f"{name}.svg").write_bytes(make().pipe(format="svg"))


if __name__ == "__main__":
    main()
