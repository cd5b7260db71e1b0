"""Every layer, loss and optimizer, compiled, against eager."""

from functools import partial
from unittest import mock

import numpy as np
import pytest

import tinygrad_bp as tb
from tests.compiler import stories
from tests.compiler.twins import agree_natively, in_turn
from tinygrad_bp import nn, optim
from tinygrad_bp.compiler import program
from tinygrad_bp.nn.functional import attention


def real(*shapes):
    return lambda: [tb.randn(shape, requires_grad=True) for shape in shapes]


def scores_and(make_targets, squash=lambda x: x):
    return lambda: [squash(tb.randn(9, 5)).requires_grad_(), make_targets()]


ROWS, SIGNALS, IMAGES, SEQUENCES = (
    real((9, 5)),
    real((3, 4, 11)),
    real((2, 4, 9, 7)),
    real((4, 3, 5)),
)
PAIRS = real((9, 5), (9, 5))
LABELS = scores_and(lambda: tb.randint(5, (9,)))
SHARES = scores_and(lambda: tb.rand(9, 5).softmax(1))
PLAIN = """ELU GELU Hardtanh Identity LeakyReLU LogSigmoid ReLU ReLU6 SiLU Sigmoid Softplus
    Softsign Step Tanh Dropout"""

MODULES = [
    *((partial(getattr(nn, name)), ROWS) for name in PLAIN.split()),
    (partial(nn.Activation, np.tanh, lambda z: 1 - np.tanh(z) ** 2), ROWS),
    (partial(nn.Softmax, 0), ROWS),
    (partial(nn.LogSoftmax, 1), ROWS),
    (partial(nn.Linear, 11, 13), SIGNALS),
    (partial(nn.Flatten), IMAGES),
    (partial(nn.Unflatten, 1, (2, 2)), IMAGES),
    (partial(nn.ZeroPad2d, (1, 2, 0, -1)), IMAGES),
    (partial(nn.Dropout2d), IMAGES),
    (partial(nn.Embedding, 7, 5, padding_idx=1), lambda: [tb.randint(7, (3, 6))]),
    (partial(nn.Conv1d, 4, 6, 3, stride=2, padding=2, dilation=2), SIGNALS),
    (partial(nn.Conv2d, 4, 6, (3, 2), padding=1, groups=2, padding_mode="reflect"), IMAGES),
    (partial(nn.ConvTranspose1d, 4, 3, 3, stride=2, output_padding=1), SIGNALS),
    (partial(nn.ConvTranspose2d, 4, 3, 4, stride=2, padding=1), IMAGES),
    (partial(nn.MaxPool1d, 3, stride=2, padding=1), SIGNALS),
    (partial(nn.MaxPool2d, 2, ceil_mode=True, return_indices=True), IMAGES),
    (partial(nn.AvgPool2d, 3, stride=2, padding=1, count_include_pad=False), IMAGES),
    (partial(nn.AdaptiveAvgPool1d, 4), SIGNALS),
    (partial(nn.AdaptiveAvgPool2d, 1), IMAGES),
    (partial(nn.BatchNorm1d, 5), ROWS),
    (partial(nn.BatchNorm2d, 4), IMAGES),
    (partial(nn.GroupNorm, 2, 4), IMAGES),
    (partial(nn.LayerNorm, (9, 7)), IMAGES),
    (partial(nn.RMSNorm, 11), SIGNALS),
    (partial(nn.RNN, 5, 7, num_layers=2, dropout=0.3), SEQUENCES),
    (partial(nn.GRU, 5, 7, bidirectional=True), SEQUENCES),
    (partial(nn.LSTM, 5, 7, batch_first=True, proj_size=3), SEQUENCES),
    (partial(nn.RNNCell, 5, 7, nonlinearity="relu"), ROWS),
    (partial(nn.GRUCell, 5, 7), real((9, 5), (9, 7))),
    (partial(nn.LSTMCell, 5, 7), ROWS),
    (partial(nn.MultiheadAttention, 6, 2, dropout=0.2), real((4, 3, 6), (5, 3, 6), (5, 3, 6))),
    (partial(nn.CosineSimilarity), PAIRS),
    (partial(nn.MSELoss), PAIRS),
    (partial(nn.L1Loss, reduction="sum"), PAIRS),
    (partial(nn.HuberLoss, reduction="none"), PAIRS),
    (partial(nn.SmoothL1Loss), PAIRS),
    (partial(nn.CrossEntropyLoss), LABELS),
    (partial(nn.CrossEntropyLoss, tb.arange(5.0), label_smoothing=0.1), LABELS),
    (partial(nn.CrossEntropyLoss, ignore_index=2), LABELS),
    (partial(nn.CrossEntropyLoss), SHARES),
    (partial(nn.NLLLoss), LABELS),
    (partial(nn.KLDivLoss, reduction="batchmean"), SHARES),
    (partial(nn.BCELoss), scores_and(lambda: tb.rand(9, 5).round(), tb.sigmoid)),
    (partial(nn.BCEWithLogitsLoss), SHARES),
]

