"""Recurrent layers: against their formulas, and what they say to a wrong shape."""

import pytest

import tinygrad_bp as tb
from tinygrad_bp import nn


@pytest.fixture(autouse=True)
def seed():
    tb.manual_seed(0)


def assert_close(a, b):
    assert a.shape == b.shape
    assert a.flatten().tolist() == pytest.approx(b.flatten().tolist(), abs=1e-6)


def shares(cell, x, h):
    return x @ cell.weight_ih.T + cell.bias_ih, h @ cell.weight_hh.T + cell.bias_hh


def test_gru_cell_follows_its_formula():
    cell, x, h = nn.GRUCell(2, 1), tb.randn(3, 2), tb.randn(3, 1)
    a, u = shares(cell, x, h)
    reset, update, _ = (a + u).sigmoid().T
    new = (a[:, 2] + reset * u[:, 2]).tanh()
    assert_close(cell(x, h)[:, 0], (1 - update) * new + update * h[:, 0])


def test_lstm_cell_follows_its_formula():
    cell, x, h, c = nn.LSTMCell(2, 1), tb.randn(3, 2), tb.randn(3, 1), tb.randn(3, 1)
    write, keep, new, show = sum(shares(cell, x, h)).T[..., None]
    next_h, next_c = cell(x, (h, c))
    assert_close(next_c, keep.sigmoid() * c + write.sigmoid() * new.tanh())
    assert_close(next_h, show.sigmoid() * next_c.tanh())


@pytest.mark.parametrize("batch", [(3,), (1,), ()])
@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
def test_a_layer_is_its_cell_in_a_loop(kind, batch):
    layer, cell = getattr(nn, kind)(2, 4), getattr(nn, f"{kind}Cell")(2, 4)
    cell.load_state_dict({name[:-3]: value for name, value in layer.state_dict().items()})
    x, state, steps = tb.randn(5, *batch, 2), None, []
    for step in x:
        state = cell(step, state)
        steps.append(state[0] if kind == "LSTM" else state)
    output, _ = layer(x)
    assert_close(output, tb.stack(steps))
    assert output.is_contiguous()
    (output.sum() + tb.stack(steps).sum()).backward()
    for ours, by_hand in zip(layer.parameters(), cell.parameters(), strict=True):
        assert ours.grad.numpy() == pytest.approx(by_hand.grad.numpy(), abs=1e-5)


def test_the_backward_direction_ends_at_the_first_step():
    output, h = nn.GRU(2, 4, 2, batch_first=True, bidirectional=True)(tb.randn(3, 5, 2))
    assert (output.shape, h.shape) == ((3, 5, 8), (4, 3, 4))
    assert_close(h[2], output[:, -1, :4])
    assert_close(h[3], output[:, 0, 4:])


def test_results_can_be_changed_in_place_one_by_one():
    cell = nn.LSTMCell(2, 3)
    h, c = cell(tb.randn(2, 2))
    loss = (h * h).sum()
    c[0] = 0
    (loss + c.sum()).backward()
    assert cell.weight_ih.grad.any()
    assert not h.detach_().requires_grad

    output, (h, _) = nn.LSTM(2, 3)(tb.randn(4, 2, 2))
    output.zero_()
    assert h.all()


def test_an_empty_batch_has_a_zero_gradient():
    layer = nn.LSTM(2, 3)
    output, _ = layer(tb.zeros(4, 0, 2))
    output.sum().backward()
    assert output.shape == (4, 0, 3)
    assert not layer.weight_hh_l0.grad.any()


def test_the_checker_passes_a_stack_of_layers():
    layer, x = nn.LSTM(2, 2, 2, proj_size=1), tb.randn(3, 2, 2)
    assert tb.check(lambda: layer(x)[0].sum(), layer).ok


@pytest.mark.parametrize(
    ("kind", "arguments", "error", "message"),
    [
        (nn.GRU, [tb.ones(5, 3, 7)], RuntimeError, r"\(time, batch, 2\).*\(5, 3, 7\)"),
        (nn.GRU, [tb.ones(2)], ValueError, "time, batch"),
        (nn.GRU, [tb.ones(0, 3, 2)], RuntimeError, "one step or more"),
        (nn.GRU, [tb.ones(5, 3, 2).long()], RuntimeError, "Embedding"),
        (nn.GRU, [tb.ones(5, 3, 2), tb.ones(3, 4)], RuntimeError, r"\(1, 3, 4\).*\(3, 4\)"),
        (nn.GRU, [tb.ones(5, 2), (tb.ones(1, 4),) * 2], TypeError, "Only an LSTM"),
        (nn.RNN, [tb.ones(5, 2), tb.ones(1, 4).double()], RuntimeError, "h is torch.float64"),
        (nn.LSTM, [tb.ones(5, 3, 2), tb.ones(1, 3, 4)], TypeError, r"\(h, c\)"),
        (nn.LSTM, [tb.ones(5, 2), (tb.ones(1, 4), tb.ones(4))], RuntimeError, "state c"),
        (nn.GRUCell, [tb.ones(3, 2), tb.ones(1, 4)], RuntimeError, r"\(3, 4\).*\(1, 4\)"),
    ],
)
def test_a_wrong_input_or_state_is_explained(kind, arguments, error, message):
    with pytest.raises(error, match=message):
        kind(2, 4)(*arguments)


@pytest.mark.parametrize(
    "options", [{"proj_size": 2}, {"num_layers": 0}, {"dropout": 20}, {"nonlinearity": "sin"}]
)
def test_a_wrong_option_is_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        nn.RNN(2, 4, **options)
