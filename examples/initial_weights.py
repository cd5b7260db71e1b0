"""What zero, small and large initial weights and learning rates do to the XOR network.

Run `python examples/initial_weights.py`. The picture goes to ./output/.
"""

from pathlib import Path

import matplotlib.pyplot as plt

import tinygrad_bp as tb
from tinygrad_bp import nn, optim

INPUTS = [[0, 0], [0, 1], [1, 0], [1, 1]]
TARGETS = [[0], [1], [1], [0]]
EPOCHS = 3000

# Each run changes one thing from a start that works.
GOOD_SPREAD, GOOD_RATE = 1, 5
SPREADS = {"zero": 0, "small": 0.2, "medium": GOOD_SPREAD, "large": 30}
RATES = {"zero": 0, "small": 0.5, "medium": GOOD_RATE, "large": 200}
COLOURS = {"zero": "black", "small": "#56B4E9", "medium": "#009E73", "large": "#D55E00"}

LESSON = """
Zero weights give every hidden unit the same output and the same gradient, so the five stay copies
of one unit, and one unit cannot do XOR. Here the four samples' gradients even cancel to zero.
Small weights are nearly as alike, and take long to part.
Large ones saturate the sigmoids, whose slope a(1 − a) then lets almost no gradient through.

A rate of zero moves nothing, and a small one takes the right road slowly. A large one overshoots,
and throws the weights out to where the sigmoids saturate.
"""


def train(spread, rate):
    """Train on all four samples at once, from weights that are uniform within ±spread."""
    tb.manual_seed(0)
    model = nn.Sequential(nn.Linear(2, 5), nn.Sigmoid(), nn.Linear(5, 1, bias=False), nn.Sigmoid())
    for weight in model.parameters():
        nn.init.uniform_(weight, -spread, spread)
    optimizer = optim.SGD(model.parameters(), lr=rate)
    return tb.fit(model, nn.MSELoss(), optimizer, (INPUTS, TARGETS), EPOCHS, progress=False)


def show(ax, size, label, history):
    print(f"  {size:<7}{label:<8}MSE {history.loss[-1]:.4f}")
    style = "--" if size == "zero" else "-"
    ax.plot(history.loss, style, color=COLOURS[size], label=f"{size}: {label}")


def main():
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")

    print(f"Initial weights, after {EPOCHS} epochs at rate {GOOD_RATE}:")
    for size, spread in SPREADS.items():
        show(left, size, f"±{spread}", train(spread, GOOD_RATE))
    left.set(title=f"Initial weights, at rate {GOOD_RATE}", xlabel="epoch", ylabel="MSE")
    left.legend(loc="lower right", bbox_to_anchor=(1, 0.08))

    print(f"Learning rates, after {EPOCHS} epochs from weights within ±{GOOD_SPREAD}:")
    for size, rate in RATES.items():
        show(right, size, str(rate), train(GOOD_SPREAD, rate))
    right.set(title=f"Learning rates, from weights within ±{GOOD_SPREAD}", xlabel="epoch")
    right.legend()

    print(LESSON)
    Path("output").mkdir(exist_ok=True)
    figure.savefig("output/initial_weights.png")
    print("Wrote output/initial_weights.png")


if __name__ == "__main__":
    main()
