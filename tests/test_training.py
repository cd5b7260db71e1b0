"""fit, History, the schedulers and optional imports."""

import copy
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import tinygrad_bp as tb
from tinygrad_bp import nn, optim
from tinygrad_bp.optim.lr_scheduler import LambdaLR
from tinygrad_bp.training import DivergenceError

X = np.random.default_rng(0).normal(size=(10, 2))
Y = X @ [[2.0], [-1.0]] + 0.5


def line(outputs=1):
    tb.manual_seed(0)
    return nn.Linear(2, outputs)


def fit(model, data=(X, Y), epochs=3, lr=0.1, loss_fn=None, optimizer=None, **options):
    optimizer = optimizer or optim.SGD(model.parameters(), lr=lr)
    options.setdefault("progress", False)
    return tb.fit(model, loss_fn or nn.MSELoss(), optimizer, data, epochs, **options)


def mse(model, x=X, y=Y):
    return np.mean((model(tb.tensor(x).float()).detach().numpy() - y) ** 2)


def weights(model):
    return [weight.tolist() for weight in model.parameters()]


class Spy(nn.Module):
    """Passes its input on, and notes how it was called."""

    def __init__(self):
        super().__init__()
        self.rows, self.modes = [], []

    def forward(self, x):
        self.rows += x.tolist()
        self.modes.append((self.training, tb.is_grad_enabled()))
        return x


# ---- Steps and losses ----


@pytest.mark.parametrize("size", [1, 4, None])
def test_fit_equals_the_loop_written_out(size):
    model, twin = line(), line()
    history = fit(model, batch_size=size, shuffle=False)

    optimizer = optim.SGD(twin.parameters(), lr=0.1)
    for epoch in range(3):
        total = 0
        for start in range(0, 10, size or 10):
            x, y = (tb.tensor(part[start:][:size]).float() for part in (X, Y))
            optimizer.zero_grad()
            loss = nn.MSELoss()(twin(x), y)
            loss.backward()
            optimizer.step()
            total += loss.item() * len(x)
        assert history.loss[epoch] == pytest.approx(total / 10)
    assert weights(model) == weights(twin)
    assert (history.epochs, history.stop_reason, history.val_loss) == (3, "epochs", [])


@pytest.mark.parametrize(("reduction", "rows"), [("mean", 1), ("sum", 10)])
def test_an_epochs_loss_does_not_depend_on_the_batches(reduction, rows):
    model, loss_fn = line(), nn.MSELoss(reduction=reduction)
    history = fit(model, epochs=1, lr=0, loss_fn=loss_fn, batch_size=3, validation=(X, Y))
    assert history.loss + history.val_loss == pytest.approx([rows * mse(model)] * 2)


def test_shuffling_is_seeded_and_visits_each_row_once():
    def orders(seed, **options):
        spy = Spy()
        model = nn.Sequential(spy, line())
        tb.manual_seed(seed)
        fit(model, epochs=2, batch_size=3, **options)
        return spy.rows[:10], spy.rows[10:]

    first, second = orders(1)
    assert first != second
    assert sorted(first) == sorted(second) == sorted(X.astype(np.float32).tolist())
    assert orders(1) == (first, second) != orders(2)
    assert orders(1, generator=tb.Generator().manual_seed(7)) == orders(
        2, generator=tb.Generator().manual_seed(7)
    )


def test_shuffling_keeps_inputs_with_their_targets():
    assert fit(line(), epochs=50, batch_size=2).loss[-1] < 1e-8


# ---- Data ----


@pytest.mark.parametrize("form", [np.ndarray.tolist, pd.DataFrame, tb.tensor, tb.Value])
def test_every_form_of_data_trains_alike(form):
    assert fit(line(), (form(X), form(Y))).loss == fit(line()).loss


def test_batches_that_the_user_cut():
    batches = [(X[:6], Y[:6]), [tb.tensor(X[6:]), tb.tensor(Y[6:])]]
    assert fit(line(), batches).loss == fit(line(), batch_size=6, shuffle=False).loss


