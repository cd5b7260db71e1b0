"""check() names a mistake in any spelling of the forward code, and only on good evidence."""

import inspect
import re

import numpy as np
import pytest

import tinygrad_bp as tb
from tinygrad_bp.checking.program import isolated
from tinygrad_bp.checking.recording import Recording

random = np.random.default_rng(0)
X, Y = random.normal(size=(6, 3)), random.uniform(size=(6, 2))
SIZES = [(3, 4), (4, 4), (4, 2)]
WEIGHTS = [random.normal(size=size) for size in SIZES]
BIASES = [random.normal(size=size[1]) for size in SIZES]


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def softmax(z):
    powers = np.exp(z - z.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


SLOPES = {
    "right": lambda z, a: a * (1 - a),
    "left out": lambda z, a: 1,
    "applied twice": lambda z, a: sigmoid(a) * (1 - sigmoid(a)),
    "fed the pre-activation": lambda z, a: z * (1 - z),
    "multiplied in twice": lambda z, a: (a * (1 - a)) ** 2,
    "is wrong: it is that of the tanh": lambda z, a: 1 - a * a,
    "is wrong: where its input": lambda z, a: a * (1 - a) * (1.5 + np.sin(a)),
}
WAYS_BACK = {
    "right": lambda delta, W, dW: delta @ W.T,
    "only the last unit's": lambda delta, W, dW: delta[:, -1:] @ W[:, -1:].T,
    "first delta is multiplied by the sum": lambda delta, W, dW: delta[:, :1] * W.sum(1),
    "too early.* rate 0.3;": lambda delta, W, dW: delta @ (W - 0.3 * dW).T,
    "wrong sign": lambda delta, W, dW: -delta @ W.T,
}


def backward(slip="right", layers=(1,), scale=1.0):
    """The gradients of the three-layer network's weights, biases and z, with a slip in `layers`."""
    zs, outs = [], [X]
    for W, b in zip(WEIGHTS, BIASES, strict=True):
        zs.append(outs[-1] @ W + b)
        outs.append(sigmoid(zs[-1]))
    arriving, dWs, dbs, dzs = scale * (outs[-1] - Y) / 6, [], [], []
    for i in (2, 1, 0):
        here = slip if i in layers else "right"
        delta = arriving * SLOPES.get(here, SLOPES["right"])(zs[i], outs[i + 1])
        dWs, dbs, dzs = [outs[i].T @ delta, *dWs], [delta.sum(0), *dbs], [delta, *dzs]
        arriving = WAYS_BACK.get(here, WAYS_BACK["right"])(delta, WEIGHTS[i], dWs[0])
    return dWs, dbs, dzs


def in_rows(Ws, bs, activation=sigmoid):
    zs, a = [], X
    for W, b in zip(Ws, bs, strict=True):
        zs.append(a.dot(W) + b)
        a = activation(zs[-1])
    return np.sum((a - Y) ** 2) / 12


def in_columns(Ws, bs):
    a = X.T
    for W, b in zip(Ws, bs, strict=True):
        a = 1 / (1 + np.exp(-(W.T @ a) - b[:, None]))
    return 0.5 * np.mean(np.sum((a - Y.T) ** 2, axis=0))


def by_sample(Ws, bs):
    total = 0
    for a, y in zip(X, Y, strict=True):
        for W, b in zip(Ws, bs, strict=True):
            a = (1 + np.tanh((np.dot(a, W) + b) / 2)) / 2
        total += np.linalg.norm(a - y) ** 2 / 2
    return total / 6


def by_unit(Ws, bs):
    a = X
    for W, b in zip(Ws, bs, strict=True):
        a = np.array([sigmoid(a @ W[:, j] + b[j]) for j in range(len(b))]).T
    return np.sum((a - Y) ** 2) / 12


def on_arrays(f):
    return lambda dWs, dbs: tb.check(f, (WEIGHTS, BIASES), (dWs, dbs))


def on_module(dWs, dbs):
    layers = [tb.nn.Linear(*size).double() for size in SIZES]
    for layer, W, b in zip(layers, WEIGHTS, BIASES, strict=True):
        layer.load_state_dict({"weight": tb.tensor(W.T), "bias": tb.tensor(b)})
    model = tb.nn.Sequential(*[part for layer in layers for part in (layer, tb.nn.Sigmoid())])
    grad = [part for dW, db in zip(dWs, dbs, strict=True) for part in (dW.T, db)]
    return tb.check(
        lambda: tb.nn.functional.mse_loss(model(tb.tensor(X)), tb.tensor(Y)), model, grad
    )


def on_scalars(dWs, dbs):
    def f(Ws, bs):
        total = 0
        for a, y in zip(X.tolist(), Y.tolist(), strict=True):
            for W, b in zip(Ws, bs, strict=True):
                zs = [sum(row[j] * x for row, x in zip(W, a, strict=True)) for j in range(len(b))]
                a = [(z + bias).sigmoid() for z, bias in zip(zs, b, strict=True)]
            total += sum((out - target) ** 2 for out, target in zip(a, y, strict=True))
        return total / 12

    Ws = [[[tb.Value(w) for w in row] for row in W] for W in WEIGHTS]
    return tb.check(f, (Ws, [[tb.Value(x) for x in b] for b in BIASES]), (dWs, dbs))


def stable_sigmoid(z):
    return np.where(z >= 0, 1 / (1 + np.exp(-z)), np.exp(z) / (1 + np.exp(z)))


STYLES = {
    "rows": on_arrays(in_rows),
    "stable": on_arrays(lambda Ws, bs: in_rows(Ws, bs, stable_sigmoid)),
    "columns": on_arrays(in_columns),
    "samples": on_arrays(by_sample),
    "module": on_module,
    "scalars": on_scalars,
}
SLIPS = [slip for slip in (*SLOPES, *WAYS_BACK) if slip != "right"]


@pytest.mark.parametrize("slip", SLIPS)
@pytest.mark.parametrize("style", STYLES)
def test_a_mistake_is_named_from_the_weights_alone(style, slip):
    report = STYLES[style](*backward(slip)[:2])
    assert re.search(slip, str(report.mistake)), report
    assert "more layer" not in report.mistake


@pytest.mark.parametrize("slip", ["left out", "applied twice", "only the last unit's"])
@pytest.mark.parametrize("style", [*STYLES, "units"])
def test_a_mistake_in_a_loop_is_named_for_every_layer(style, slip):
    report = STYLES.get(style, on_arrays(by_unit))(*backward(slip, layers=(0, 1, 2))[:2])
    assert slip in str(report.mistake), report
    assert "more layer" in report.mistake


@pytest.mark.parametrize(
    ("scale", "words"),
    [
        (-1, "wrong sign"),
        (6, "missing the 1/N"),
        (1 / 6, "N = 6 twice"),
        (0.37, "factor of 2.7027"),
    ],
)
@pytest.mark.parametrize("style", STYLES)
def test_a_factor_is_told_from_a_sign_and_a_mean(style, scale, words):
    assert words in str(STYLES[style](*backward(scale=scale)[:2]).mistake)


def check_rows(dWs, dbs, dzs=None):
    return tb.check(in_rows, (WEIGHTS, BIASES), {"Ws": dWs, "bs": dbs, "zs": dzs})


def test_the_place_is_the_users_line_and_later_errors_are_inherited():
    report = check_rows(*backward("left out"))
    lines, start = inspect.getsourcelines(in_rows)
    place = report.places["zs[1]"]
    assert report.first_wrong == "zs[1]"
    assert place.source == lines[place.line - start].strip() == "a = activation(zs[-1])"
    assert f"sigmoid of zs[1] (line {place.line})" in report.mistake
    inherited = {name for name, place in report.places.items() if place.inherited}
    assert inherited == {"Ws[1]", "bs[1]", "zs[0]", "Ws[0]", "bs[0]"}


def test_of_two_mistakes_the_first_is_named_and_the_second_is_not_inherited():
    report = check_rows(*backward("left out", layers=(0,), scale=6))
    assert "missing the 1/N" in report.mistake
    assert report.places["zs[1]"].inherited
    assert not report.places["zs[0]"].inherited


def test_conventions_for_deltas_are_recognised():
    dWs, dbs, dzs = backward()
    assert "negated deltas" in check_rows(dWs, dbs, [-dz for dz in dzs]).mistake
    assert "1/N is missing from the delta" in check_rows(dWs, dbs, [6 * dz for dz in dzs]).mistake


def test_a_gradient_of_the_wrong_shape_is_explained():
    dWs, dbs, dzs = backward()
    assert "not summed over the batch" in check_rows(dWs, dzs).mistake
    assert "wrong axes" in check_rows(dWs, [dz.sum(1) for dz in dzs]).mistake
    assert "transposed" in check_rows([dW.T for dW in dWs], dbs).mistake
    assert "Ws[2] and Ws[0] are swapped" in check_rows(dWs[::-1], dbs).mistake


@pytest.mark.parametrize("seed", range(8))
def test_an_unknown_mistake_gets_no_name(seed, monkeypatch):
    noise = np.random.default_rng(seed)
    unknown = [
        lambda delta, W, dW: delta @ (W + noise.normal(size=W.shape)).T,
        lambda delta, W, dW: delta @ np.abs(W).T,
        lambda delta, W, dW: delta[::-1] @ W.T,
        lambda delta, W, dW: (delta * noise.uniform(size=(6, 1))) @ W.T,
    ]
    monkeypatch.setitem(WAYS_BACK, "unknown", unknown[seed % 4])
    gradients = backward("unknown", layers=(1 + seed // 4,))
    for report in (check_rows(*gradients), check_rows(*gradients[:2])):
        assert (report.verdict, report.mistake) == ("fail", None)


def test_one_number_is_not_called_a_multiple_of_another():
    report = tb.check(lambda w: np.sin(w) ** 2, (0.7,), lambda w: np.cos(w) ** 2)
    assert (report.verdict, report.mistake) == ("fail", None)


def test_both_slopes_are_shown():
    def f(z):
        a = sigmoid(z)
        return a**2

    a = sigmoid(1.0)
    report = tb.check(f, (1.0,), {"a": 2 * a, "z": 2 * a * a * sigmoid(0.0)})
    assert "yours gives 0.366 but the slope is 0.197" in report.mistake


def on_each(f):
    """f on a list of single numbers."""
    return lambda z: f([z[i] for i in range(3)])


@pytest.mark.parametrize(
    "spelling",
    [
        softmax,
        lambda z: np.exp(z - np.log(np.exp(z).sum())),
        lambda z: z.softmax(0),
        on_each(lambda zs: [np.exp(z) / sum(np.exp(z) for z in zs) for z in zs]),
    ],
)
def test_softmax_with_only_its_diagonal(spelling):
    z, p = X[0], softmax(X[0])

    def f(z):
        return sum(c * p for c, p in zip(X[1].tolist(), spelling(z), strict=True))

    assert "diagonal" in str(tb.check(f, (z,), X[1] * p * (1 - p)).mistake)


@pytest.mark.parametrize(
    "spelling",
    [
        lambda z: (z - z.mean(0)) / np.sqrt(z.var(0) + 1e-5),
        lambda z: (z - z.sum(0) / 6) * (np.mean(z * z, 0) - z.mean(0) ** 2 + 1e-5) ** -0.5,
        lambda z: tb.nn.functional.batch_norm(z, None, None, training=True),
    ],
)
def test_statistics_taken_as_constants(spelling):
    scales = np.cos(X)
    report = tb.check(
        lambda z: (spelling(z) * scales).sum(), (X,), scales / np.sqrt(X.var(0) + 1e-5)
    )
    assert "mean and variance" in str(report.mistake)


def test_statistics_of_a_list_taken_as_constants():
    def f(zs):
        mean = sum(zs) / 6
        deviation = (sum((z - mean) ** 2 for z in zs) / 6) ** 0.5
        return sum(c * (z - mean) / deviation for c, z in zip(X[:, 1].tolist(), zs, strict=True))

    report = tb.check(f, ([tb.Value(z) for z in X[:, 0]],), (list(X[:, 1] / X[:, 0].std()),))
    assert "mean and variance" in str(report.mistake)


def test_what_rounding_leaves_of_a_zero_gradient_passes():
    x, scales = 5 + X / 100, np.cos(X)

    def f(b):
        z = x + b
        return np.sum(scales * (z - z.mean(0)) / z.std(0))

    u = (x - x.mean(0)) / x.std(0)
    delta = (scales - scales.mean(0) - u * (scales * u).mean(0)) / x.std(0)
    inputs = (np.zeros(3), 1.0)
    assert tb.check(lambda b, w: f(b) + w, inputs, (delta.sum(0), 1.0))
    assert not tb.check(lambda b, w: f(b) + w, inputs, (delta.sum(0) + 1e-4, 1.0))


def test_a_rebound_parameter_means_its_last_value_unless_only_the_input_fits():
    def f(x):
        x = np.tanh(x)
        return np.sum(x**2)

    a = np.tanh(X[0])
    assert tb.check(f, (X[0],), {"x": 2 * a})
    assert tb.check(f, (X[0],), {"x": 2 * a * (1 - a * a)})
    assert tb.check(f, (X[0],), (2 * a,)).verdict == "fail"
    assert "factor of 2" in tb.check(f, (X[0],), {"x": a}).mistake


def filled(w):
    table = np.zeros((2, 3))
    for i, j in np.ndindex(2, 3):
        table[i][j] += w[i, j] * w[j, i]
    return table


def updated(w):
    w = w.copy()
    w[0] *= w[1]
    w[w < 0] = 0.5
    w -= w.mean(0)
    return w


def expit(w):
    return pytest.importorskip("scipy.special").expit(w)


@pytest.mark.parametrize(
    "code",
    [
        filled,
        updated,
        expit,
        lambda w: np.array([w[0, 0] * w[1, 1], 2.0, w[2, 2]]),
        lambda w: np.asarray([[w[0, 0], 1], [2, w[1, 1]]], dtype=float),
        lambda w: np.sum([row @ row for row in w]),
        lambda w: X.dot(w) + X[0].dot(w) + np.array([1.0, 2, 3]).dot(w),
        lambda w: np.outer(w[0], X[0]) + np.inner(w, w) + np.trace(w),
        lambda w: np.einsum("ni,ij->nj", X, w),
        lambda w: np.var(w, axis=0, ddof=1) + w.std() + np.average(w, 0, [1, 2, 3]),
        lambda w: np.linalg.norm(w, axis=1) + np.linalg.norm(w[0], 1) + np.linalg.norm(w, "fro"),
        lambda w: np.tile(w, (2, 1)) + np.repeat(w, 2, axis=0),
        lambda w: np.hstack([w, np.ones((3, 1))]) + np.vstack([w, X[0]]).T,
        lambda w: np.append(w[0], 1) + np.insert(w[1], 0, 1) + np.hstack([1, w[2]]),
        lambda w: np.insert(w, 1, w[0], axis=1) + np.column_stack([w, w[0]]),
        lambda w: np.atleast_2d(w[0]).T @ np.atleast_2d(w[1]) + np.diag(w[2]),
        lambda w: np.logaddexp(0, w) + np.logaddexp(w, w.T),
        lambda w: np.pad(w, 1) + np.split(w, 3)[1].sum(),
    ],
)
def test_the_recorder_follows_what_learners_write(code):
    data = X
    report = tb.check(lambda w: np.sum(np.sin(code(w))), (WEIGHTS[1][:3, :3],))
    assert (report.verdict, report.notes) == ("pass", [])
    assert X is data and inspect.ismodule(np)


@pytest.mark.parametrize(
    "kinked",
    [
        lambda x: x.clamp(0, 5),
        lambda x: x.clamp(max=2),
        tb.nn.functional.leaky_relu,
        tb.nn.functional.hardtanh,
        lambda x: tb.nn.functional.max_pool1d(x[None, None], 2),
        lambda x: x.amax(),
    ],
)
@pytest.mark.parametrize("smooth", [0, 400])
def test_corners_are_counted(kinked, smooth):
    x = tb.Value([0.0, 1.0, 2.0, 3.0, 4.0, 4.0, *np.linspace(-9, -8, smooth)])
    with isolated(lambda x: kinked(x * 1).sum(), (x,)) as program:
        assert Recording(program).corners() == 1
