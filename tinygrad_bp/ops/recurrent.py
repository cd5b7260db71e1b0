"""Recurrent layers: three kinds of cell, and one loop that runs any of them through time and back.

Inside the loop a sample is a column, so that each gate is one unbroken block of memory, on which
NumPy is several times faster. A cell's `step` takes

    a   the input's share of the gates, weight_ih @ x + bias_ih
    u   the state's share of the gates, weight_hh @ h + bias_hh
    h   the hidden state
    c   the LSTM's memory; None in other cells

and returns the new h and c, and what `step_back` will need. That takes the gradients of the new
h and c, and returns those of a, u, h (but for the path through u) and c. The gradient of a
is mostly that of u, so it gives only the last rows, where they differ, or else None.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tinygrad_bp.engine import JointOp, Op
from tinygrad_bp.ops.constants import constant
from tinygrad_bp.ops.elementwise import relu, sigmoid, tanh
from tinygrad_bp.ops.products import as_rows, dot, linear
from tinygrad_bp.ops.shapes import copy

NARROW = 4096  # entries in a step's gates, below which the calls cost more than the arithmetic


class Cell(NamedTuple):
    """One step in time, and its derivative."""

    step: Callable[..., tuple[Any, Any, Any]]
    step_back: Callable[..., tuple[Any, Any, Any, Any]]
    only_adds: bool = True  # it reads a + u alone, so one of them can carry both biases


def _elman(activation: Op) -> Cell:
    """h' = activation(a + u), for an activation whose rule reads its result alone."""
    (rule,) = activation.rules

    def step(a: Any, u: Any, h: Any, c: None) -> tuple[Any, Any, Any]:
        h = activation(a + u)
        return h, None, h

    def step_back(of_h: Any, of_c: None, h: Any) -> tuple[Any, Any, Any, Any]:
        assert rule is not None
        of_sum = rule(of_h, h, None)
        return None, of_sum, None, None

    return Cell(step, step_back)


def _gru_step(a: Any, u: Any, h: Any, c: None) -> tuple[Any, Any, Any]:
    size = len(h)
    gates = sigmoid(a[: 2 * size] + u[: 2 * size])
    reset, update = gates[:size], gates[size:]
    recalled = reset * u[2 * size :]
    new = np.tanh(a[2 * size :] + recalled)
    held = update * (h - new)
    return new + held, None, (reset, update, recalled, new, held)


def _gru_step_back(of_h: Any, of_c: None, saved: Any) -> tuple[Any, Any, Any, Any]:
    # A gate s has the slope s (1 − s). Both factors are in products that are needed anyway.
    reset, update, recalled, new, held = saved
    of_old_h = of_h * update
    of_new = of_h - of_old_h
    of_a = of_new - of_new * new * new
    of_u = of_a * reset
    of_gates = (of_a - of_u) * recalled, of_new * held
    return of_a, np.concatenate((*of_gates, of_u)), of_old_h, None


def _lstm_step(a: Any, u: Any, h: Any, c: Any) -> tuple[Any, Any, Any]:
    size = len(c)
    total = a + u
    if type(total) is np.ndarray and total.size < NARROW:
        gates = sigmoid.forward(total)
        show = gates[3 * size :]
    else:
        gates, show = sigmoid(total[: 2 * size]), sigmoid(total[3 * size :])
    write, keep = gates[:size], gates[size : 2 * size]
    new = np.tanh(total[2 * size : 3 * size])
    written, kept = write * new, keep * c
    c = kept + written
    squashed = np.tanh(c)
    h = show * squashed
    return h, c, (write, keep, show, new, written, kept, squashed, h)


def _lstm_step_back(of_h: Any, of_c: Any, saved: Any) -> tuple[Any, Any, Any, Any]:
    write, keep, show, new, written, kept, squashed, h = saved
    of_squashed = of_h * show
    of_c = of_c + of_squashed - of_h * h * squashed
    of_new, of_old_c = of_c * write, of_c * keep
    of_total = np.concatenate(
        (
            (of_c - of_new) * written,
            (of_c - of_old_c) * kept,
            of_new - of_new * new * new,
            (of_h - of_squashed) * h,
        )
    )
    return None, of_total, None, of_old_c


def _columns(state: Any) -> Any:
    return None if state is None else copy(as_rows(state).T, order="C")


def _side_by_side(steps: list[Any]) -> Any:
    return steps[0] if len(steps) == 1 else np.concatenate(steps, 1)


def _affine(
    weight: Any, bias: Any, steps: int, batch: int, product: Callable[..., Any] = dot
) -> Callable[[Any], Any]:
    """The function weight @ columns + bias, made ready for so many steps."""
    if bias is None:
        return partial(product, weight)
    bias = bias[:, None]
    if steps > 1 and batch > 1:  # NumPy is slow to broadcast along short rows, so do it once
        bias = bias * constant(1, bias.dtype, batch)
    return lambda columns: product(weight, columns) + bias