def test_integers_and_booleans_serve_as_amounts():
    frame = pd.DataFrame({"count": [0, 1, 2, 3], "flag": [True, False, True, False]})
    targets = np.array([[0], [1], [1], [0]])
    as_floats = (frame.to_numpy(dtype=float), targets.astype(float))
    assert fit(line(), (frame, targets)).loss == fit(line(), as_floats).loss


def test_class_labels_stay_integers():
    labels = pd.Series((X[:, 0] > 0).astype(np.int32))
    model = line(outputs=2)
    fit(model, (X, labels), epochs=200, lr=1, loss_fn=nn.CrossEntropyLoss())
    assert model(tb.tensor(X).float()).argmax(1).tolist() == labels.tolist()


def test_indices_stay_integers():
    class Lookup(nn.Module):
        num_embeddings = 2

        def __init__(self):
            super().__init__()
            self.weight = nn.Parameter(tb.zeros(2))

        def forward(self, x):
            return self.weight[x]

    model = Lookup()
    fit(model, ([1, 0], [3.0, 5.0]), lr=1)
    assert weights(model) == [[5, 3]]


def test_a_model_that_works_in_place_spoils_no_data():
    model, x = line(), X.astype(np.float32)
    optimizer = optim.SGD(model.parameters(), lr=0)
    history = fit(lambda batch: model(batch.mul_(2)), (x, Y), optimizer=optimizer)
    assert len(set(history.loss)) == 1
    assert x.tolist() == X.astype(np.float32).tolist()


@pytest.mark.parametrize("targets", [Y, Y.ravel()], ids=["column", "flat"])
def test_a_function_of_scalars(targets):
    a, b, c = scalars = [tb.Value(0.0) for _ in range(3)]
    optimizer = optim.SGD(scalars, lr=0.3)
    fit(
        lambda x: a * x[0] + b * x[1] + c, (X, targets), 100, optimizer=optimizer, restore_best=True
    )
    assert [scalar.data for scalar in scalars] == pytest.approx([2, -1, 0.5], abs=1e-4)


def test_scalars_with_several_outputs():
    w = tb.Value(0.0)
    data, optimizer = ([-1.0, 2.0], [0, 1]), optim.SGD([w], lr=1)
    history = fit(
        lambda x: [-w * x, w * x], data, loss_fn=nn.CrossEntropyLoss(), optimizer=optimizer
    )
    assert history.loss[0] == pytest.approx(np.log(2))
    assert history.loss[-1] < 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": (X, Y[:9])}, r"\(10, 2\).*\(9, 1\)"),
        ({"data": (X[:0], Y[:0])}, "at least one sample"),
        ({"data": (X, Y.ravel())}, r"\(10, 1\).*\(10,\)|\(10,\).*\(10, 1\)"),
        ({"data": (X, np.where(np.arange(10) == 7, np.nan, 0))}, "targets in data.*row 7"),
        ({"data": (X * 1e300, Y)}, "inputs in data.*infinite as float32"),
        ({"data": (X, ["yes"] * 10)}, "Encode text"),
        ({"data": ([[1, 2], [3]], [1, 2])}, "different lengths"),
        ({"data": [X, Y]}, "round brackets"),
        ({"data": X}, r"\(inputs, targets\)"),
        ({"data": []}, "no batches"),
        ({"data": zip(X, Y, strict=True)}, "empty after one epoch"),
        ({"data": [(X, Y)], "batch_size": 2}, "only when data is a tuple"),
        ({"validation": (X * np.nan, Y)}, "inputs in validation"),
        ({"batch_size": 0}, "batch_size must be"),
        ({"epochs": 2.5}, "epochs must be"),
        ({"patience": 0}, "patience must be"),
        ({"loss_fn": nn.MSELoss}, r"MSELoss\(\)"),
        ({"loss_fn": nn.MSELoss(reduction="none")}, r"shape \(10, 1\)"),
        ({"optimizer": optim.SGD(line().parameters(), lr=1)}, "none of this model's"),
        ({"scheduler": LambdaLR(optim.SGD(line().parameters(), lr=1), abs)}, "another optimizer"),
    ],
)
def test_bad_input_is_refused_before_any_step(options, message):
    model = line()
    with pytest.raises((ValueError, TypeError, RuntimeError), match=message):
        fit(model, **options)
    assert weights(model) == weights(line())


