"""Backpropagation in the styles that learners write it.

Each program takes the name of a slip to make, or None, and returns the checker's report.
"""

import math

import numpy as np

import tinygrad_bp as tb


def normal(*shapes):
    rng = np.random.default_rng(0)
    return [rng.normal(size=shape) for shape in shapes]


def sigmoid(z):
    return 1.0 / (1.0 + np.exp(-z))


def sigmoid_prime(z):
    return sigmoid(z) * (1 - sigmoid(z))


XOR_X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
XOR_Y = np.array([[0], [1], [1], [0]])


def column_vectors(slip):
    """One sample as a column, with the lists `zs` and `activations`."""
    x, y, *arrays = normal((3, 1), (2, 1), (4, 3), (4, 4), (2, 4), (4, 1), (4, 1), (2, 1))
    weights, biases = arrays[:3], arrays[3:]

    def feedforward(weights, biases):
        zs, activations = [], [x]
        for w, b in zip(weights, biases, strict=True):
            zs.append(np.dot(w, activations[-1]) + b)
            activations.append(sigmoid(zs[-1]))
        return zs, activations

    def cost(weights, biases):
        _, activations = feedforward(weights, biases)
        return 0.5 * np.linalg.norm(activations[-1] - y) ** 2

    def backprop(weights, biases):
        zs, activations = feedforward(weights, biases)
        gradients, error = {}, activations[-1] - y
        for i in (2, 1, 0):
            delta = error * sigmoid_prime(activations[i + 1] if slip == "prime of a" else zs[i])
            if slip == "clipped" and i == 1:
                delta = np.clip(delta, -np.abs(delta).mean(), np.abs(delta).mean())[::-1]
            gradients[f"zs[{i}]"] = gradients[f"biases[{i}]"] = delta
            gradients[f"weights[{i}]"] = np.dot(delta, activations[i].T)
            error = np.dot(weights[i] if slip == "no .T" and i == 1 else weights[i].T, delta)
        return gradients

    return tb.check(cost, (weights, biases), backprop)


def class_that_updates(slip):
    """A class that keeps `self.hidden`, and moves its weights inside `backward`."""

    class Network:
        def __init__(self, w1, w2):
            self.w1, self.w2 = w1, w2

        def forward(self, x):
            self.hidden = sigmoid(x.dot(self.w1))
            self.output = sigmoid(self.hidden.dot(self.w2))
            return self.output

        def backward(self, x, y, rate):
            output_delta = (y - self.output) * self.output * (1 - self.output)
            hidden_error = output_delta.dot(self.w2.T)
            self.w2 += rate * self.hidden.T.dot(output_delta)
            if slip == "new weights":
                hidden_error = output_delta.dot(self.w2.T)
            slope = 1 if slip == "no slope" else self.hidden * (1 - self.hidden)
            self.w1 += rate * x.T.dot(hidden_error * slope)

    def loss(w1, w2):
        return 0.5 * np.sum(np.square(XOR_Y - Network(w1, w2).forward(XOR_X)))

    def step(w1, w2):
        network = Network(w1, w2)
        network.forward(XOR_X)
        network.backward(XOR_X, XOR_Y, 0.5)

    return tb.check_step(loss, tuple(normal((2, 4), (4, 1))), step, 0.5)


