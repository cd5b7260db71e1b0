"""fit(compile=True) ends where fit does."""

import numpy as np
import pytest

import tinygrad_bp as tb
from tinygrad_bp import nn, optim
from tinygrad_bp.compiler.calling.function import Compiled
from tinygrad_bp.utils.data import DataLoader, TensorDataset

pytestmark = pytest.mark.filterwarnings("error")  # a step that runs eagerly warns

X = np.random.default_rng(0).standard_normal((12, 3))
Y = np.sin(X[:, :1] * 2)


def train(compile, first=nn.Identity, lr=0.1, data=(X, Y), reduction="mean", **options):
    tb.manual_seed(0)
    model = nn.Sequential(first(), nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1)).double()
    optimizer = optim.SGD(model.parameters(), lr=lr, momentum=0.5)
    if options.pop("scheduled", False):
        options["scheduler"] = optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
    options |= {"compile": compile, "progress": False}
    history = tb.fit(model, nn.MSELoss(reduction=reduction), optimizer, data, 30, **options)
    return history, nn.utils.parameters_to_vector(model.parameters()).tolist(), tb.rand(1).item()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"batch_size": 4},
        {"batch_size": 4, "shuffle": False},
        {"batch_size": 4, "shuffle": False, "reduction": "sum", "lr": 0.01},
        {"batch_size": 4, "shuffle": False, "first": lambda: nn.ReLU(inplace=True)},
        {"batch_size": 4, "first": nn.Dropout},
        {"batch_size": 5, "shuffle": False},
        {"scheduled": True, "validation": (X, -Y), "restore_best": True},
        {"batch_size": 4, "shuffle": False, "target_loss": 0.3},
        {"data": DataLoader(TensorDataset(tb.tensor(X), tb.tensor(Y)), 4, shuffle=True)},
    ],
)
def test_compiled_training_is_eager_training(options):
    (history, weights, draw), (eager, eager_weights, eager_draw) = (
        train(compile, **options) for compile in (True, False)
    )
    np.testing.assert_allclose(history.loss, eager.loss, rtol=1e-10)
    np.testing.assert_allclose(history.val_loss, eager.val_loss, rtol=1e-10)
    np.testing.assert_allclose(weights, eager_weights, rtol=1e-10)
    assert (history.lr, history.stop_reason, draw) == (eager.lr, eager.stop_reason, eager_draw)


def test_many_epochs_take_few_calls(monkeypatch):
    calls, over = [], Compiled.over
    monkeypatch.setattr(Compiled, "over", lambda *args: calls.append(1) or over(*args))
    train(True, batch_size=1, shuffle=False)
    assert len(calls) < 20


def test_divergence_is_reported_as_without_compile():
    errors = []
    for compile in True, False:
        with pytest.raises(tb.DivergenceError, match="learning rate is too high") as error:
            train(compile, lr=1e4, batch_size=4, shuffle=False)
        errors.append(error.value)
    assert str(errors[0]) == str(errors[1])
    assert errors[0].history.epochs == errors[1].history.epochs > 0


def test_a_model_of_scalars_trains_eagerly_and_says_so():
    weight = tb.Value(0.0)
    optimizer = optim.SGD([weight], lr=0.1)
    with pytest.warns(UserWarning, match="runs eagerly.*Use tensors"):
        tb.fit(
            lambda row: weight * row[0],
            nn.MSELoss(),
            optimizer,
            ([[1.0]], [2.0]),
            compile=True,
            progress=False,
        )
    assert weight.data == pytest.approx(2)