# ---- Validation and stopping ----


def test_modes_are_set_and_restored():
    active, frozen = Spy(), Spy().eval()
    model = nn.Sequential(active, frozen, line())
    fit(model, epochs=2, validation=(X, Y))
    assert active.modes == [(True, True), (False, False)] * 2
    assert frozen.modes == [(False, True), (False, False)] * 2
    assert (model.training, active.training, frozen.training) == (True, True, False)

    fit(model.eval(), epochs=1)
    assert active.modes[-1] == (True, True)
    assert not any(layer.training for layer in model.modules())


def test_target_loss():
    history = fit(line(), epochs=1000, target_loss=0.01)
    assert history.stop_reason == "target_loss"
    assert history.loss[-1] <= 0.01 < history.loss[-2]


@pytest.mark.parametrize("restore", [False, True])
def test_patience_and_the_best_weights(restore):
    model = line()  # On its way to Y, the model passes Y / 2.
    history = fit(model, epochs=100, validation=(X, Y / 2), patience=4, restore_best=restore)
    assert history.stop_reason == "patience"
    assert 0 < history.best_epoch == np.argmin(history.val_loss) == history.epochs - 5
    expected = history.best_loss if restore else history.val_loss[-1]
    assert mse(model, y=Y / 2) == pytest.approx(expected, rel=1e-5)


def test_without_validation_the_best_loss_is_that_of_the_restored_weights():
    model = line()
    optimizer = optim.SGD(model.parameters(), lr=0.1)
    overshoot = LambdaLR(optimizer, lambda epoch: 1 if epoch < 3 else 50)
    history = fit(model, epochs=6, optimizer=optimizer, scheduler=overshoot, restore_best=True)
    assert history.best_epoch == 2
    assert mse(model) == pytest.approx(history.best_loss, rel=1e-5)


def test_buffers_are_restored_with_the_best_weights():
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("steps", tb.zeros(()))

        def forward(self, x):
            self.steps += float(self.training)
            return x

    model = nn.Sequential(Counter(), line())
    history = fit(model, epochs=30, validation=(X, Y / 2), restore_best=True)
    assert model[0].steps.item() == history.best_epoch + 1 < 30


def test_a_plateau_scheduler_is_given_the_watched_loss():
    class Plateau(list):
        def step(self, metrics, epoch=None):
            self.append(metrics)

    scheduler = Plateau()
    assert fit(line(), validation=(X, -Y), scheduler=scheduler).val_loss == scheduler


# ---- Ctrl-C ----


def test_ctrl_c_inside_a_step_lets_the_step_finish():
    class Interrupted(optim.SGD):
        steps = 0

        def step(self):
            self.steps += 1
            if self.steps == 3:
                signal.raise_signal(signal.SIGINT)
                signal.raise_signal(signal.SIGINT)
            super().step()

    model, twin = line(), line()
    with pytest.warns(UserWarning, match="interrupted after 2 of 100"):
        history = fit(model, epochs=100, optimizer=Interrupted(model.parameters(), lr=0.1))
    assert (history.loss, history.stop_reason) == (fit(twin).loss[:2], "interrupted")
    assert weights(model) == weights(twin)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_during_validation_leaves_a_usable_model():
    class Interrupting(Spy):
        def forward(self, x):
            if len(self.modes) == 5:
                signal.raise_signal(signal.SIGINT)
            return super().forward(x)

    model = nn.Sequential(Interrupting(), line())
    with pytest.warns(UserWarning, match="interrupted"):
        history = fit(model, epochs=100, validation=(X, Y), restore_best=True)
    assert history.epochs == 2
    assert model.training and tb.is_grad_enabled()
    assert mse(model[1]) == pytest.approx(history.best_loss, rel=1e-5)