def parameter_and_cache_dicts(slip):
    """Samples in columns, a dict of parameters, and a cache from the forward pass."""
    X, W1, b1, W2, b2 = normal((3, 5), (4, 3), (4, 1), (1, 4), (1, 1))
    Y, m = np.array([[1, 0, 0, 1, 1]]), 5

    def forward_propagation(parameters):
        Z1 = np.dot(parameters["W1"], X) + parameters["b1"]
        A1 = np.tanh(Z1)
        Z2 = np.dot(parameters["W2"], A1) + parameters["b2"]
        A2 = sigmoid(Z2)
        return A2, {"Z1": Z1, "A1": A1}

    def compute_cost(parameters):
        A2, _ = forward_propagation(parameters)
        logprobs = np.multiply(np.log(A2), Y) + np.multiply(np.log(1 - A2), 1 - Y)
        return np.squeeze(-np.sum(logprobs) / m)

    def backward_propagation(parameters):
        A2, cache = forward_propagation(parameters)
        dZ2 = A2 - Y
        slope = 1 - np.power(cache["Z1" if slip == "Z1 for A1" else "A1"], 2)
        dZ1 = np.dot(parameters["W2"].T, dZ2) * slope
        scale = 1 if slip == "no 1/m" else 1 / m
        grads = {
            "W1": scale * np.dot(dZ1, X.T),
            "b1": scale * np.sum(dZ1, axis=1, keepdims=True),
            "W2": scale * np.dot(dZ2, cache["A1"].T),
            "b2": scale * np.sum(dZ2, axis=1, keepdims=True),
        }
        return (grads,)

    parameters = {"W1": W1, "b1": b1, "W2": W2, "b2": b2}
    return tb.check(compute_cost, (parameters,), backward_propagation)


def softmax_in_place(slip):
    """A two-layer classifier with fancy indexing, in-place operators and an L2 term."""
    X, *inputs = normal((6, 4), (4, 5), 5, (5, 3), 3)
    y, N, reg = np.array([0, 2, 1, 1, 0, 2]), 6, 0.05

    def forward(W1, b1, W2, b2):
        hidden = np.maximum(0, X.dot(W1) + b1)
        scores = hidden.dot(W2) + b2
        scores -= np.max(scores, axis=1, keepdims=True)
        probs = np.exp(scores)
        probs /= np.sum(probs, axis=1, keepdims=True)
        return hidden, probs

    def f(W1, b1, W2, b2):
        _, probs = forward(W1, b1, W2, b2)
        loss = -np.log(probs[np.arange(N), y]).sum()
        loss /= N
        loss += reg * (np.sum(W1 * W1) + np.sum(W2 * W2))
        return loss

    def grad(W1, b1, W2, b2):
        hidden, dscores = forward(W1, b1, W2, b2)
        dscores[range(N), y] -= 1
        dscores /= N
        dhidden = dscores.dot(W2.T)
        if slip != "no mask":
            dhidden[hidden <= 0] = 0
        dW1, dW2 = X.T.dot(dhidden), hidden.T.dot(dscores)
        if slip != "no reg":
            dW1 += 2 * reg * W1
            dW2 += 2 * reg * W2
        return dW1, dhidden.sum(axis=0), dW2, dscores.sum(axis=0)

    return tb.check(f, tuple(inputs), grad)


def character_rnn(slip):
    """A recurrent network over characters, with dicts by time step."""
    letters, targets = [0, 1, 2, 2], [1, 2, 2, 3]

    def forward(Wxh, Whh, Why):
        xs, hs, ps, loss = {}, {-1: np.full((3, 1), 0.1)}, {}, 0
        for t, letter in enumerate(letters):
            xs[t] = np.zeros((4, 1))
            xs[t][letter] = 1
            hs[t] = np.tanh(np.dot(Wxh, xs[t]) + np.dot(Whh, hs[t - 1]))
            scores = np.dot(Why, hs[t])
            ps[t] = np.exp(scores) / np.sum(np.exp(scores))
            loss += -np.log(ps[t][targets[t], 0])
        return loss, xs, hs, ps

    def f(Wxh, Whh, Why):
        return forward(Wxh, Whh, Why)[0]

    def grad(Wxh, Whh, Why):
        _, xs, hs, ps = forward(Wxh, Whh, Why)
        dWxh, dWhh, dWhy, from_later = 0, 0, 0, 0
        for t in reversed(range(len(letters))):
            dscores = ps[t].copy()
            dscores[targets[t]] -= 1
            dWhy = dscores @ hs[t].T + (0 if slip == "= for +=" else dWhy)
            dz = (Why.T @ dscores + from_later) * (1 - hs[t] ** 2)
            dWxh += dz @ xs[t].T
            dWhh += dz @ hs[t - 1].T
            from_later = (Whh if slip == "no .T" else Whh.T) @ dz
        return dWxh, dWhh, dWhy

    return tb.check(f, tuple(normal((3, 4), (3, 3), (4, 3))), grad)


