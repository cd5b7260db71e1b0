"""check(): what it accepts, what it reports, and what it leaves alone."""

import gc
import math
import random
import sys
import weakref

import numpy as np
import pytest

import tinygrad_bp as tb
from tinygrad_bp import nn

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(6, 2)), RNG.random((6, 3))
WEIGHTS = (RNG.normal(size=(2, 4)), RNG.normal(size=(4, 3)))


def loss(W1, W2):
    z1 = X @ W1
    a1 = np.tanh(z1)
    z2 = a1 @ W2
    return np.sum((z2 - Y) ** 2) / 2


def by_hand(W1, W2, slope=lambda a: 1 - a * a):
    a1 = np.tanh(X @ W1)
    d2 = a1 @ W2 - Y
    d1 = d2 @ W2.T * slope(a1)
    return {"W1": X.T @ d1, "z1": d1, "a1": d2 @ W2.T, "W2": a1.T @ d2, "z2": d2}


def verdicts(report):
    return {finding.quantity.name: finding.verdict for finding in report.findings}


def test_right_gradients_pass():
    report = tb.check(loss, WEIGHTS, by_hand)
    assert report
    assert (report.verdict, report.ok, report.first_wrong) == ("pass", True, None)
    assert list(verdicts(report)) == ["z2", "W2", "a1", "z1", "W1"]


@pytest.mark.parametrize("kind", [np.array, tb.Value])
def test_the_first_wrong_gradient_is_found_in_backward_order(kind):
    wrong = by_hand(*WEIGHTS, slope=lambda a: a * (1 - a))
    report = tb.check(loss, tuple(map(kind, WEIGHTS)), wrong)
    assert not report
    assert (report.verdict, report.first_wrong) == ("fail", "z1")
    assert [name for name, verdict in verdicts(report).items() if verdict == "fail"] == ["z1", "W1"]


def test_the_table_has_three_columns_and_fits_a_screen():
    lines = str(tb.check(loss, WEIGHTS, by_hand)).splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 100
    row = next(line for line in lines if line.startswith("z1[")).split()
    entry = by_hand(*WEIGHTS)["z1"][int(row[0][3]), int(row[1][0])]
    assert list(map(float, row[2:5])) == pytest.approx([entry] * 3)


def without_slope():
    return tb.check(loss, WEIGHTS, by_hand(*WEIGHTS, slope=lambda a: 1))


def test_a_failure_leads_with_the_verdict_the_mistake_and_the_line():
    report = without_slope()
    lines = [" ".join(line.split()) for line in str(report).splitlines()]
    assert lines[0] == "FAIL: going backward, z1 is the first wrong gradient"
    assert lines[1] == f"Mistake: {report.mistake}"
    assert lines[2] == f"Line {loss.__code__.co_firstlineno + 2}: a1 = np.tanh(z1)"
    assert lines[4:6] == ["Right: z2, W2, a1", "Wrong: z1"]
    assert lines[6].startswith("Inherited: W1")
    assert {line.split()[-1] for line in lines if line.startswith("W1[")} == {"inherited"}


def test_pytest_shows_the_diagnosis_for_a_bare_assert():
    with pytest.raises(AssertionError) as failure:
        assert without_slope()
    shown = str(failure.value).splitlines()[0]
    assert without_slope().mistake in shown
    assert "a1 = np.tanh(z1)" in shown


def test_a_small_check_shows_every_entry():
    report = tb.check(lambda a, b: np.sum(a**2) + np.sum(b**3), (X[:3], X[:5] @ WEIGHTS[0]))
    assert str(report).count(" ok") == 26


def test_many_tensors_with_long_names_fit_a_screen():
    weights = {f"{'long_' * 30}{k}": X[0] + k for k in range(60)}
    hand = {name: 2 * w * (1 + (k > 40)) for k, (name, w) in enumerate(weights.items())}
    for grad in hand, None:
        report = tb.check(lambda p: sum(w @ w for w in p.values()), (weights,), grad and (grad,))
        lines = str(report).splitlines()
        assert len(lines) <= 24
        assert max(map(len, lines)) <= 100
        assert len(repr(report)) <= 240


