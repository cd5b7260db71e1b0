"""Probabilities, and the losses that go with them."""

# Learners get this code as it is written, so it has no annotations.
# mypy: allow-untyped-defs, allow-untyped-calls

import numpy as np

from tinygrad_bp.exercises.exercise import Exercise
from tinygrad_bp.exercises.ladder.draws import bits, signed


def sigmoid_cross_entropy(x, w, y):
    z = x @ w
    p = 1 / (1 + np.exp(-z))
    loss = -np.sum(y * np.log(p) + (1 - y) * np.log(1 - p))
    return loss


def sigmoid_cross_entropy_answer(x, w, y):
    z = x @ w
    p = 1 / (1 + np.exp(-z))

    d_p = (p - y) / (p * (1 - p))
    d_z = p - y  # d_p * p * (1 - p), with the slope cancelled
    d_w = x.T @ d_z
    return {"p": d_p, "z": d_z, "w": d_w}


SIGMOID_CROSS_ENTROPY = Exercise(
    name="sigmoid_cross_entropy",
    forward=sigmoid_cross_entropy,
    inputs=lambda random: (signed(random, 5, 3), signed(random, 3), bits(random, 5)),
    deltas=("p", "z", "w"),
    lesson=(
        "p is the probability that the label y is 1, and cross-entropy is minus the log of the\n"
        "probability given to the true label. Find the gradient of p, multiply by the sigmoid's\n"
        "slope, and simplify on paper. What is left shows why this loss suits a sigmoid: a unit\n"
        "that is sure and wrong still gets a large delta, flat as its curve is there."
    ),
    hints=(
        "The two logs give d_p = -y / p + (1 - y) / (1 - p). Put that over one denominator.",
        "The denominator is the sigmoid's slope, so the two cancel.",
        "d_z = p - y, with no further slope. Then go back through x @ w.",
    ),
    solution=sigmoid_cross_entropy_answer,
)


def softmax(z, y):
    e = np.exp(z)
    p = e / np.sum(e)
    loss = np.sum((p - y) ** 2) / 2
    return loss


def softmax_answer(z, y):
    e = np.exp(z)
    p = e / np.sum(e)

    d_p = p - y
    d_z = p * (d_p - np.sum(d_p * p))  # the sum is the path through the shared denominator
    return {"p": d_p, "z": d_z}


SOFTMAX = Exercise(
    name="softmax",
    forward=softmax,
    inputs=lambda random: (signed(random, 4), np.eye(4)[random.integers(4)]),
    deltas=("p", "z"),
    lesson=(
        "Softmax turns scores into probabilities that add up to 1. Unlike the activations so far,\n"
        "it does not work entry by entry: raising one score lowers every other probability,\n"
        "through the shared denominator. So each score gets a share from every output.\n"
        "As a test, the gradient of z must add up to 0, since raising all scores changes nothing."
    ),
    hints=(
        "e is used twice: above the fraction's line, and in the sum below it.",
        "The slope of p[i] in z[j] is p[i] * (1 - p[i]) if i == j, and -p[i] * p[j] if not.",
        "Multiply by d_p[i] and sum over i: d_z[j] = p[j] * d_p[j] - p[j] * np.sum(d_p * p).",
    ),
    solution=softmax_answer,
)


def softmax_cross_entropy(x, W, y):
    z = x @ W
    e = np.exp(z)
    p = e / np.sum(e, axis=1, keepdims=True)
    loss = -np.sum(y * np.log(p)) / len(x)
    return loss


def softmax_cross_entropy_answer(x, W, y):
    z = x @ W
    e = np.exp(z)
    p = e / np.sum(e, axis=1, keepdims=True)

    d_p = -y / p / len(x)
    d_z = (p - y) / len(x)  # the softmax and the log in one step
    d_W = x.T @ d_z
    return {"p": d_p, "z": d_z, "W": d_W}


SOFTMAX_CROSS_ENTROPY = Exercise(
    name="softmax_cross_entropy",
    forward=softmax_cross_entropy,
    inputs=lambda random: (
        signed(random, 5, 3),
        signed(random, 3, 4),
        np.eye(4)[random.permutation(5) % 4],
    ),
    deltas=("p", "z", "W"),
    lesson=(
        "This is how most classifiers end. Each row of y is one-hot: 1 at the true class and 0\n"
        "elsewhere. Put the gradient of p into your formula for softmax, row by row, and nearly\n"
        "everything cancels. Frameworks fuse the two steps for that reason: the short form never\n"
        "divides by a tiny probability."
    ),
    hints=(
        "d_p = -y / p / len(x). What does a row of d_p * p add up to?",
        "Each row of y adds up to 1, so p * (d_p - sum(d_p * p)) comes down to a difference.",
        "d_z = (p - y) / len(x). The softmax is in that already, so go straight on to W.",
    ),
    solution=softmax_cross_entropy_answer,
)

EXERCISES = [SIGMOID_CROSS_ENTROPY, SOFTMAX, SOFTMAX_CROSS_ENTROPY]
