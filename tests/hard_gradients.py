"""Hand-written NumPy gradients, right and wrong, for scoring gradient checkers.

A checker should accept every case with correct=True and reject the others.
The part of a name before "/" is the family. In "kink_at/" cases the derivative
does not exist at some entries and `grad` returns the usual subgradient.
The set is deliberately hard: rates measured on it are not everyday rates.
`build(seed)` makes the same cases on other numbers.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Case:
    name: str
    f: Callable  # f(*inputs) -> scalar
    grad: Callable  # grad(*inputs) -> one array per input
    inputs: tuple
    correct: bool
    kind: str = ""  # the mistake; "" when correct


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def softmax(z):
    e = np.exp(z - np.max(z, axis=-1, keepdims=True))
    return e / np.sum(e, axis=-1, keepdims=True)


def mlp(X, Y, bug="", l2=0.0, offset=0.0, scale=1.0):
    """Two sigmoid layers, squared error averaged over the batch; `bug` spoils one line."""

    def f(W1, b1, W2, b2):
        out = sigmoid(sigmoid(X @ W1 + b1) @ W2 + b2)
        penalty = l2 * (np.sum(W1**2) + np.sum(W2**2))
        return offset + scale * (np.sum((out - Y) ** 2) / len(X) + penalty)

    def grad(W1, b1, W2, b2):
        n = len(X)
        z1 = X @ W1 + b1
        h = sigmoid(z1)
        out = sigmoid(h @ W2 + b2)
        dout = 2 * (out - Y) / n
        if bug == "sign":
            dout = 2 * (Y - out) / n
        if bug == "no_mean":
            dout = 2 * (out - Y)
        if bug == "no_two":
            dout = (out - Y) / n
        d2 = dout if bug == "no_out_act" else dout * out * (1 - out)
        dW2 = h.T @ d2
        dh = d2 @ W2.T
        if bug == "transpose":
            dh = d2 @ W2
        if bug == "one_unit":
            dh = d2[:, -1:] @ W2[:, -1:].T
        if bug == "stale":
            dh = d2 @ (W2 - 0.5 * dW2).T
        if bug == "stale_small":
            dh = d2 @ (W2 - 0.01 * dW2).T
        slope = h * (1 - h)
        if bug == "no_hidden_act":
            slope = 1.0
        if bug == "twice":
            slope = sigmoid(h) * (1 - sigmoid(h))
        if bug == "preact":
            slope = z1 * (1 - z1)
        d1 = dh * slope
        dW1, db1, db2 = X.T @ d1, d1.sum(0), d2.sum(0)
        if bug == "bias_unsummed":
            db1 = d1
        if bug == "bias_last":
            db1 = d1[-1]
        if bug == "bias_mean":
            db1, db2 = d1.mean(0), d2.mean(0)
        if bug == "bias_all_axes":
            db1 = np.full_like(b1, d1.sum())
        if bug == "permille":
            dW1 = dW1 * 1.001
        if bug != "no_l2":
            dW1, dW2 = dW1 + 2 * l2 * W1, dW2 + 2 * l2 * W2
        return tuple(scale * g for g in (dW1, db1, dW2, db2))

    return f, grad


def build(seed=0):
    rng = np.random.RandomState(seed)  # the legacy stream is frozen across NumPy versions
    r, arr, cases = rng.randn, np.array, []

    def ok(name, f, grad, *inputs):
        cases.append(Case(name, f, grad, inputs, True))

    def bad(name, kind, f, grad, *inputs):
        cases.append(Case(name, f, grad, inputs, False, kind))

    def f32(*arrays):
        return tuple(a.astype(np.float32) for a in arrays)

    def summed(value, slope):
        return (lambda x: np.sum(value(x))), (lambda x: (slope(x),))

    X, Y = r(6, 2), rng.rand(6, 3)
    P = (r(2, 5), r(5), r(5, 3), r(3))
    square = (r(2, 3), r(3), r(3, 3), r(3))
    v, logits, C = r(5), r(6, 3), r(6, 3)
    onehot = np.eye(3)[[0, 2, 1, 1, 0, 2]]
    X32, Y32, onehot32 = f32(X, Y, onehot)

    def xent(target):
        def f(z):
            z = z - np.max(z, axis=1, keepdims=True)
            return np.mean(np.log(np.sum(np.exp(z), axis=1)) - np.sum(z * target, axis=1))

        return f, lambda z: ((softmax(z) - target) / len(z),)

    def bn_loss(x, b):
        z = x + b
        z = z - np.mean(z, axis=0)
        return np.sum(C * z / np.sqrt(np.mean(z**2, axis=0) + 1e-5))

    def bn_grad(x, b, through_stats=True):
        z = x + b
        sd = np.sqrt(z.var(0) + 1e-5)
        u = (z - z.mean(0)) / sd
        d = (C - C.mean(0) - u * (C * u).mean(0)) / sd if through_stats else C / sd
        return d, d.sum(0)

    def relu_net(W, b, w):
        return np.mean((np.maximum(X @ W + b, 0) @ w - Y[:, 0]) ** 2)

    def relu_net_grad(W, b, w, mask_on_grad=False):
        h = np.maximum(X @ W + b, 0)
        d = 2 * (h @ w - Y[:, 0]) / len(X)
        dh = np.outer(d, w)
        dz = dh * ((dh if mask_on_grad else h) > 0)
        return X.T @ dz, dz.sum(0), h.T @ d

    def chain(x, w):
        for k in range(len(w)):
            x = sigmoid(w[k] * x)
        return np.sum(x)

    def chain_grad(x, w, forget_first=False):
        acts = [x]
        for wk in w:
            acts.append(sigmoid(wk * acts[-1]))
        d, dw = np.ones_like(x), np.zeros_like(w)
        for k in reversed(range(len(w))):
            if not (forget_first and k == 0):
                d = d * acts[k + 1] * (1 - acts[k + 1])
            dw[k] = np.sum(d * acts[k])
            d = d * w[k]
        return d, dw

    relu = summed(lambda x: np.maximum(x, 0), lambda x: (x > 0) * 1.0)
    absolute = summed(lambda x: np.abs(x), np.sign)
    top = (lambda x: np.max(x)), (lambda x: (np.eye(len(x))[np.argmax(x)],))
    squares = summed(lambda x: x**2, lambda x: 2 * x)
    log = summed(lambda x: np.log(x), lambda x: 1 / x)
    deep = (r(2), 0.8 + 0.4 * rng.rand(10))
    near = -(X @ P[0])[0] + 3e-7  # leaves sample 0 just above every ReLU's corner

    # ---- correct ----
    ok("plain/mlp", *mlp(X, Y), *P)
    ok("plain/mlp_l2", *mlp(X, Y, l2=0.01), *P)
    ok("plain/cross_entropy", *xent(onehot), logits)
    ok("plain/relu_net", relu_net, relu_net_grad, P[0], P[1], v)
    ok("float32/mlp", *mlp(X32, Y32), *f32(*P))
    ok("float32/cross_entropy", *xent(onehot32), *f32(logits))
    ok("float32/squares_at_100", *squares, *f32(100 + v))
    ok(
        "float32/cast_inside_f",
        *summed(lambda x: np.tanh(x.astype(np.float32)), lambda x: 1 - np.tanh(x) ** 2),
        v,
    )
    ok("kink_at/relu", *relu, arr([-1.0, 0.0, 2.0]))
    ok("kink_at/abs", *absolute, arr([-1.0, 0.0, 2.0]))
    ok("kink_at/max_tie", *top, arr([1.0, 3.0, 3.0]))
    ok(
        "kink_at/hinge",
        *summed(lambda x: np.maximum(1 - x, 0), lambda x: -1.0 * (x < 1)),
        arr([0.5, 1.0, 2.0]),
    )
    ok("kink_near/relu", *relu, arr([-3e-7, 2e-7, 1.0]))
    ok("kink_near/abs", *absolute, arr([-1e-8, 4e-6, 1.0]))
    ok("kink_near/max", *top, arr([1.0, 3.0, 3.0 + 2e-7]))
    ok("kink_near/relu_net", relu_net, relu_net_grad, P[0], near, v)
    ok("scale/inputs_1e10", *squares, 1e10 * (3 + v / 2))
    ok(
        "scale/inputs_1e-8",
        *summed(lambda x: np.tanh(1e8 * x), lambda x: 1e8 / np.cosh(1e8 * x) ** 2),
        1e-8 * v,
    )
    ok("scale/mixed", *squares, arr([1e6, 1.0, 1e-2]))
    ok("scale/loss_1e12", *mlp(X, Y, scale=1e12), *P)
    ok("scale/loss_1e-12", *mlp(X, Y, scale=1e-12), *P)
    ok("scale/exp_spread", *summed(lambda x: np.exp(x), np.exp), arr([30.0, 1.0, -5.0]))
    ok(
        "saturated/sigmoid",
        *summed(sigmoid, lambda z: sigmoid(z) * (1 - sigmoid(z))),
        arr([-25.0, -15, 0.5, 15, 25]),
    )
    ok("saturated/mlp", *mlp(X, Y), *(8 * p for p in P))
    ok("saturated/cross_entropy", *xent(onehot), 15 * logits)
    ok("saturated/deep_chain", chain, chain_grad, *deep)
    ok("offset/1e6", *mlp(X, Y, offset=1e6), *P)
    ok("offset/1e9", *summed(lambda x: 1e9 + np.sin(x), np.cos), v)
    ok("edge/log_1e-7", *log, arr([1e-7, 0.5]))
    ok(
        "edge/sqrt_1e-7",
        *summed(lambda x: np.sqrt(x), lambda x: 0.5 / np.sqrt(x)),
        arr([1e-7, 0.5]),
    )
    ok(
        "edge/log_of_1_minus_p",
        *summed(lambda p: -np.log(1 - p), lambda p: 1 / (1 - p)),
        arr([1 - 1e-7, 0.3]),
    )
    ok("frequency/sin_1e4", *summed(lambda x: np.sin(1e4 * x), lambda x: 1e4 * np.cos(1e4 * x)), v)
    ok("frequency/sin_1e6", *summed(lambda x: np.sin(1e6 * x), lambda x: 1e6 * np.cos(1e6 * x)), v)
    ok("zero/bias_before_batchnorm", bn_loss, bn_grad, logits, P[3])
    ok("zero/cubic_at_origin", *summed(lambda x: x**3, lambda x: 3 * x**2), arr([0.0, 1.0, -2.0]))

    # ---- wrong ----
    for bug, kind in [
        ("sign", "sign"),
        ("no_mean", "missing 1/N"),
        ("no_two", "factor 2"),
        ("no_out_act", "missing activation derivative"),
        ("no_hidden_act", "missing activation derivative"),
        ("twice", "activation applied twice"),
        ("preact", "derivative formula fed the pre-activation"),
        ("one_unit", "missing sum over next layer"),
        ("bias_unsummed", "bias not summed over batch"),  # comes back with the wrong shape
        ("bias_last", "bias not summed over batch"),
        ("bias_mean", "extra 1/N"),
        ("bias_all_axes", "sum over wrong axes"),
        ("stale", "updated weights used"),
    ]:
        bad("gross/" + bug, kind, *mlp(X, Y, bug), *P)
    bad("gross/transpose", "transposed square weight", *mlp(X, Y, "transpose"), *square)
    bad("gross/no_l2", "missing regularisation", *mlp(X, Y, "no_l2", l2=0.01), *P)
    bad(
        "gross/softmax_diagonal",
        "softmax diagonal only",
        lambda z: np.sum(C * softmax(z)),
        lambda z: (C * softmax(z) * (1 - softmax(z)),),
        logits,
    )
    bad(
        "gross/fan_out",
        "overwritten, not accumulated",
        *summed(lambda x: x * np.sin(x), lambda x: x * np.cos(x)),
        v,
    )
    rows = arr([0, 2, 2, 1, 0, 2])

    def lookup_grad(E):
        d = np.zeros_like(E)
        d[rows] += C  # a repeated row keeps only its last contribution
        return (d,)

    bad(
        "gross/repeated_index",
        "overwritten, not accumulated",
        lambda E: np.sum(C * E[rows]),
        lookup_grad,
        square[2],
    )
    bad(
        "gross/relu_mask",
        "mask taken from the gradient",
        relu_net,
        lambda *p: relu_net_grad(*p, True),
        P[0],
        P[1],
        v,
    )
    bad(
        "gross/batchnorm",
        "statistics treated as constants",
        bn_loss,
        lambda *p: bn_grad(*p, False),
        logits,
        P[3],
    )
    bad("subtle/permille", "0.1% error", *mlp(X, Y, "permille"), *P)
    bad("subtle/stale_lr_0.01", "updated weights used", *mlp(X, Y, "stale_small"), *P)
    bad("subtle/no_l2_1e-6", "missing regularisation", *mlp(X, Y, "no_l2", l2=1e-6), *P)
    bad(
        "subtle/n_minus_1",
        "N-1 for N",
        lambda w: np.mean((np.linspace(0, 1, 2000) - w) ** 2),
        lambda w: (np.sum(2 * (w - np.linspace(0, 1, 2000)), keepdims=True) / 1999,),
        arr([2.0]),
    )
    bad(
        "subtle/rounded_constant",
        "0.1% error",
        *summed(lambda x: np.log2(x), lambda x: 1 / (0.6925 * x)),
        1 + v**2,
    )
    bad("tiny/sign_loss_1e-6", "sign", *mlp(X, Y, "sign", scale=1e-6), *P)
    bad("tiny/factor_2_loss_1e-12", "factor 2", *mlp(X, Y, "no_two", scale=1e-12), *P)
    bad(
        "tiny/vanishing_first_layer",
        "missing activation derivative",
        chain,
        lambda *p: chain_grad(*p, True),
        *deep,
    )
    bad(
        "tiny/saturated_sign",
        "sign",
        *summed(sigmoid, lambda z: sigmoid(z) * (sigmoid(z) - 1)),
        arr([-14.0, -16, 15]),
    )
    bad(
        "masked/beside_large_entry",
        "factor 2",
        squares[0],
        lambda x: (arr([2, 2, 1]) * x,),
        arr([1e4, 1.0, 1e-2]),
    )
    bad("masked/float32_twice", "activation applied twice", *mlp(X32, Y32, "twice"), *f32(*P))
    bad("masked/offset_factor_2", "factor 2", *mlp(X, Y, "no_two", offset=1e6), *P)
    bad(
        "masked/kink_bad_subgradient",
        "outside the subgradient range",
        relu[0],
        lambda x: ((x > 0) + 2.0 * (x == 0),),
        arr([-1.0, 0.0, 2.0]),
    )
    bad(
        "masked/edge_log_epsilon",
        "epsilon in backward only",
        log[0],
        lambda x: (1 / (x + 1e-8),),
        arr([1e-7, 0.5]),
    )
    bad(
        "masked/nan_at_zero",
        "NaN gradient",
        absolute[0],
        lambda x: (x / np.abs(x),),
        arr([-1.0, 0.0, 2.0]),
    )
    return cases