def test_names_and_source_stay_text_in_a_notebook():
    def f(p):
        a = np.tanh(p["<script>"])  # <img src=x>
        return a * a

    page = tb.check(f, ({"<script>": 0.5},), ({"<script>": 2 * np.tanh(0.5)},))._repr_html_()
    assert "<table" in page
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "<img" not in page


@pytest.mark.parametrize(
    "grad",
    [([2, 4],), [2, 4], np.array([2, 4]), [np.array([2, 4])], {"x": [2, 4]}, lambda x: 2 * x],
)
def test_forms_of_grad(grad):
    assert tb.check(lambda x: np.sum(x**2), ([1, 2],), grad)
    assert tb.check(lambda x: np.sum(x**3), ([1, 2],), grad).first_wrong == "x"


def test_a_partial_check_says_what_it_left_out():
    report = tb.check(loss, WEIGHTS, (None, by_hand(*WEIGHTS)["W2"]))
    assert report
    assert "not checked: W1" in str(report)


@pytest.mark.parametrize("kind", [float, tb.Value])
def test_scalar_code_with_intermediates(kind):
    def f(a, b):
        c = a * b
        c = c + a  # the last value counts
        return c.tanh()

    slope = 1 - math.tanh(0.5 * -3 + 0.5) ** 2
    inputs = (kind(0.5), kind(-3.0))
    assert tb.check(f, inputs, {"c": slope, "a": -2 * slope, "b": 0.5 * slope})
    assert tb.check(f, inputs, {"c": slope, "a": -3 * slope}).first_wrong == "a"


@pytest.mark.parametrize("kind", [np.array, tb.Value])
def test_names_in_lists_attributes_and_helpers(kind):
    class Network:
        def forward(self, weights):
            self.hidden = X @ weights[0]
            self.hidden += 0
            zs = [np.tanh(self.hidden) @ weights[1]]
            return zs[0]

    network, hand = Network(), by_hand(*WEIGHTS)
    grad = {"self.hidden": hand["z1"], "zs": [hand["z2"]], "weights": [hand["W1"], hand["W2"]]}
    report = tb.check(
        lambda weights: np.sum((network.forward(weights) - Y) ** 2) / 2,
        (list(map(kind, WEIGHTS)),),
        grad,
    )
    assert verdicts(report) == dict.fromkeys(
        ["zs[0]", "weights[1]", "self.hidden", "weights[0]"], "pass"
    )
    assert isinstance(network.hidden, np.ndarray | tb.Value)


def writes_in_place(x):
    out = np.zeros_like(x)
    out[::-1] = x**2
    out[out < 0.5] = 0
    out *= x
    return out.sum()


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x.var(0).sum() / x.size + x.std(ddof=1),
        lambda x: x.max(axis=1).mean() + x.min(),
        lambda x: (x.T.dot(x).transpose(1, 0) * [1, 2]).ravel()[[0, 0, 3]].sum(),
        lambda x: np.linalg.norm(x.reshape(-1, 3)) + np.logaddexp(0, x).sum(),
        lambda x: np.where(x > 0, x, np.expm1(x)).sum() + sum(row[0] ** 2 for row in x),
        writes_in_place,
    ],
)
def test_numpy_code_keeps_numpys_meanings(f):
    report = tb.check(f, (X,))
    assert (report.verdict, report.notes) == ("pass", [])


def test_integers_that_index_are_left_as_they_are():
    labels = np.array([0, 1, 1, 0, 1, 0])
    report = tb.check(lambda z, y: z[np.arange(6), y].sum(), (X, labels), (np.eye(2)[labels], None))
    assert verdicts(report) == {"z": "pass"}


