"""The XOR network: derive its deltas by hand, have them checked, and train it.

Run `python examples/xor.py`. Pictures go to ./output/.
"""

from pathlib import Path

import numpy as np

import tinygrad_bp as tb
from tinygrad_bp import nn, optim

# The third input is the bias unit, which is always 1. The output layer has no bias.
INPUTS = [[0, 0, 1], [0, 1, 1], [1, 0, 1], [1, 1, 1]]
TARGETS = [[0], [1], [1], [0]]


def make_network():
    """Two inputs and the bias unit, five hidden units, one output."""
    model = nn.Sequential(
        nn.Linear(3, 5, bias=False),
        nn.Sigmoid(),
        nn.Linear(5, 1, bias=False),
        nn.Sigmoid(),
    ).double()
    for weight in model.parameters():
        nn.init.uniform_(weight, -0.2, 0.2)
    return model


def half_squared_error(y_hat, y):
    """L = ½ Σ (ŷ − y)². The half cancels the 2 of the derivative."""
    return 0.5 * ((y_hat - y) ** 2).sum()


def train(model, epochs=10_000):
    """Move the weights after every sample, in order, by w ← w − 0.5 g_t − 0.1 g_(t−1)."""
    optimizer = optim.CorrectionSGD(model.parameters(), lr=0.5, correction=0.1)
    data = (INPUTS, TARGETS)
    return tb.fit(model, half_squared_error, optimizer, data, epochs, batch_size=1, shuffle=False)


def gradients_by_hand(w_ih, w_ho, x, y):
    """Backpropagate one sample in NumPy. A unit's delta is ∂L/∂z, for its weighted sum z."""
    a_h = 1 / (1 + np.exp(-x @ w_ih))
    y_hat = 1 / (1 + np.exp(-a_h @ w_ho))

    delta_o = (y_hat - y) * y_hat * (1 - y_hat)
    delta_h = (w_ho @ delta_o) * a_h * (1 - a_h)
    return {
        "z_o": delta_o,
        "z_h": delta_h,
        "w_ho": np.outer(a_h, delta_o),
        "w_ih": np.outer(x, delta_h),
    }


def check_gradients(w_ih, w_ho, x, y):
    """Set the hand-derived gradients beside autodiff's and those of finite differences."""

    def loss(w_ih, w_ho):
        z_h = x @ w_ih
        a_h = 1 / (1 + np.exp(-z_h))
        z_o = a_h @ w_ho
        y_hat = 1 / (1 + np.exp(-z_o))
        return half_squared_error(y_hat, y)

    # The keys of the hand-derived gradients are the names of the variables in `loss`.
    return tb.check(loss, (w_ih, w_ho), gradients_by_hand(w_ih, w_ho, x, y))


def draw_graph(w_ih, w_ho, x, y):
    """Draw one sample's pass through the network, with each value and its gradient."""
    w_ih, w_ho, x, y = tb.Value(w_ih), tb.Value(w_ho), tb.tensor(x), tb.tensor(y)
    z_h = x @ w_ih
    a_h = z_h.sigmoid()
    z_o = a_h @ w_ho
    y_hat = z_o.sigmoid()
    loss = half_squared_error(y_hat, y)
    names = dict(locals())
    loss.backward()
    return tb.draw(loss, names)


def main():
    tb.manual_seed(0)
    model = make_network()

    # nn.Linear keeps its weights as (outputs, inputs); the formulas index them the other way.
    w_ih, w_ho = (weight.detach().numpy().T.copy() for weight in model.parameters())
    x, y = np.array([1.0, 1.0, 1.0]), np.array([0.0])
    print("Gradients for the sample 1 XOR 1 = 0, at the starting weights.")
    print("The row z_o is the output delta δ_o, and the rows z_h are the hidden deltas δ_h.\n")
    print(check_gradients(w_ih, w_ho, x, y), end="\n\n")

    history = train(model)
    print(f"After {history.epochs:,} epochs the loss is {history.loss[-1]:.6f}.")
    with tb.no_grad():
        predictions = model(tb.tensor(INPUTS, dtype=tb.float64))
    for (a, b, _), (target,), prediction in zip(INPUTS, TARGETS, predictions, strict=True):
        print(f"  {a} XOR {b} = {target}   predicted {prediction.item():.4f}")

    output = Path("output")
    output.mkdir(exist_ok=True)
    graph = draw_graph(w_ih, w_ho, x, y)
    try:
        (output / "xor_graph.svg").write_bytes(graph.pipe(format="svg"))
        history.plot().figure.savefig(output / "xor_loss.png")
    except ImportError as missing_extra:
        graph.save(output / "xor_graph.dot")
        print(f"\nWrote output/xor_graph.dot, but not the pictures. {missing_extra}")
    else:
        print("\nWrote output/xor_graph.svg and output/xor_loss.png")


if __name__ == "__main__":
    main()
