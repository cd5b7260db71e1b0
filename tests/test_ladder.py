"""The built-in course: its stubs fail, its solutions pass, and its traps are explained."""

import pytest

from tinygrad_bp.exercises.exercise import load_course
from tinygrad_bp.exercises.marking import mark, trials
from tinygrad_bp.exercises.stubs import model_answer, stub

COURSE = load_course()
BY_NAME = {exercise.name: exercise for exercise in COURSE}

# The exercise, a piece of its solution, what a learner writes there, the first wrong answer, and
# words that the explanation must have.
TRAPS = [
    ("central_difference", "run = 2 * h", "run = h", "slope", "2 * h apart"),
    (
        "central_difference",
        "curve(x - h)\n    run = 2 * h",
        "curve(x)\n    run = h",
        "slope",
        "only to the right",
    ),
    ("product_and_sum", '"a": d_a, "b": d_b', '"a": a, "b": b', "a", "a and b are swapped"),
    ("chain", "d_u * 3", "d_u", "x", "too small by a factor of 3"),
    ("chain", "d_v * np.cos(u)", "np.cos(u)", "u", "u has only the slope of its own step"),
    ("used_twice", "d_x +=", "d_x =", "x", "x is overwritten where it should add up"),
    ("quotient_power_log", "-d_q * a", "d_q * a", "b", "wrong sign"),
    (
        "sigmoid_and_tanh",
        "a * (1 - a)",
        "z * (1 - z)",
        "z",
        "fed the pre-activation z in place of a",
    ),
    ("sigmoid_and_tanh", "(1 - t**2)", "t * (1 - t)", "u", "it is that of the sigmoid"),
    ("sigmoid_and_tanh", "d_a * a * (1 - a)", "a * (1 - a)", "z", "only the slope of its own step"),
    ("kinks", "(z > 0)", "(d_a > 0)", "z", "mask of the ReLU at a is taken from the gradient"),
    ("neuron", "d_a * (1 - a**2)", "d_a", "z", "slope of the tanh at a is left out"),
    (
        "xor_output",
        "= y_hat - y",
        "= y - y_hat",
        "y_hat",
        "wrong sign; start from prediction - target",
    ),
    (
        "xor_hidden",
        "a_h * (1 - a_h)",
        "np.exp(-a_h) / (1 + np.exp(-a_h)) ** 2",
        "z_h",
        "sigmoid at a_h is applied twice",
    ),
    ("xor_update", "lr * g - mu * last_g", "lr * (g + mu * last_g)", "new_w", "scaled by lr too"),
    ("xor_update", "- lr * g - mu", "+ lr * g + mu", "new_w", "uphill"),
    ("next_layer", "W @ d_z2", "W[:, 0] * d_z2[0]", "a1", "only the first unit's delta comes back"),
    (
        "next_layer",
        "W @ d_z2",
        "W.sum(axis=1) * d_z2[0]",
        "a1",
        "multiplied by the sum of the weights",
    ),
    (
        "sum_and_mean",
        "np.ones(n) / n",
        "np.ones(n)",
        "per_sample",
        "missing the 1/N of the mean, with N = 5",
    ),
    ("broadcast_bias", "d_z.sum(axis=0)", "d_z", "b", "not summed over the batch"),
    ("broadcast_bias", "axis=0", "axis=1", "b", "summed over the wrong axes"),
    ("matrix_product", "d_Z @ W.T", "d_Z @ W", "X", "W is transposed the wrong way"),
    ("matrix_product", "X.T @ d_Z", "d_Z.T @ X", "W", "gradient of W is transposed"),
    ("batched_mlp", ".sum(axis=0)", ".mean(axis=0)", "b2", "divided by N = 5 twice"),
    ("momentum", "lr * new_v", "lr * v", "new_w", "the old velocity"),
    ("momentum", "mu * v + g", "mu * v + (1 - mu) * g", "new_v", "scaled by 1 - mu"),
    ("l2_penalty", "d_W += 2 * l2 * W", "", "W", "dropped from the gradient: penalty"),
    ("l2_penalty", "2 * l2 * W", "l2 * W", "W", "penalty is too small by a factor of 2"),
    (
        "sigmoid_cross_entropy",
        "d_z = p - y",
        "d_z = (p - y) * p * (1 - p)",
        "z",
        "sigmoid at p is multiplied in twice",
    ),
    ("softmax", "p * (d_p - np.sum(d_p * p))", "d_p * p * (1 - p)", "z", "only the diagonal"),
    (
        "softmax_cross_entropy",
        "d_z = (p - y)",
        "d_z = (p - y) * p * (1 - p)",
        "z",
        "softmax at p is multiplied in twice",
    ),
    (
        "embedding",
        "np.add.at(d_E, tokens, d_vectors)",
        "d_E[tokens] += d_vectors",
        "E",
        "a repeated index into E",
    ),
    (
        "layer_norm",
        "(d_x_hat - through_mean - through_variance)",
        "d_x_hat",
        "x",
        "mean and variance of the normalisation are taken as constant",
    ),
    (
        "rnn",
        " + np.outer(h1, d_z2) + np.outer(h0, d_z1)",
        "",
        "W",
        "W is overwritten where it should add up",
    ),
    (
        "rnn",
        "np.outer(h2, d_z3) + np.outer(h1, d_z2) + ",
        "",
        "W",
        "W is overwritten where it should add up",
    ),
    (
        "diabetes",
        "a2 * (1 - a2)",
        "a2 / (1 + np.exp(z2 - 1))",
        "z2",
        "slope of the sigmoid at a2 is wrong",
    ),
    (
        "diabetes",
        "d_z2 @ W2.T",
        "d_z2[:, :1] * W2.sum(axis=1)",
        "a1",
        "first delta is multiplied by the sum of the weights",
    ),
]


