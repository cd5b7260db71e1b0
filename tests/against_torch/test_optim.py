"""Every optimizer and scheduler follows PyTorch for 200 steps."""

import math

import numpy as np
import pytest
import torch

import tinygrad_bp as tb

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # PyTorch's, on the order of steps

STEPS = 200
SHAPES = [(3, 4), (4,), (), (0, 2), (260, 130)]  # the last is cut into blocks

OPTIMIZERS = [
    ("SGD", {"lr": 0.01}),
    ("SGD", {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1, "foreach": True}),
    ("SGD", {"momentum": 0.9, "dampening": 0.2, "maximize": True}),
    ("Adam", {}),
    ("Adam", {"lr": 0.01, "betas": (0.5, 0.9), "eps": 1e-3, "weight_decay": 0.1, "amsgrad": True}),
    ("Adam", {"maximize": True, "weight_decay": 0.1, "decoupled_weight_decay": True}),
    ("AdamW", {}),
    ("AdamW", {"weight_decay": 0.3, "amsgrad": True, "foreach": True}),
    ("RMSprop", {}),
    ("RMSprop", {"lr": 1e-3, "momentum": 0.5, "centered": True, "weight_decay": 0.1}),
    ("RMSprop", {"lr": 1e-3, "alpha": 0.9, "maximize": True, "centered": True}),
    ("Adagrad", {}),
    ("Adagrad", {"lr_decay": 0.1, "initial_accumulator_value": 0.5, "weight_decay": 0.1}),
    ("Adadelta", {}),
    ("Adadelta", {"lr": 0.5, "rho": 0.5, "weight_decay": 0.1, "maximize": True}),
]


def numbers(value):
    """Plain data that compares equal across the two libraries."""
    if isinstance(value, dict):
        return {key: numbers(entry) for key, entry in value.items()}
    return (tuple(value.shape), str(value.dtype)) if hasattr(value, "shape") else value


def optimize(lib, name, settings, dtype):
    rng = np.random.default_rng(0)
    params = [lib.tensor(rng.normal(size=s).astype(dtype), requires_grad=True) for s in SHAPES]
    groups = [{"params": params[1:]}, {"params": params[:1], "lr": 0.005}]
    optimizer = getattr(lib.optim, name)(groups, **settings)
    first_state = numbers(optimizer.state_dict())
    noises = [[rng.normal(size=shape).astype(dtype) for shape in SHAPES] for _ in range(7)]
    path = []
    for step in range(STEPS):
        optimizer.zero_grad()
        for place, (parameter, noise) in enumerate(zip(params, noises[step % 7], strict=True)):
            if step % 11 != place:  # now and then a parameter has no gradient
                parameter.grad = lib.tensor(noise) + 0.1 * parameter.detach()
        optimizer.step()
        path.append(np.concatenate([p.detach().numpy().ravel()[::-97] for p in params]))
    return np.array(path), optimizer, first_state


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-11), (np.float32, 2e-5)])
@pytest.mark.parametrize(("name", "settings"), OPTIMIZERS)
def test_optimizer(name, settings, dtype, tolerance):
    path, ours, first_state = optimize(tb, name, settings, dtype)
    expected, theirs, their_first_state = optimize(torch, name, settings, dtype)
    np.testing.assert_allclose(path, expected, rtol=tolerance, atol=tolerance)
    assert repr(ours) == repr(theirs)
    assert first_state == their_first_state
    assert numbers(ours.state_dict()) == numbers(theirs.state_dict())
    for number, state in theirs.state_dict()["state"].items():
        for key, value in state.items():
            found = ours.state_dict()["state"][number][key].numpy()
            np.testing.assert_allclose(found, value.numpy(), rtol=tolerance, atol=tolerance)


def warm_up_then_cosine(s, o):
    parts = [s.LinearLR(o, 0.1, total_iters=10), s.CosineAnnealingLR(o, 90), s.StepLR(o, 20)]
    return s.SequentialLR(o, parts, [10, 100])


SCHEDULERS = {
    "step": lambda s, o: s.StepLR(o, 7, 0.9),
    "multistep": lambda s, o: s.MultiStepLR(o, [0, 30, 30, 150], 0.5),
    "exponential": lambda s, o: s.ExponentialLR(o, 0.98),
    "constant": lambda s, o: s.ConstantLR(o, 0.25, 80),
    "linear": lambda s, o: s.LinearLR(o, 0.1, 0.8, 120),
    "linear to zero": lambda s, o: s.LinearLR(o, 1.0, 0.0, 120),
    "lambda": lambda s, o: s.LambdaLR(o, [lambda e: 1 / (1 + e), lambda e: 0.99**e]),
    "multiplicative": lambda s, o: s.MultiplicativeLR(o, lambda e: 1 - 0.01 * (e % 3 == 0)),
    "cosine": lambda s, o: s.CosineAnnealingLR(o, 37, 0.001),
    "restarts": lambda s, o: s.CosineAnnealingWarmRestarts(o, 9),
    "longer restarts": lambda s, o: s.CosineAnnealingWarmRestarts(o, 7, 2, 0.001),
    "one cycle": lambda s, o: s.OneCycleLR(o, [0.1, 0.3], total_steps=STEPS),
    "three phases": lambda s, o: s.OneCycleLR(
        o, 0.1, epochs=10, steps_per_epoch=20, three_phase=True, anneal_strategy="linear"
    ),
    "plateau": lambda s, o: s.ReduceLROnPlateau(o, patience=3, factor=0.7, cooldown=2),
    "plateau max": lambda s, o: s.ReduceLROnPlateau(o, "max", 0.5, 5, 0.1, "abs", 0, [1e-3, 0]),
    "sequential": warm_up_then_cosine,
    "chained": lambda s, o: s.ChainedScheduler([s.ConstantLR(o), s.ExponentialLR(o, 0.99)]),
}