def test_fit_runs_in_a_thread():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(fit, line()).result().loss == fit(line()).loss


# ---- NaN and infinity ----


def test_divergence_keeps_the_history_and_the_best_weights():
    model = line()
    with pytest.raises(DivergenceError, match="learning rate is too high") as caught:
        fit(model, epochs=1000, lr=10, restore_best=True)
    history = pickle.loads(pickle.dumps(caught.value)).history
    assert f"in epoch {history.epochs}." in str(caught.value)
    assert history.stop_reason == "diverged" and np.isfinite(history.loss).all()
    assert mse(model) == pytest.approx(history.best_loss, rel=1e-5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"data": [(X * np.nan, Y)]}, "batch of the data holds NaN"),
        ({"loss_fn": lambda output, y: (output - 100).log().mean()}, "the loss function"),
    ],
)
def test_a_nan_loss_names_its_cause_and_makes_no_step(options, cause):
    model = line()
    with pytest.raises(DivergenceError, match=f"in epoch 0.*{cause}"):
        fit(model, **options)
    assert weights(model) == weights(line())


def test_a_ruinous_last_step_is_reported():
    with pytest.raises(DivergenceError, match=r"weight is NaN or infinite after epoch 0"):
        fit(line(), (X, Y * 1e10), epochs=1, lr=1e30)


# ---- Showing ----


def test_progress_bar(capsys):
    fit(line())
    assert capsys.readouterr() == ("", "")
    fit(line(), validation=(X, Y), progress=True)
    shown = capsys.readouterr().err
    assert "3/3" in shown and "val_loss=" in shown


def test_plot():
    history = fit(line(), epochs=30, validation=(X, Y / 2))
    training, validation, best = history.plot(Figure().subplots()).lines
    assert list(training.get_ydata()) == history.loss
    assert list(validation.get_ydata()) == history.val_loss
    assert best.get_xydata().tolist() == [[history.best_epoch, history.best_loss]]


# ---- LambdaLR ----


def two_groups():
    model = line()
    return optim.SGD([{"params": [model.weight]}, {"params": [model.bias], "lr": 4}], lr=1)


def test_fit_steps_the_scheduler_once_an_epoch():
    model = line()
    optimizer = optim.SGD(model.parameters(), lr=0.1)
    scheduler = LambdaLR(optimizer, lambda epoch: 0.5**epoch)
    assert fit(model, optimizer=optimizer, scheduler=scheduler, batch_size=2).lr == [
        0.1,
        0.05,
        0.025,
    ]


def test_each_group_follows_its_own_function():
    optimizer = two_groups()
    scheduler = LambdaLR(optimizer, [lambda epoch: epoch + 2, partial(pow, 0.5)])
    assert (scheduler.last_epoch, scheduler.get_last_lr()) == (0, [2, 4])
    scheduler.step()
    assert (scheduler.last_epoch, scheduler.get_last_lr()) == (1, [3, 2])
    assert [(g["initial_lr"], g["lr"]) for g in optimizer.param_groups] == [(1, 3), (4, 2)]
    assert LambdaLR(optimizer, lambda epoch: epoch, last_epoch=4).get_last_lr() == [5, 20]


def test_a_schedule_resumes_from_its_state():
    class Decay:
        def __init__(self, base):
            self.base = base

        def __call__(self, epoch):
            return self.base**epoch

    first = LambdaLR(two_groups(), [Decay(0.5), lambda epoch: epoch])
    first.step()
    second = LambdaLR(two_groups(), [Decay(0.9), lambda epoch: epoch])
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    second.step()
    assert (second.last_epoch, second.get_last_lr()) == (2, [0.25, 8])


def test_scheduler_errors():
    with pytest.raises(ValueError, match="Expected 2 lr_lambdas, but got 1"):
        LambdaLR(two_groups(), [abs])
    with pytest.raises(KeyError, match="initial_lr"):
        LambdaLR(two_groups(), abs, last_epoch=3)
