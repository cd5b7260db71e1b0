"""One sample at a time: a neuron, the XOR network, and a layer with several outputs."""

# Learners get this code as it is written, so it has no annotations.
# mypy: allow-untyped-defs, allow-untyped-calls

import numpy as np

from tinygrad_bp.exercises.exercise import Exercise
from tinygrad_bp.exercises.ladder.draws import positive, signed


def neuron(x, w, b, y):
    z = x @ w + b
    a = np.tanh(z)
    loss = (a - y) ** 2 / 2
    return loss


def neuron_answer(x, w, b, y):
    z = x @ w + b
    a = np.tanh(z)

    d_a = a - y
    d_z = d_a * (1 - a**2)
    d_w = d_z * x
    d_b = d_z
    return {"a": d_a, "z": d_z, "w": d_w, "b": d_b}


NEURON = Exercise(
    name="neuron",
    forward=neuron,
    inputs=lambda random: (
        positive(random, 3),
        positive(random, 3),
        random.uniform(-0.2, -0.1),
        random.uniform(-0.9, -0.3),
    ),
    deltas=("a", "z", "w", "b"),
    lesson=(
        "A neuron weighs its inputs (x @ w is the sum of x[i] * w[i]), adds a bias, and applies\n"
        "an activation. The gradient of the weighted sum z is called the neuron's delta. Once you\n"
        "have it the rest is short, since each weight is one factor of one product in z."
    ),
    hints=(
        "The 1/2 in the loss is there to cancel the 2 of the square.",
        "The gradient of a is not yet the delta: the tanh lies between a and z.",
        "d_z = (a - y) * (1 - a**2). Each weight gets d_z times its input, and b gets d_z.",
    ),
    solution=neuron_answer,
)


def xor_output(a_h, w_ho, y):
    z_o = a_h @ w_ho
    y_hat = 1 / (1 + np.exp(-z_o))
    loss = (y - y_hat) ** 2 / 2
    return loss


def xor_output_answer(a_h, w_ho, y):
    z_o = a_h @ w_ho
    y_hat = 1 / (1 + np.exp(-z_o))

    d_y_hat = y_hat - y
    d_z_o = d_y_hat * y_hat * (1 - y_hat)
    d_w_ho = d_z_o * a_h
    return {"y_hat": d_y_hat, "z_o": d_z_o, "w_ho": d_w_ho}


XOR_OUTPUT = Exercise(
    name="xor_output",
    forward=xor_output,
    inputs=lambda random: (positive(random, 5), signed(random, 5), float(random.integers(2))),
    deltas=("y_hat", "z_o", "w_ho"),
    lesson=(
        "The XOR network has 2 inputs, 5 hidden sigmoid units and 1 sigmoid output. This is its\n"
        "output layer, which has no bias; a_h holds the hidden activations.\n"
        "Many programs keep their deltas negated and add them to the weights. That trains just\n"
        "as well, but those numbers are not gradients: a gradient points to where the loss rises."
    ),
    hints=(
        "If y_hat is above the target, does raising it raise or lower the loss?",
        "y_hat enters y - y_hat with a minus sign, and the chain rule keeps that sign.",
        "d_z_o = (y_hat - y) * y_hat * (1 - y_hat). Each weight gets that times its input.",
    ),
    solution=xor_output_answer,
)


def xor_hidden(x, w_ih, w_ho, y):
    z_h = x @ w_ih
    a_h = 1 / (1 + np.exp(-z_h))
    z_o = a_h @ w_ho
    y_hat = 1 / (1 + np.exp(-z_o))
    loss = (y_hat - y) ** 2 / 2
    return loss


def xor_hidden_answer(x, w_ih, w_ho, y):
    z_h = x @ w_ih
    a_h = 1 / (1 + np.exp(-z_h))
    z_o = a_h @ w_ho
    y_hat = 1 / (1 + np.exp(-z_o))

    d_z_o = (y_hat - y) * y_hat * (1 - y_hat)
    d_a_h = d_z_o * w_ho
    d_z_h = d_a_h * a_h * (1 - a_h)
    d_w_ih = np.outer(x, d_z_h)
    return {"z_o": d_z_o, "a_h": d_a_h, "z_h": d_z_h, "w_ih": d_w_ih}


def near_a_corner(random):
    """A noisy XOR sample: an input of exactly 0 would hide its weights' gradients."""
    corner = random.integers(2, size=2)
    x = np.append(corner + signed(random, 2) / 4, 1.0)
    return x, signed(random, 3, 5), signed(random, 5), float(corner[0] ^ corner[1])