def new_optimizer(lib, name="SGD"):
    a, b = (lib.zeros(1, requires_grad=True) for _ in range(2))
    return getattr(lib.optim, name)([{"params": [a]}, {"params": [b], "lr": 0.5}], lr=0.1)


def settings_of(optimizer, scheduler):
    groups = optimizer.param_groups
    momenta = [group["betas"][0] if "betas" in group else group["momentum"] for group in groups]
    return [*(group["lr"] for group in groups), *momenta, *scheduler.get_last_lr()]


def schedule(lib, name, twist):
    module = lib.optim.lr_scheduler
    optimizer = new_optimizer(lib, "Adam" if twist == "adam" else "SGD")
    scheduler = SCHEDULERS[name](module, optimizer)
    second = module.ExponentialLR(optimizer, 0.99) if twist == "chained" else None
    path = [settings_of(optimizer, scheduler)]
    for step in range(STEPS):
        optimizer.step()
        if twist == "by hand" and step == 50:
            optimizer.param_groups[0]["lr"] = 0.07
        metric = math.nan if step == 20 else math.sin(step / 5) + 10 / (1 + step)
        scheduler.step(*[metric] * name.startswith("plateau"))
        if second:
            second.step()
        path.append(settings_of(optimizer, scheduler))
    return path, {key for key in scheduler.state_dict() if not key.startswith("_")}


@pytest.mark.parametrize("twist", ["plain", "adam", "chained", "by hand"])
@pytest.mark.parametrize("name", SCHEDULERS)
def test_scheduler(name, twist):
    (path, keys), (expected, their_keys) = (schedule(lib, name, twist) for lib in (tb, torch))
    np.testing.assert_allclose(path, expected, rtol=1e-9, atol=1e-15)
    assert keys == their_keys


@pytest.mark.parametrize(
    "name", ["step", "multistep", "exponential", "constant", "linear", "cosine", "longer restarts"]
)
def test_scheduler_given_its_epoch(name):
    def rates(lib):
        optimizer = new_optimizer(lib)
        scheduler = SCHEDULERS[name](lib.optim.lr_scheduler, optimizer)
        for epoch in [3, None, 90, 31, 0.5, 6.75, None, 160, None]:
            scheduler.step(epoch)
            yield scheduler.get_last_lr()

    np.testing.assert_allclose(list(rates(tb)), list(rates(torch)), rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("StepLR", [5]),
        ("MultiStepLR", [[10, 12]]),
        ("ExponentialLR", [0.9]),
        ("LinearLR", [0.1, 1.0, 15]),
        ("MultiplicativeLR", [lambda epoch: 0.9]),
        ("CosineAnnealingLR", [30]),
        ("CosineAnnealingWarmRestarts", [4]),
        ("CosineAnnealingWarmRestarts", [4, 2]),
    ],
)
def test_scheduler_resumed_by_last_epoch(name, args):
    def rates(lib):
        optimizer, make = new_optimizer(lib), getattr(lib.optim.lr_scheduler, name)
        for last_epoch in (-1, 9):
            scheduler = make(optimizer, *args, last_epoch=last_epoch)
            for _ in range(10):
                yield scheduler.get_last_lr()
                scheduler.step()

    np.testing.assert_allclose(list(rates(tb)), list(rates(torch)), rtol=1e-9)


@pytest.mark.parametrize("order", [2, 1, 0.5, 0, "inf", -math.inf])
@pytest.mark.parametrize("limit", [0.5, 1000])
def test_clipping(order, limit):
    def clipped(lib):
        lib.manual_seed(0)
        params = [lib.zeros(shape, requires_grad=True) for shape in [(3, 2), (), (4,), (1,)]]
        for parameter in params[:3]:
            parameter.grad = lib.rand(parameter.shape) - 0.5
        norm = lib.nn.utils.clip_grad_norm_(params, limit, order)
        lib.nn.utils.clip_grad_value_(params, 0.2)
        assert str(norm.dtype) == "torch.float32"
        return [
            norm.item(),
            *lib.nn.utils.parameters_to_vector(p.grad for p in params[:3]).tolist(),
        ]

    np.testing.assert_allclose(clipped(tb), clipped(torch), rtol=1e-5)
