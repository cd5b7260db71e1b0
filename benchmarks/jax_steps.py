"""A whole training step under `jax.jit`, with donated buffers and batches on the device."""

from functools import partial
from itertools import cycle

import jax
import jax.numpy as jnp
import numpy as np
from jax import tree

from benchmarks.jax_models import translate
from benchmarks.training import Problem, Training


def squared_error(outputs, targets):
    return jnp.mean((outputs - targets) ** 2)


def cross_entropy(logits, labels):
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[..., None], axis=-1).mean()


# An optimizer returns its first state, and update(weights, state, gradients) -> (weights, state).


def zeros(weights):
    return tree.map(np.zeros_like, weights)


def sgd(weights, lr, momentum, **_):
    def plain(weights, state, gradients):
        return tree.map(lambda w, g: w - lr * g, weights, gradients), state

    def with_momentum(weights, velocity, gradients):
        velocity = tree.map(lambda v, g: momentum * v + g, velocity, gradients)
        return plain(weights, velocity, velocity)

    return (zeros(weights), with_momentum) if momentum else ((), plain)


def rmsprop(weights, lr, alpha, eps, **_):
    def move(w, g, square):
        return w - lr * g / (jnp.sqrt(square) + eps)

    def update(weights, squares, gradients):
        squares = tree.map(lambda s, g: alpha * s + (1 - alpha) * g * g, squares, gradients)
        return tree.map(move, weights, gradients, squares), squares

    return zeros(weights), update


def adamw(weights, lr, betas, eps, weight_decay, **_):
    first, second = betas

    def update(weights, state, gradients):
        count, means, squares = state
        count += 1
        means = tree.map(lambda m, g: first * m + (1 - first) * g, means, gradients)
        squares = tree.map(lambda s, g: second * s + (1 - second) * g * g, squares, gradients)
        rate, scale = lr / (1 - first**count), 1 / (1 - second**count)

        def move(w, mean, square):
            return w * (1 - lr * weight_decay) - rate * mean / (jnp.sqrt(square * scale) + eps)

        return tree.map(move, weights, means, squares), (count, means, squares)

    return (np.float32(0), zeros(weights), zeros(weights)), update


OPTIMIZERS = {"SGD": sgd, "RMSprop": rmsprop, "Adam": adamw, "AdamW": adamw}


def on_device(x, y):
    if x.ndim == 4:
        x = x.transpose(0, 2, 3, 1)
    return jnp.array(x), jnp.array(y)


def training(problem: Problem) -> Training:
    """Train a copy of tinygrad_bp's `problem`: the same first weights, batches and settings."""
    first_weights, forward = translate(problem.model)
    optimizer = problem.make_optimizer(problem.model.parameters())
    first_state, update = OPTIMIZERS[type(optimizer).__name__](first_weights, **optimizer.defaults)
    loss_fn = squared_error if type(problem.loss_fn).__name__ == "MSELoss" else cross_entropy
    batches = [on_device(x, y) for x, y in problem.batches]
    weights = state = upcoming = None

    @partial(jax.jit, donate_argnums=(0, 1))
    def learn(weights, state, x, y):
        loss, gradients = jax.value_and_grad(lambda w: loss_fn(forward(w, x), y))(weights)
        return *update(weights, state, gradients), loss

    def step():
        nonlocal weights, state
        weights, state, loss = learn(weights, state, *next(upcoming))
        return np.asarray(loss).item()  # the quickest way to read it back

    def rewind():
        nonlocal weights, state, upcoming
        weights, state = jax.block_until_ready(tree.map(jnp.array, (first_weights, first_state)))
        upcoming = cycle(batches)

    rewind()
    return Training(step, rewind)
