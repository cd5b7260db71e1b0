"""The layers of larger models, and a whole backward pass to repair."""

# Learners get this code as it is written, so it has no annotations.
# mypy: allow-untyped-defs, allow-untyped-calls

import numpy as np

from tinygrad_bp.exercises.exercise import Exercise
from tinygrad_bp.exercises.ladder.draws import positive, signed


def embedding(E, tokens, y):
    vectors = E[tokens]
    loss = np.sum((vectors - y) ** 2) / 2
    return loss


def embedding_answer(E, tokens, y):
    vectors = E[tokens]

    d_vectors = vectors - y
    d_E = np.zeros_like(E)
    np.add.at(d_E, tokens, d_vectors)  # adds once for each time that a token occurs
    return {"vectors": d_vectors, "E": d_E}


EMBEDDING = Exercise(
    name="embedding",
    forward=embedding,
    inputs=lambda random: (
        signed(random, 4, 3),
        random.permutation(4)[[0, 1, 0, 2, 1, 0]],
        signed(random, 6, 3),
    ),
    deltas=("vectors", "E"),
    lesson=(
        "An embedding is a table with one row for each token, and the forward pass only looks\n"
        "rows up. Going back, each vector's gradient returns to the row that it came from. A row\n"
        "that was not used gets zeros, and one that was used three times gets three shares."
    ),
    hints=(
        "Start from np.zeros_like(E). A loop over the tokens is a fine answer.",
        "d_E[tokens] += ... writes each row only once, however often its token occurs.",
        "np.add.at(table, indices, values) adds every value, repeated indices included.",
    ),
    solution=embedding_answer,
)


def layer_norm(x, gain, y):
    mean = np.mean(x, axis=1, keepdims=True)
    centred = x - mean
    variance = np.mean(centred**2, axis=1, keepdims=True)
    std = np.sqrt(variance + 1e-5)
    x_hat = centred / std
    out = gain * x_hat
    loss = np.sum((out - y) ** 2) / 2
    return loss


def layer_norm_answer(x, gain, y):
    mean = np.mean(x, axis=1, keepdims=True)
    centred = x - mean
    variance = np.mean(centred**2, axis=1, keepdims=True)
    std = np.sqrt(variance + 1e-5)
    x_hat = centred / std
    out = gain * x_hat

    d_out = out - y
    d_gain = np.sum(d_out * x_hat, axis=0)
    d_x_hat = d_out * gain
    through_mean = np.mean(d_x_hat, axis=1, keepdims=True)
    through_variance = x_hat * np.mean(d_x_hat * x_hat, axis=1, keepdims=True)
    d_x = (d_x_hat - through_mean - through_variance) / std
    return {"out": d_out, "gain": d_gain, "x_hat": d_x_hat, "x": d_x}


LAYER_NORM = Exercise(
    name="layer_norm",
    forward=layer_norm,
    inputs=lambda random: (signed(random, 3, 5), 2 * positive(random, 5), signed(random, 3, 5)),
    deltas=("out", "gain", "x_hat", "x"),
    lesson=(
        "Layer norm shifts and scales each row to mean 0 and variance 1, and then applies a\n"
        "learned gain. The mean and the variance are not constants: they are computed from x.\n"
        "So x reaches x_hat by three paths: directly, through the mean, and through the variance.\n"
        "As a test, each row of x's gradient must add up to 0."
    ),
    hints=(
        "Go back one line at a time. mean and std are broadcast along a row, so sum along it.",
        "centred is used twice, and so is x. d_std is the row sum of -d_x_hat * centred / std**2.",
        "With m for a row's mean, d_x = (d_x_hat - m(d_x_hat) - x_hat * m(d_x_hat * x_hat)) / std.",
    ),
    solution=layer_norm_answer,
)


def rnn(x, h0, U, W, y):
    z1 = x[0] @ U + h0 @ W
    h1 = np.tanh(z1)
    z2 = x[1] @ U + h1 @ W
    h2 = np.tanh(z2)
    z3 = x[2] @ U + h2 @ W
    h3 = np.tanh(z3)
    loss = np.sum((h3 - y) ** 2) / 2
    return loss


def rnn_answer(x, h0, U, W, y):
    z1 = x[0] @ U + h0 @ W
    h1 = np.tanh(z1)
    z2 = x[1] @ U + h1 @ W
    h2 = np.tanh(z2)
    z3 = x[2] @ U + h2 @ W
    h3 = np.tanh(z3)

    d_z3 = (h3 - y) * (1 - h3**2)
    d_z2 = (W @ d_z3) * (1 - h2**2)
    d_z1 = (W @ d_z2) * (1 - h1**2)
    # Every step uses the same weights, so every step sends them a share.
    d_W = np.outer(h2, d_z3) + np.outer(h1, d_z2) + np.outer(h0, d_z1)
    d_U = np.outer(x[2], d_z3) + np.outer(x[1], d_z2) + np.outer(x[0], d_z1)
    return {"z3": d_z3, "z2": d_z2, "z1": d_z1, "W": d_W, "U": d_U}


