"""The rules of calculus, one at a time."""

# Learners get this code as it is written, so it has no annotations.
# mypy: allow-untyped-defs, allow-untyped-calls

import numpy as np

from tinygrad_bp.exercises.exercise import Exercise
from tinygrad_bp.exercises.ladder.draws import positive, signed


def curve(x):
    return np.exp(x) * np.sin(x)


def central_difference(x, h):
    loss = curve(x)
    return loss


def central_difference_answer(x, h):
    rise = curve(x + h) - curve(x - h)
    run = 2 * h
    return {"slope": rise / run}


CENTRAL_DIFFERENCE = Exercise(
    name="central_difference",
    forward=central_difference,
    inputs=lambda random: (random.uniform(0.3, 1.2), random.uniform(0.05, 0.2)),
    deltas=("slope",),
    lesson=(
        "A gradient is a slope: how fast the loss changes as one number moves. You can measure\n"
        "it with no calculus. Read the curve at h to the right of x and at h to the left, and\n"
        "divide the rise by the run. Looking both ways cancels most of the curve's bend, so the\n"
        "error shrinks like h**2, not like h. Return this estimate, for the h that you are given."
    ),
    hints=(
        "Call curve twice, and neither time at x itself.",
        "The two points are x - h and x + h. How far apart are they?",
        "The rise is curve(x + h) - curve(x - h), and the run is 2 * h.",
    ),
    solution=central_difference_answer,
    expected=central_difference_answer,
    traps={
        "the rise is divided by h, but the two points are 2 * h apart": lambda x, h: {
            "slope": (curve(x + h) - curve(x - h)) / h
        },
        "/ 2 * h divides by 2 and then multiplies by h; write / (2 * h)": lambda x, h: {
            "slope": (curve(x + h) - curve(x - h)) / 2 * h
        },
        "the difference looks only to the right; go from x - h to x + h": lambda x, h: {
            "slope": (curve(x + h) - curve(x)) / h
        },
        "the difference looks only to the left; go from x - h to x + h": lambda x, h: {
            "slope": (curve(x) - curve(x - h)) / h
        },
        "that is the exact derivative; measure the slope from two points instead": lambda x, h: {
            "slope": np.exp(x) * (np.sin(x) + np.cos(x))
        },
    },
)


def product_and_sum(a, b, c):
    p = a * b
    loss = p + c
    return loss


def product_and_sum_answer(a, b, c):
    d_p = 1.0  # a sum passes the gradient on unchanged
    d_c = 1.0
    d_a = d_p * b  # a product hands each factor the other one
    d_b = d_p * a
    return {"p": d_p, "c": d_c, "a": d_a, "b": d_b}


PRODUCT_AND_SUM = Exercise(
    name="product_and_sum",
    forward=product_and_sum,
    inputs=lambda random: (random.uniform(2, 3), random.uniform(-5, -4), random.uniform(6, 9)),
    deltas=("p", "c", "a", "b"),
    lesson=(
        "From here on, each answer is the gradient of the loss with respect to a variable: if\n"
        "that variable grows by a tiny amount, the loss grows by how many times as much?\n"
        "Start at the last line and work upward. A sum moves one for one with each of its terms.\n"
        "In a product, the effect of moving one factor depends on the size of the other."
    ),
    hints=(
        "Add 0.01 to p. By how much does the loss change? And if you add it to c?",
        "(a + 0.01) * b is larger than a * b by 0.01 * b.",
        "The gradients of p and c are 1. That of a is b, and b's follows in the same way.",
    ),
    solution=product_and_sum_answer,
)


def chain(x):
    u = 3 * x + 1
    v = np.sin(u)
    loss = v**2
    return loss


def chain_answer(x):
    u = 3 * x + 1
    v = np.sin(u)

    d_v = 2 * v
    d_u = d_v * np.cos(u)
    d_x = d_u * 3
    return {"v": d_v, "u": d_u, "x": d_x}


CHAIN = Exercise(
    name="chain",
    forward=chain,
    inputs=lambda random: (random.uniform(0.3, 0.6),),
    deltas=("v", "u", "x"),
    lesson=(
        "x moves u, u moves v, and v moves the loss. Along such a chain, slopes multiply.\n"
        "So every backward step has one form: the gradient of a line's input is the gradient of\n"
        "its output times that line's own slope. Reuse the gradient that you have just found,\n"
        "and no step needs to know more than one line. That is all that backpropagation is."
    ),
    hints=(
        "Write three lines, one for each forward line, in the opposite order.",
        "The slope of v**2 is 2 * v, and that of sin(u) is cos(u). 3 * x + 1 has a slope too.",
        "d_v = 2 * v, then d_u = d_v * np.cos(u). For d_x, multiply d_u by the slope of 3 * x + 1.",
    ),
    solution=chain_answer,
)


def used_twice(x):
    u = np.sin(x)
    v = x**2
    loss = np.sum(u * v)
    return loss


def used_twice_answer(x):
    u = np.sin(x)
    v = x**2

    d_v = u
    d_u = v
    d_x = d_v * 2 * x
    d_x += d_u * np.cos(x)  # the second path adds to the first
    return {"v": d_v, "u": d_u, "x": d_x}