OPTIMIZERS = [
    partial(optim.SGD, lr=0.1),
    partial(optim.SGD, lr=0.1, momentum=0.9, nesterov=True, weight_decay=0.1),
    partial(optim.SGD, lr=0.01, momentum=0.5, dampening=0.2, maximize=True),
    partial(optim.CorrectionSGD, lr=0.1, correction=0.05),
    partial(optim.Adam),
    partial(optim.Adam, amsgrad=True, weight_decay=0.1),
    partial(optim.AdamW),
    partial(optim.RMSprop, lr=0.001),
    partial(optim.RMSprop, lr=0.001, centered=True, momentum=0.5),
    partial(optim.Adagrad, lr_decay=0.1),
    partial(optim.Adadelta),
]

CLIPS = [
    partial(nn.utils.clip_grad_norm_, max_norm=0.7),
    partial(nn.utils.clip_grad_norm_, max_norm=0.1, norm_type=tb.inf, error_if_nonfinite=True),
    partial(nn.utils.clip_grad_value_, clip_value=0.02),
]


@pytest.fixture
def in_numpy():
    """A function that lists the work, other than random draws, that was left to NumPy."""
    with mock.patch.object(program, "_InNumpy", wraps=program._InNumpy) as stages:
        yield lambda: [x.args[0] for x in stages.call_args_list if not x.args[0].work.generator]


def named(makers, cases):
    pairs = enumerate(zip(makers, cases, strict=True))
    return {f"{number}-{maker.func.__name__}": case for number, (maker, case) in pairs}


@in_turn(named([make for make, _ in MODULES], MODULES))
def test_layers_and_losses(case, dtype, target, in_numpy):
    make, inputs = case
    agree_natively(stories.of_module(lambda: make().to(dtype), inputs), dtype, target, floor=1)
    assert make.func is nn.Step or not in_numpy()


@in_turn({"causal": (True, None), "masked": (False, np.tri(11, k=2) > 0)})
def test_long_attention_in_blocks(case, dtype, target, in_numpy, monkeypatch):
    monkeypatch.setattr(attention, "BLOCK_WEIGHTS", 1)
    monkeypatch.setattr(attention, "BLOCK_QUERIES", 4)
    is_causal, mask = case

    def attend(q, k, v):
        return nn.functional.scaled_dot_product_attention(q, k, v, mask, is_causal=is_causal)

    def inputs():
        return [tb.randn(2, 3, 11, 5, dtype=dtype, requires_grad=True) for _ in "qkv"]

    agree_natively(stories.of_module(lambda: attend, inputs), dtype, target, floor=1)
    assert not in_numpy()


@in_turn(named(OPTIMIZERS, OPTIMIZERS))
def test_optimizers(case, dtype, target, in_numpy):
    agree_natively(stories.of_optimizer(case), dtype, target)
    assert not in_numpy()


@in_turn(named(CLIPS, CLIPS))
def test_clipping(case, dtype, target, in_numpy):
    agree_natively(stories.of_optimizer(OPTIMIZERS[0], clip=case), dtype, target)
    assert "norm_type" in case.keywords or not in_numpy()


def test_no_layer_or_optimizer_is_left_out():
    def classes(module, base):
        return {x for x in vars(module).values() if isinstance(x, type) and issubclass(x, base)}

    containers = {nn.Sequential, nn.ModuleList, nn.ModuleDict, nn.ParameterList, nn.ParameterDict}
    layers = classes(nn, nn.Module) - containers - {nn.Module, nn.RNNBase}
    assert layers == {make.func for make, _ in MODULES}
    assert classes(optim, optim.Optimizer) - {optim.Optimizer} == {each.func for each in OPTIMIZERS}