RNN = Exercise(
    name="rnn",
    forward=rnn,
    inputs=lambda random: tuple(
        signed(random, *shape) for shape in [(3, 2), (4,), (2, 4), (4, 4), (4,)]
    ),
    deltas=("z3", "z2", "z1", "W", "U"),
    lesson=(
        "A recurrent network reads x[0], x[1] and x[2] in turn, and carries a state h from step\n"
        "to step. Written out, it is a three-layer network whose layers share U and W. The deltas\n"
        "go back through time just as they go back through layers. What is new is that each\n"
        "weight has been used three times."
    ),
    hints=(
        "Find the three deltas first, from the last step to the first. W is square: take care.",
        "d_z2 = (W @ d_z3) * (1 - h2**2), as in the sum over the next layer.",
        "Step 3 gives W the share np.outer(h2, d_z3). Add those of steps 2 and 1, and do U alike.",
    ),
    solution=rnn_answer,
)


def diabetes(x, W1, b1, W2, b2, W3, b3, y):
    z1 = x @ W1 + b1
    a1 = 1 / (1 + np.exp(-z1))
    z2 = a1 @ W2 + b2
    a2 = 1 / (1 + np.exp(-z2))
    z3 = a2 @ W3 + b3
    a3 = np.maximum(z3, 0)
    loss = np.mean((a3 - y) ** 2) / 2
    return loss


def diabetes_faulty(x, W1, b1, W2, b2, W3, b3, y):
    z1 = x @ W1 + b1
    a1 = 1 / (1 + np.exp(-z1))
    z2 = a1 @ W2 + b2
    a2 = 1 / (1 + np.exp(-z2))
    z3 = a2 @ W3 + b3
    a3 = np.maximum(z3, 0)

    d_z3 = (a3 - y) / len(x) * (z3 > 0)
    d_a2 = d_z3[:, :1] * W3.sum(axis=1)
    d_z2 = d_a2 / (1 + np.exp(-z2)) / (1 + np.exp(z2 - 1))
    d_a1 = d_z2[:, :1] * W2.sum(axis=1)
    d_z1 = d_a1 / (1 + np.exp(-z1)) / (1 + np.exp(z1 - 1))
    d_W3 = a2.T @ d_z3
    d_W2 = a1.T @ d_z2
    d_W1 = x.T @ d_z1
    return {
        "z3": d_z3,
        "W3": d_W3,
        "a2": d_a2,
        "z2": d_z2,
        "W2": d_W2,
        "a1": d_a1,
        "z1": d_z1,
        "W1": d_W1,
    }


def diabetes_answer(x, W1, b1, W2, b2, W3, b3, y):
    z1 = x @ W1 + b1
    a1 = 1 / (1 + np.exp(-z1))
    z2 = a1 @ W2 + b2
    a2 = 1 / (1 + np.exp(-z2))
    z3 = a2 @ W3 + b3
    a3 = np.maximum(z3, 0)

    d_z3 = (a3 - y) / len(x) * (z3 > 0)
    d_a2 = d_z3 @ W3.T
    d_z2 = d_a2 * a2 * (1 - a2)
    d_a1 = d_z2 @ W2.T
    d_z1 = d_a1 * a1 * (1 - a1)
    d_W3 = a2.T @ d_z3
    d_W2 = a1.T @ d_z2
    d_W1 = x.T @ d_z1
    return {
        "z3": d_z3,
        "W3": d_W3,
        "a2": d_a2,
        "z2": d_z2,
        "W2": d_W2,
        "a1": d_a1,
        "z1": d_z1,
        "W1": d_W1,
    }


def with_live_output(random):
    """The last bias outweighs the weights, since behind a dead ReLU even faults give zeros."""
    shapes = [(4, 10), (10, 18), (18,), (18, 9), (9,), (9, 1)]
    x, W1, b1, W2, b2, W3 = (signed(random, *shape) for shape in shapes)
    b3 = 1 + np.abs(W3).sum(axis=0)
    return x, W1, b1, W2, b2, W3, b3, positive(random, 4, 1)


DIABETES = Exercise(
    name="diabetes",
    forward=diabetes,
    inputs=with_live_output,
    deltas=("z3", "W3", "a2", "z2", "W2", "a1", "z1", "W1"),
    lesson=(
        "The diabetes network has layers of 10, 18, 9 and 1 units: sigmoid, sigmoid, ReLU. Its\n"
        "backward pass is already written. It runs, and every shape is right, but it has two\n"
        "faults. Check it, repair the first wrong gradient, and check again: an error spoils all\n"
        "that comes after it, so one fault can hide another."
    ),
    hints=(
        "One fault is in a slope, and the other in the way back through a layer's weights.",
        "The sigmoid's slope is sigmoid(z) * (1 - sigmoid(z)). Where has the '1 -' gone?",
        "d_z[:, :1] is the first unit's delta alone, which is enough only for a layer of one unit.",
    ),
    solution=diabetes_answer,
    starter=diabetes_faulty,
)

EXERCISES = [EMBEDDING, LAYER_NORM, RNN, DIABETES]