def marked(exercise, backward, seed=0):
    inputs = trials(exercise, seed)
    return mark(exercise, inputs, [backward(*trial) for trial in inputs])


def backward_in(source):
    names = {}
    exec(source, names)
    return names["backward"]


def edited(function, old, new):
    source = model_answer(function)
    assert old in source
    return backward_in(source.replace(old, new))


@pytest.mark.parametrize("name", BY_NAME)
def test_the_stub_runs_and_fails(name):
    exercise = BY_NAME[name]
    result = marked(exercise, backward_in(stub(exercise)))
    assert not result.passed
    assert result.missing == ([] if exercise.starter else list(exercise.deltas))


@pytest.mark.parametrize("name", BY_NAME)
def test_the_solution_passes(name):
    exercise = BY_NAME[name]
    for seed in range(3):
        result = marked(exercise, backward_in(model_answer(exercise.solution)), seed)
        assert result.passed, result.message


@pytest.mark.parametrize(("name", "old", "new", "place", "words"), TRAPS)
def test_the_trap_is_caught_placed_and_explained(name, old, new, place, words):
    exercise = BY_NAME[name]
    result = marked(exercise, edited(exercise.solution, old, new))
    assert not result.passed
    assert result.first_wrong == place
    assert words in result.mistake


def test_every_exercise_has_a_lesson_hints_and_a_tested_trap():
    assert [*dict.fromkeys(trap[0] for trap in TRAPS)] == [exercise.name for exercise in COURSE]
    assert all(exercise.lesson and len(exercise.hints) in (2, 3) for exercise in COURSE)


def test_the_diabetes_faults_come_to_light_one_after_the_other():
    exercise = BY_NAME["diabetes"]
    first = marked(exercise, exercise.starter)
    assert first.first_wrong == "z2"
    assert "slope of the sigmoid at a2 is wrong" in first.mistake

    second = marked(exercise, edited(exercise.starter, "np.exp(z2 - 1)", "np.exp(z2)"))
    assert second.first_wrong == "a1"
    assert "sum over the next layer is missing" in second.mistake


def test_one_gradient_that_equals_another_is_not_called_a_swap():
    exercise = BY_NAME["chain"]
    result = marked(exercise, edited(exercise.solution, '"x": d_x', '"x": d_v'))
    assert result.first_wrong == "x"
    assert "swapped" not in (result.mistake or "")
