"""Many samples at once, and the steps that train on them."""

# Learners get this code as it is written, so it has no annotations.
# mypy: allow-untyped-defs, allow-untyped-calls

import numpy as np

from tinygrad_bp.exercises.exercise import Exercise
from tinygrad_bp.exercises.ladder.draws import signed


def sum_and_mean(a, y):
    squares = (a - y) ** 2
    per_sample = np.sum(squares, axis=1)
    loss = np.mean(per_sample)
    return loss


def sum_and_mean_answer(a, y):
    n = len(a)
    d_per_sample = np.ones(n) / n
    d_squares = d_per_sample[:, None] * np.ones(a.shape)  # a copy for each term of a row's sum
    d_a = d_squares * 2 * (a - y)
    return {"per_sample": d_per_sample, "squares": d_squares, "a": d_a}


SUM_AND_MEAN = Exercise(
    name="sum_and_mean",
    forward=sum_and_mean,
    inputs=lambda random: (signed(random, 5, 3), signed(random, 5, 3)),
    deltas=("per_sample", "squares", "a"),
    lesson=(
        "A batch has one row for each sample: here 5 samples of 3 outputs. Going forward, a sum\n"
        "folds many entries into one. Going back, it copies that one's gradient to them all.\n"
        "A mean is a sum divided by the number of its terms, and its gradient is divided too."
    ),
    hints=(
        "Each gradient has its variable's shape: (5,), then (5, 3), then (5, 3).",
        "The mean is over 5 numbers, not 15. If one of them grows by 1, what does the mean do?",
        "Every entry of the first two gradients is 1 / len(a). Then go back through the square.",
    ),
    solution=sum_and_mean_answer,
)


def broadcast_bias(x, b, y):
    z = x + b
    loss = np.sum((z - y) ** 2) / 2
    return loss


def broadcast_bias_answer(x, b, y):
    z = x + b

    d_z = z - y
    d_x = d_z
    d_b = d_z.sum(axis=0)  # one share from each sample
    return {"z": d_z, "x": d_x, "b": d_b}


BROADCAST_BIAS = Exercise(
    name="broadcast_bias",
    forward=broadcast_bias,
    inputs=lambda random: (signed(random, 4, 3), signed(random, 3), signed(random, 4, 3)),
    deltas=("z", "x", "b"),
    lesson=(
        "x has shape (4, 3) and b has shape (3,), so NumPy adds b to every row. Broadcasting\n"
        "hides that each bias is used four times, and the shares of all uses add up.\n"
        "It mirrors the last exercise: what is copied going forward is summed going back."
    ),
    hints=(
        "The gradient of b must have b's shape. Which entries of z does b[0] move?",
        "Sum d_z over the axis along which b was repeated: that of the samples, axis 0.",
    ),
    solution=broadcast_bias_answer,
)


def matrix_product(X, W, Y):
    Z = X @ W
    loss = np.sum((Z - Y) ** 2) / 2
    return loss


def matrix_product_answer(X, W, Y):
    Z = X @ W

    d_Z = Z - Y
    d_X = d_Z @ W.T  # sums over the outputs
    d_W = X.T @ d_Z  # sums over the samples
    return {"Z": d_Z, "X": d_X, "W": d_W}


MATRIX_PRODUCT = Exercise(
    name="matrix_product",
    forward=matrix_product,
    inputs=lambda random: (signed(random, 4, 3), signed(random, 3, 3), signed(random, 4, 3)),
    deltas=("Z", "X", "W"),
    lesson=(
        "Z[n, k] is the sum over j of X[n, j] * W[j, k]. As in any product, each factor gets the\n"
        "arriving gradient times the other factor, summed over its uses. Those sums are matrix\n"
        "products too. Shapes often tell you where the transposes go, but this W is square, so a\n"
        "wrong product runs without complaint. Follow the indices."
    ),
    hints=(
        "Pretend that W has shape (3, 2). Which products would give the right shapes then?",
        "d_X[n, j] sums d_Z[n, k] * W[j, k] over k, and d_W[j, k] sums X[n, j] * d_Z[n, k] over n.",
        "In X @ W, put d_Z in the place of the factor that you want, and transpose the other.",
    ),
    solution=matrix_product_answer,
)


def batched_mlp(x, W1, b1, W2, b2, y):
    z1 = x @ W1 + b1
    a1 = np.tanh(z1)
    z2 = a1 @ W2 + b2
    loss = np.sum((z2 - y) ** 2) / 2 / len(x)
    return loss


def batched_mlp_answer(x, W1, b1, W2, b2, y):
    z1 = x @ W1 + b1
    a1 = np.tanh(z1)
    z2 = a1 @ W2 + b2

    d_z2 = (z2 - y) / len(x)  # the 1/N enters here, and every later line inherits it
    d_W2 = a1.T @ d_z2
    d_b2 = d_z2.sum(axis=0)
    d_a1 = d_z2 @ W2.T
    d_z1 = d_a1 * (1 - a1**2)
    d_W1 = x.T @ d_z1
    d_b1 = d_z1.sum(axis=0)
    return {"z2": d_z2, "W2": d_W2, "b2": d_b2, "a1": d_a1, "z1": d_z1, "W1": d_W1, "b1": d_b1}