def lists_and_math(slip):
    """No NumPy at all: lists, loops and math.exp."""
    x, target = [0.5, -1.0], 1.0

    def neuron(weights, inputs):
        return 1 / (1 + math.exp(-sum(w * v for w, v in zip(weights, inputs, strict=True))))

    def f(w_hidden, w_out):
        return 0.5 * (target - neuron(w_out, [neuron(row, x) for row in w_hidden])) ** 2

    def grad(w_hidden, w_out):
        hidden = [neuron(row, x) for row in w_hidden]
        out = neuron(w_out, hidden)
        delta = (out - target) * out * (1 - out)
        slopes = [1 if slip == "no slope" else h * (1 - h) for h in hidden]
        deltas = [delta * w * slope for w, slope in zip(w_out, slopes, strict=True)]
        return [[d * v for v in x] for d in deltas], [delta * h for h in hidden]

    return tb.check(f, tuple(array.tolist() for array in normal((3, 2), 3)), grad)


def scalar_values(slip):
    """One neuron of Values, whose gradients are filled in by hand, node by node."""

    def f(w1, w2, b):
        n = w1 * 2.0 + w2 * -0.5 + b
        o = n.tanh()
        return (o - 1) ** 2 + o * w1

    w1, w2, b = 0.3, 0.8, 0.4
    o = math.tanh(w1 * 2.0 + w2 * -0.5 + b)
    do = 2 * (o - 1) + w1
    dn = do if slip == "no slope" else do * (1 - o**2)
    dw1 = dn * 2.0 + (0 if slip == "= for +=" else o)
    by_hand = {"o": do, "n": dn, "w1": dw1, "w2": dn * -0.5, "b": dn}
    return tb.check(f, (tb.Value(w1), tb.Value(w2), tb.Value(b)), by_hand)


def xor_network(slip):
    """The XOR network: unit by unit, with deltas of the opposite sign, which are added."""
    x, y = [1.0, 0.0, 1.0], 1.0

    def forward(w_in, w_out):
        hidden = [sigmoid(sum(x[i] * w_in[i][j] for i in range(3))) for j in range(5)]
        output = sigmoid(sum(hidden[j] * w_out[j] for j in range(5)))
        return hidden, output

    def f(w_in, w_out):
        return 0.5 * (y - forward(w_in, w_out)[1]) ** 2

    def corrections(w_in, w_out):
        hidden, output = forward(w_in, w_out)
        delta = (y - output) * output * (1 - output)
        deltas = [delta * w_out[j] * hidden[j] * (1 - hidden[j]) for j in range(5)]
        return [[v * d for d in deltas] for v in x], [delta * h for h in hidden]

    def step(w_in, w_out):
        rate = -0.5 if slip == "subtracted" else 0.5
        for_in, for_out = corrections(w_in, w_out)
        for j in range(5):
            w_out[j] += rate * for_out[j]
            for i in range(3):
                w_in[i][j] += rate * for_in[i][j]

    inputs = tuple(array.tolist() for array in normal((3, 5), 5))
    if slip == "given as gradients":
        return tb.check(f, inputs, corrections)
    return tb.check_step(f, inputs, step, 0.5)