def test_code_that_cannot_be_recorded_is_judged_by_finite_differences():
    def f(x):
        y = math.exp(x)
        return y * y

    report = tb.check(f, (0.5,), (2 * math.e,))
    assert report
    assert "math.exp" in str(report)
    assert tb.check(f, (0.5,), (math.e,)).first_wrong == "x"
    assert tb.check(f, (0.5,), {"y": 1.0}).verdict == "unsure"
    assert tb.check(f, (0.5,)).verdict == "unsure"


def test_a_cut_graph_fails_autodiff_but_not_the_right_hand_gradient():
    def f(x):
        return (x * x.detach()).sum()

    x = tb.Value([1.0, 2.0])
    assert tb.check(f, (x,)).first_wrong == "x"
    assert tb.check(f, (x,), ([1.0, 2.0],)).first_wrong == "x"
    report = tb.check(f, (x,), ([2.0, 4.0],))
    assert report
    assert "Autodiff disagrees" in str(report)


@pytest.mark.parametrize(("derivative", "verdict"), [(np.cos, "pass"), (np.sin, "fail")])
def test_a_float32_module_with_a_custom_activation(derivative, verdict):
    tb.manual_seed(0)
    model = nn.Sequential(nn.Linear(2, 40), nn.Activation(np.sin, derivative), nn.Linear(40, 3))
    x, y = tb.tensor(X).float(), tb.tensor(Y).float()
    report = tb.check(lambda: nn.functional.mse_loss(model(x), y), model)
    assert (report.verdict, verdicts(report)["2.weight"]) == (verdict, "pass")


def test_a_module_of_scalars():
    model = nn.Module()
    model.w = tb.Value(3.0)
    assert tb.check(lambda: model.w * model.w, model, {"w": 6})
    assert (model.w.data, model.w.grad) == (3, 0)