BATCHED_MLP = Exercise(
    name="batched_mlp",
    forward=batched_mlp,
    inputs=lambda random: tuple(
        signed(random, *shape) for shape in [(5, 3), (3, 4), (4,), (4, 2), (2,), (5, 2)]
    ),
    deltas=("z2", "W2", "b2", "a1", "z1", "W1", "b1"),
    lesson=(
        "A 3-4-2 network on a batch of 5, made only of steps that you have done. Each layer\n"
        "turns its delta into three things: the gradients of its weights, its bias and its input.\n"
        "The loss is an average over the samples. Only one forward line divides by their number,\n"
        "so only one backward line does."
    ),
    hints=(
        "Return d_z2 alone and check it, and then add one gradient at a time.",
        "d_z2 = (z2 - y) / len(x). From there on, add up over the samples; do not average again.",
        "For z = a @ W + b: d_W = a.T @ d_z, d_b = d_z.sum(axis=0) and d_a = d_z @ W.T.",
    ),
    solution=batched_mlp_answer,
)


def momentum(w, x, y, v, lr, mu):
    z = x @ w
    loss = np.mean((z - y) ** 2) / 2
    return loss


def momentum_answer(w, x, y, v, lr, mu):
    z = x @ w

    g = x.T @ (z - y) / len(x)
    new_v = mu * v + g
    new_w = w - lr * new_v
    return {"g": g, "new_v": new_v, "new_w": new_w}


def wrong_step(rule):
    """The answers from the right gradient and a rule that gives the velocity and the move."""

    def answer(w, x, y, v, lr, mu):
        g = momentum_answer(w, x, y, v, lr, mu)["g"]
        new_v, move = rule(g, v, lr, mu)
        return {"g": g, "new_v": new_v, "new_w": w + move}

    return answer


MOMENTUM = Exercise(
    name="momentum",
    forward=momentum,
    inputs=lambda random: (
        signed(random, 3),
        signed(random, 5, 3),
        signed(random, 5),
        signed(random, 3),
        random.uniform(0.05, 0.2),
        random.uniform(0.8, 0.95),
    ),
    deltas=("g", "new_v", "new_w"),
    lesson=(
        "SGD with momentum keeps a velocity v, a fading sum of all the gradients so far. Each\n"
        "step shrinks it by the factor mu and adds the whole of the new gradient. The weights\n"
        "then move against the velocity at the rate lr. This is the form that optim.SGD uses.\n"
        "Return g, the gradient of w, with the velocity and the weights after one step."
    ),
    hints=(
        "g = x.T @ (z - y) / len(x). Then update the velocity, and last the weights.",
        "lr has no part in the velocity, and this step's gradient must already move w.",
        "new_v = mu * v + g, and the weights move by -lr * new_v.",
    ),
    solution=momentum_answer,
    expected=momentum_answer,
    traps={
        "the weights move by the old velocity; use new_v, which holds this gradient": wrong_step(
            lambda g, v, lr, mu: (mu * v + g, -lr * v)
        ),
        "the weights move by the gradient alone; use new_v": wrong_step(
            lambda g, v, lr, mu: (mu * v + g, -lr * g)
        ),
        "the step goes uphill; subtract lr * new_v": wrong_step(
            lambda g, v, lr, mu: (mu * v + g, lr * (mu * v + g))
        ),
        "the gradient is scaled by 1 - mu, as in a moving average; add all of it": wrong_step(
            lambda g, v, lr, mu: (mu * v + (1 - mu) * g, -lr * (mu * v + (1 - mu) * g))
        ),
        "lr is inside the velocity, as some books have it; here it scales the move": wrong_step(
            lambda g, v, lr, mu: (mu * v - lr * g, mu * v - lr * g)
        ),
    },
)


def l2_penalty(x, W, y, l2):
    z = x @ W
    fit = np.sum((z - y) ** 2) / 2
    penalty = l2 * np.sum(W**2)
    loss = fit + penalty
    return loss


def l2_penalty_answer(x, W, y, l2):
    z = x @ W

    d_z = z - y
    d_W = x.T @ d_z
    d_W += 2 * l2 * W  # the penalty's share reaches W without passing z
    return {"z": d_z, "W": d_W}


L2_PENALTY = Exercise(
    name="l2_penalty",
    forward=l2_penalty,
    inputs=lambda random: (
        signed(random, 4, 3),
        signed(random, 3, 2),
        signed(random, 4, 2),
        random.uniform(0.1, 0.3),
    ),
    deltas=("z", "W"),
    lesson=(
        "An L2 penalty charges for large weights. It gives W a second path to the loss, one that\n"
        "passes no layer and changes no delta. Its share of the gradient pulls each weight toward\n"
        "zero in proportion to its size, which is why it is also called weight decay."
    ),
    hints=(
        "W appears in two forward lines. Does the penalty depend on z?",
        "Add the slope of l2 * W**2 to x.T @ d_z. There is no 1/2 here to cancel the 2.",
    ),
    solution=l2_penalty_answer,
)

EXERCISES = [SUM_AND_MEAN, BROADCAST_BIAS, MATRIX_PRODUCT, BATCHED_MLP, MOMENTUM, L2_PENALTY]