def _input_shares(x: Any, weight: Any, bias: Any) -> Any:
    """`a` for each step of x, which is (time, batch, features)."""
    steps, batch, _ = x.shape
    if batch == 1:  # a row is then also a column, and one product serves all steps
        return linear(x[:, 0], weight, bias)[..., None]
    if type(x) is np.ndarray and len(weight) * batch < NARROW:
        return _affine(weight, bias, steps, batch, np.matmul)(x.mT)
    return map(_affine(weight, bias, steps, batch), x.mT)  # each while it is in the cache


def _unroll(cell: Cell, *inputs: Any) -> tuple[Any, Any]:
    x, h, c, weight_ih, weight_hh, bias_ih, bias_hh, weight_hr = inputs
    steps, batch_shape = len(x) if x.ndim > h.ndim else 1, h.shape[:-1]
    batch = math.prod(batch_shape)
    if cell.only_adds and bias_ih is not None and bias_hh is not None:
        bias_ih, bias_hh = bias_ih + bias_hh, None
    state_share = _affine(weight_hh, bias_hh, steps, batch)

    h, c = _columns(h), _columns(c)
    states, outputs, saved = [], [], []
    for a in _input_shares(x.reshape(steps, batch, x.shape[-1]), weight_ih, bias_ih):
        states.append(h)
        output, c, by_products = cell.step(a, state_share(h), h, c)
        h = output if weight_hr is None else dot(weight_hr, output)
        outputs.append(output)
        saved.append(by_products)

    parts, size = outputs if c is None else [*outputs, c], len(outputs[0])
    result = copy(np.concatenate(parts).reshape(len(parts), size, batch).mT, order="C")
    leading = x.shape[:-1] if c is None else (len(parts), *batch_shape)
    return result.reshape(*leading, size), (states, outputs, saved)


def _through_time(cell: Cell, g: Any, inputs: Any, needed: Any, kept: Any) -> list[Any]:
    x, h, c, weight_ih, weight_hh, _, _, weight_hr = inputs
    states, outputs, saved = kept
    steps, (size, batch) = len(outputs), outputs[0].shape
    of_result = copy(g.reshape(steps if c is None else steps + 1, batch, size).mT, order="C")

    # Each of these lists runs backwards in time.
    all_of_a, all_of_u, all_of_h = [], [], []
    of_h: Any = np.zeros((h.shape[-1], batch), g.dtype)
    of_c: Any = None if c is None else of_result[steps]
    for time in reversed(range(steps)):
        if weight_hr is not None:
            all_of_h.append(of_h)
            of_h = dot(weight_hr.T, of_h)
        of_a, of_u, direct, of_c = cell.step_back(of_result[time] + of_h, of_c, saved[time])
        of_h = dot(weight_hh.T, of_u) if direct is None else dot(weight_hh.T, of_u) + direct
        all_of_a.append(of_a)
        all_of_u.append(of_u)

    # With all the steps side by side, one product sums a weight's gradient over batch and time.
    of_u = _side_by_side(all_of_u[::-1])
    of_a = of_u if of_a is None else np.concatenate((of_u[:-size], _side_by_side(all_of_a[::-1])))
    ones = constant(1, g.dtype, steps * batch)
    return [
        dot(of_a.T, weight_ih).reshape(x.shape) if needed[0] else None,
        of_h.T.reshape(h.shape) if needed[1] else None,
        of_c.T.reshape(c.shape) if needed[2] else None,
        dot(of_a, as_rows(x)) if needed[3] else None,
        dot(of_u, _side_by_side(states).T) if needed[4] else None,
        dot(of_a, ones) if needed[5] else None,
        dot(of_u, ones) if needed[6] else None,
        dot(_side_by_side(all_of_h[::-1]), _side_by_side(outputs).T) if needed[7] else None,
    ]


def _layer(name: str, cell: Cell) -> JointOp:
    """An op on (x, h, c, weight_ih, weight_hh, bias_ih, bias_hh, weight_hr) that gives each h.

    x is a sequence if it has one dimension more than h, and otherwise a single step. The biases,
    c and weight_hr may be None. With c, the result has one more step, which is the last c.
    With weight_hr, it holds each h as it was before that projection.
    """

    def rule(g: Any, y: Any, *inputs: Any, needed: Any, kept: Any) -> list[Any]:
        return _through_time(cell, g, inputs, needed, kept)

    return JointOp(name, partial(_unroll, cell), rule, keeps=True, reads="", dtypes="same")


rnn_tanh = _layer("rnn_tanh", _elman(tanh))
rnn_relu = _layer("rnn_relu", _elman(relu))
gru = _layer("gru", Cell(_gru_step, _gru_step_back, only_adds=False))
lstm = _layer("lstm", Cell(_lstm_step, _lstm_step_back))