USED_TWICE = Exercise(
    name="used_twice",
    forward=used_twice,
    inputs=lambda random: (signed(random, 3),),
    deltas=("v", "u", "x"),
    lesson=(
        "x reaches the loss by two paths, through u and through v. Moving x moves both, and the\n"
        "effects add up. Each use of a value sends back a share, and its gradient is their sum.\n"
        "x is now an array. A gradient always has the shape of its variable, and these lines work\n"
        "entry by entry, so write them as you would for single numbers."
    ),
    hints=(
        "np.sum passes a gradient of 1 to each entry, so u and v follow the rule for a product.",
        "Find what x gets through v alone, and then what it gets through u alone.",
        "The two shares are d_v * 2 * x and d_u * np.cos(x). Keep both.",
    ),
    solution=used_twice_answer,
)


def quotient_power_log(a, b):
    q = a / b
    p = q**3
    loss = np.sum(np.log(1 + p))
    return loss


def quotient_power_log_answer(a, b):
    q = a / b
    p = q**3

    d_p = 1 / (1 + p)
    d_q = d_p * 3 * q**2
    d_a = d_q / b
    d_b = -d_q * a / b**2  # a larger divisor makes a smaller quotient
    return {"p": d_p, "q": d_q, "a": d_a, "b": d_b}


QUOTIENT_POWER_LOG = Exercise(
    name="quotient_power_log",
    forward=quotient_power_log,
    inputs=lambda random: (positive(random, 3), positive(random, 3)),
    deltas=("p", "q", "a", "b"),
    lesson=(
        "The slope of log(t) is 1 / t, and that of t**n is n * t**(n - 1). A quotient needs no\n"
        "rule of its own, since a / b is the product a * b**-1. Its two inputs are not alike,\n"
        "though. Before you trust a formula, ask which way the result moves as the input grows."
    ),
    hints=(
        "Go back through the log, then the cube, then the quotient.",
        "The power rule holds for n = -1 too. Mind the sign that it brings down.",
        "d_q = 3 * q**2 / (1 + p). The quotient's slopes are 1 / b in a, and -a / b**2 in b.",
    ),
    solution=quotient_power_log_answer,
)


def sigmoid_and_tanh(z):
    a = 1 / (1 + np.exp(-z))
    u = 4 * a - 1
    t = np.tanh(u)
    loss = np.sum(t**2)
    return loss


def sigmoid_and_tanh_answer(z):
    a = 1 / (1 + np.exp(-z))
    u = 4 * a - 1
    t = np.tanh(u)

    d_t = 2 * t
    d_u = d_t * (1 - t**2)
    d_a = d_u * 4
    d_z = d_a * a * (1 - a)
    return {"t": d_t, "u": d_u, "a": d_a, "z": d_z}


SIGMOID_AND_TANH = Exercise(
    name="sigmoid_and_tanh",
    forward=sigmoid_and_tanh,
    inputs=lambda random: (signed(random, 4),),
    deltas=("t", "u", "a", "z"),
    lesson=(
        "The first line is the sigmoid. It and tanh have slopes that are cheap to compute from\n"
        "what the forward pass has already found: output * (1 - output) for the sigmoid, and\n"
        "1 - output**2 for tanh. Both are near zero where the curve is flat, which is why\n"
        "gradients fade in a deep stack of them."
    ),
    hints=(
        "Treat each activation as one step. There is no need to go through the exp.",
        "Both slopes are written in the activation's output, t or a, and not in u or z.",
        "d_u = d_t * (1 - t**2) and d_z = d_a * a * (1 - a). A factor of 4 lies between them.",
    ),
    solution=sigmoid_and_tanh_answer,
)


def kinks(z, y):
    a = np.maximum(z, 0)
    error = a - y
    loss = np.sum(np.abs(error))
    return loss


def kinks_answer(z, y):
    a = np.maximum(z, 0)
    error = a - y

    d_error = np.sign(error)
    d_a = d_error
    d_z = d_a * (z > 0)  # the forward pass decides which gates are open
    return {"error": d_error, "a": d_a, "z": d_z}


def on_every_side(random):
    """Open and shut ReLUs, each kind both above and below its target."""
    order = random.permutation(6)
    z = positive(random, 6) * [1, 1, 1, 1, -1, -1]
    error = positive(random, 6) * [1, 1, -1, -1, 1, -1]
    return z[order], (np.maximum(z, 0) - error)[order]


KINKS = Exercise(
    name="kinks",
    forward=kinks,
    inputs=on_every_side,
    deltas=("error", "a", "z"),
    lesson=(
        "ReLU, max(z, 0), and the absolute value are each two straight lines that meet at a kink.\n"
        "The slope is that of the line which the forward pass was on: 0 or 1 for ReLU, -1 or 1\n"
        "for abs. So a ReLU is a gate, which passes a gradient of either sign or blocks it.\n"
        "At the kink itself there is no one slope, and 0 is the usual choice."
    ),
    hints=(
        "np.sign gives -1 or 1, and a comparison gives a mask that you can multiply by.",
        "Whether a gate is open depends on z, and not on the gradient that arrives at it.",
        "d_error = np.sign(error), d_a is the same, and the mask is z > 0.",
    ),
    solution=kinks_answer,
)

EXERCISES = [
    CENTRAL_DIFFERENCE,
    PRODUCT_AND_SUM,
    CHAIN,
    USED_TWICE,
    QUOTIENT_POWER_LOG,
    SIGMOID_AND_TANH,
    KINKS,
]