class Noisy(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(2, 3)
        self.register_buffer("calls", tb.zeros(()))
        self.rng = np.random.default_rng(0)

    def forward(self, x):
        self.calls += 1
        noise = self.rng.random() + np.random.rand() + random.random() + self.calls
        return (self.linear(x) * tb.rand(3) * noise).tanh().sum()


@pytest.mark.parametrize("by", ["module", "input"])
def test_nothing_is_changed(by):
    tb.manual_seed(0)
    model, x = Noisy(), tb.tensor(X, dtype=tb.float32, requires_grad=True)
    model(x).backward()

    def snapshot():
        tensors = [x, x.grad, *model.state_dict().values(), model.linear.weight.grad]
        streams = [tb.get_rng_state().tolist(), np.random.get_state()[2], random.getstate()]
        streams += [model.rng.bit_generator.state, sys.gettrace()]
        return [(tensor.dtype, tensor.tolist()) for tensor in tensors], streams

    before = snapshot()
    assert tb.check(lambda: model(x), model) if by == "module" else tb.check(model.__call__, (x,))
    assert snapshot() == before
    with pytest.raises(RuntimeError, match="dtype"):
        model.linear(x.double())


class Reader(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.embedding = nn.Embedding(5, 3)
        self.cells = kind(3, 4, num_layers=2, dropout=0.3, batch_first=True)

    def forward(self, x):
        return self.cells(self.embedding((x[:, 0, 0] > 0).long()))[0][:, -1]


def convolutional():
    return nn.Sequential(
        *(nn.Conv2d(1, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(inplace=True)),
        *(nn.MaxPool2d(2), nn.Dropout(0.3), nn.Flatten(), nn.Linear(36, 4)),
    )


@pytest.mark.parametrize("make", [convolutional, lambda: Reader(nn.LSTM), lambda: Reader(nn.GRU)])
def test_real_models_pass_and_are_left_unchanged(make):
    tb.manual_seed(0)
    model, x = make(), tb.randn(4, 1, 6, 6)
    before = {name: value.tolist() for name, value in model.state_dict().items()}
    assert tb.check(lambda: nn.functional.cross_entropy(model(x), tb.arange(4)), model)
    assert {name: value.tolist() for name, value in model.state_dict().items()} == before


def test_functions_that_write_to_their_arguments_get_copies():
    def f(x):
        x *= 2
        return x.sum()

    x = np.array([1.0, 2.0])
    assert tb.check(f, (x,), lambda x: np.add(x * 0, 2, out=x))
    assert x.tolist() == [1, 2]


def test_it_works_under_no_grad():
    with tb.no_grad():
        assert tb.check(loss, WEIGHTS)
        assert not tb.is_grad_enabled()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((loss, WEIGHTS, {"z3": 1}), ValueError, "known names are W1, W2, z1, a1, z2"),
        ((loss, WEIGHTS, (1, 2, 3)), ValueError, "3 gradients for the 2 inputs"),
        ((loss, WEIGHTS, {}), ValueError, "holds no gradient"),
        ((loss, WEIGHTS, lambda *_: None), TypeError, "returned None"),
        ((loss, WEIGHTS, {"W1": "two"}), TypeError, "gradient of W1 must be"),
        ((loss, WEIGHTS[:1]), TypeError, "cannot take 1 inputs"),
        ((lambda x: x, (X,)), ValueError, r"shape \(6, 2\)"),
        ((lambda x: None, (X,)), TypeError, "returned None"),
        ((lambda x: 1.0, ("text",)), ValueError, "nothing to differentiate"),
        ((1.0, (X,)), TypeError, "takes the function"),
    ],
)
def test_bad_arguments_are_explained(arguments, error, message):
    with pytest.raises(error, match=message):
        tb.check(*arguments)


def test_a_dead_relu_is_unsure_even_when_the_delta_after_it_is_given():
    def loss(w):
        a = np.maximum(w - 50, 0)
        return np.sum((a - 1) ** 2)

    report = tb.check(loss, (np.ones(3),), {"a": np.full(3, -2.0), "w": np.zeros(3)})
    assert (report.verdict, "dead ReLU" in report.reason) == ("unsure", True)


@pytest.mark.parametrize(
    "code",
    [
        *("np.sort(x)", "np.sort(x, axis=0)", "np.sort(x, None)", "x[0][x[0].argsort()]"),
        *("np.median(x)", "np.median(x, axis=0)", "np.median(x, -1)", "np.diff(x, axis=0)"),
        *("np.cumsum(x)", "x.cumsum(1)", "x.prod()", "np.prod(x, 0)", "np.tril(x)", "x.trace()"),
        *("np.triu(x, 1)", "np.lib.stride_tricks.sliding_window_view(x, (2, 2))"),
        *(
            f"np.{function}({operands}, {mode!r})"
            for function in ("convolve", "correlate")
            for operands in ("x[0], x[1, :2]", "x[1, :2], x[0]", "x[:, 0], [1.0, 2.0, 4.0]")
            for mode in ("full", "same", "valid")
        ),
    ],
)
def test_numpy_code_is_recorded_with_numpys_meaning(code):
    function = eval(f"lambda x: {code}")

    def f(x):
        y = np.ravel(function(x))
        return np.sin(y) @ np.arange(1, y.size + 1)

    report = tb.check(f, (np.random.default_rng(0).normal(size=(3, 4)),))
    assert report, str(report)


def test_a_method_that_cannot_be_recorded_is_named():
    def f(x):
        x.sort()
        return x[0]

    assert "an array's .sort has no derivative rule" in tb.check(f, ([2.0, 1.0],), [0, 1]).notes[0]


def test_a_run_leaves_no_copy_of_the_inputs_to_the_cycle_collector():
    copies = []

    def f(x):
        if type(x) is np.ndarray:
            copies.append(weakref.ref(x))
        return np.sum(x**2)

    gc.disable()
    try:
        tb.check(f, ([1.0, 2.0],))
        assert sum(copy() is not None for copy in copies) <= 1 < len(copies)
    finally:
        gc.enable()