def layer_objects(slip):
    """A list of layers, each with its own `forward` and `backward`."""
    x, y, *inputs = normal((5, 3), (5, 2), (3, 4), (1, 4), (4, 2), (1, 2))

    class Dense:
        def __init__(self, weights, bias):
            self.weights, self.bias = weights, bias

        def forward(self, input):
            self.input = input
            return input @ self.weights + self.bias

        def backward(self, error):
            self.dweights = self.input.T @ error
            self.dbias = (np.mean if slip == "mean bias" else np.sum)(error, 0, keepdims=True)
            return error @ self.weights.T

    class Tanh:
        def forward(self, input):
            self.output = np.tanh(input)
            return self.output

        def backward(self, error):
            return error * (1 - self.output**2)

    def predict(layers):
        output = x
        for layer in layers:
            output = layer.forward(output)
        return output

    def f(w1, b1, w2, b2):
        return np.mean(np.power(y - predict([Dense(w1, b1), Tanh(), Dense(w2, b2)]), 2))

    def grad(w1, b1, w2, b2):
        first, _, last = layers = [Dense(w1, b1), Tanh(), Dense(w2, b2)]
        error = (1 if slip == "no 2" else 2) * (predict(layers) - y) / y.size
        for layer in reversed(layers):
            error = layer.backward(error)
        return first.dweights, first.dbias, last.dweights, last.dbias

    return tb.check(f, tuple(inputs), grad)


def logistic_regression(slip):
    """A vector of weights, a float for the bias, clipped probabilities, and a step that returns."""
    X, w = normal((7, 3), 3)
    y = np.array([0, 1, 1, 0, 1, 0, 0])

    def f(w, b):
        p = np.clip(sigmoid(X @ w + b), 1e-12, 1 - 1e-12)
        return -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))

    def step(w, b):
        error = sigmoid(X @ w + b) - y
        if slip == "1/N twice":
            error = error / len(X)
        return w - 0.1 * X.T @ error / len(X), b - 0.1 * error.mean()

    return tb.check_step(f, (w, 0.2), step, 0.1)


def word_embeddings(slip):
    """A table looked up by a window of words, in which some words come twice."""
    windows, y = np.array([[0, 1], [1, 3], [3, 0]]), np.array([[1.0], [0.0], [-1.0]])

    def forward(C, W):
        emb = C[windows]
        flat = emb.reshape(len(windows), -1)
        return flat, flat @ W

    def f(C, W):
        return ((forward(C, W)[1] - y) ** 2).mean()

    def grad(C, W):
        flat, out = forward(C, W)
        dout = 2 * (out - y) / len(y)
        demb, dC = (dout @ W.T).reshape(3, 2, 3), np.zeros_like(C)
        if slip == "+= on an index":
            dC[windows] += demb
        else:
            np.add.at(dC, windows, demb)
        return {"emb": demb, "C": dC, "W": flat.T @ dout}

    return tb.check(f, tuple(normal((4, 3), (6, 1))), grad)


def staged_batch_norm(slip):
    """Batch norm, one small step to a line."""
    target, *inputs = normal((5, 3), (5, 3), 3, 3)
    N = 5

    def forward(x, gamma, beta):
        mu = 1.0 / N * np.sum(x, axis=0)
        xmu = x - mu
        var = 1.0 / N * np.sum(xmu**2, axis=0)
        ivar = 1.0 / np.sqrt(var + 1e-5)
        xhat = xmu * ivar
        return gamma * xhat + beta, xhat, ivar

    def f(x, gamma, beta):
        return 0.5 * np.sum((forward(x, gamma, beta)[0] - target) ** 2)

    def grad(x, gamma, beta):
        out, xhat, ivar = forward(x, gamma, beta)
        dout = out - target
        dxhat = dout * gamma
        dx = dxhat * ivar
        if slip != "constant statistics":
            dx -= ivar * (dxhat.mean(axis=0) + xhat * (dxhat * xhat).mean(axis=0))
        dgamma, dbeta = (dout * xhat).sum(axis=0), dout.sum(axis=0)
        return (dx, dbeta, dgamma) if slip == "wrong order" else (dx, dgamma, dbeta)

    return tb.check(f, tuple(inputs), grad)