XOR_HIDDEN = Exercise(
    name="xor_hidden",
    forward=xor_hidden,
    inputs=near_a_corner,
    deltas=("z_o", "a_h", "z_h", "w_ih"),
    lesson=(
        "Now the whole XOR network. x holds the two inputs and a bias unit that is fixed at 1.\n"
        "A hidden unit has no target. Its blame is the output's delta, sent back along the weight\n"
        "that joins them, and then through the hidden unit's own sigmoid.\n"
        "w_ih[i, h] joins input i to hidden unit h, so its gradient has shape (3, 5)."
    ),
    hints=(
        "The output delta is that of the last exercise. In z_o, what multiplies a_h?",
        "a_h has been through the sigmoid already, so its slope needs no further exp.",
        "d_z_h = d_z_o * w_ho * a_h * (1 - a_h). np.outer pairs each input with each delta.",
    ),
    solution=xor_hidden_answer,
)


def xor_update(w, x, y, last_g, lr, mu):
    z = x @ w
    y_hat = 1 / (1 + np.exp(-z))
    loss = (y_hat - y) ** 2 / 2
    return loss


def xor_update_answer(w, x, y, last_g, lr, mu):
    z = x @ w
    y_hat = 1 / (1 + np.exp(-z))

    g = (y_hat - y) * y_hat * (1 - y_hat) * x
    new_w = w - lr * g - mu * last_g
    return {"g": g, "new_w": new_w}


def wrong_update(rule):
    """The answers of someone who has the right gradient and steps by this rule."""

    def answer(w, x, y, last_g, lr, mu):
        g = xor_update_answer(w, x, y, last_g, lr, mu)["g"]
        return {"g": g, "new_w": rule(w, g, last_g, lr, mu)}

    return answer


XOR_UPDATE = Exercise(
    name="xor_update",
    forward=xor_update,
    inputs=lambda random: (
        signed(random, 5),
        positive(random, 5),
        float(random.integers(2)),
        signed(random, 5) / 5,
        random.uniform(0.4, 0.6),
        random.uniform(0.05, 0.15),
    ),
    deltas=("g", "new_w"),
    lesson=(
        "The XOR network moves its weights after every sample. It steps against the gradient g\n"
        "at the rate lr, and then corrects by a step against the previous sample's gradient,\n"
        "last_g, at a rate of its own, mu. This is not momentum: just one gradient is remembered.\n"
        "Return g, the gradient of w, and new_w, the weights after the update."
    ),
    hints=(
        "g is the output delta times x, as for the output layer two exercises ago.",
        "There are two steps, both downhill, and each has only its own rate.",
        "Take lr * g from w, and then take mu * last_g from that.",
    ),
    solution=xor_update_answer,
    expected=xor_update_answer,
    traps={
        "the correction is scaled by lr too; its only rate is mu": wrong_update(
            lambda w, g, last_g, lr, mu: w - lr * (g + mu * last_g)
        ),
        "the step goes uphill; subtract both terms from w": wrong_update(
            lambda w, g, last_g, lr, mu: w + lr * g + mu * last_g
        ),
        "the correction is added; last_g is a gradient too, so subtract it": wrong_update(
            lambda w, g, last_g, lr, mu: w - lr * g + mu * last_g
        ),
        "the correction is left out; subtract mu * last_g too": wrong_update(
            lambda w, g, last_g, lr, mu: w - lr * g
        ),
    },
)


def next_layer(z1, W, y):
    a1 = np.tanh(z1)
    z2 = a1 @ W
    loss = np.sum((z2 - y) ** 2) / 2
    return loss


def next_layer_answer(z1, W, y):
    a1 = np.tanh(z1)
    z2 = a1 @ W

    d_z2 = z2 - y
    d_a1 = W @ d_z2  # for each j, the sum over k of W[j, k] * d_z2[k]
    d_z1 = d_a1 * (1 - a1**2)
    return {"z2": d_z2, "a1": d_a1, "z1": d_z1}


NEXT_LAYER = Exercise(
    name="next_layer",
    forward=next_layer,
    inputs=lambda random: (signed(random, 4), signed(random, 4, 3), signed(random, 3)),
    deltas=("z2", "a1", "z1"),
    lesson=(
        "Four hidden units now feed three outputs: W[j, k] joins hidden unit j to output k.\n"
        "So each a1[j] is used three times, and gets three shares, which add up. Each share is\n"
        "one output's delta times the weight that leads to that very output."
    ),
    hints=(
        "Write out d_a1[0] by hand first. It has three terms.",
        "d_a1[j] = W[j, 0] * d_z2[0] + W[j, 1] * d_z2[1] + W[j, 2] * d_z2[2].",
        "That sum is W[j] @ d_z2, and W @ d_z2 does it for every j at once.",
    ),
    solution=next_layer_answer,
)

EXERCISES = [NEURON, XOR_OUTPUT, XOR_HIDDEN, XOR_UPDATE, NEXT_LAYER]
