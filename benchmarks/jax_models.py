"""The workloads' models, written by hand in JAX, with weights in the layouts that it prefers.

Each function here takes one of our modules, and returns its weights and forward(weights, x).
"""

import jax
import jax.numpy as jnp
from jax import lax

from benchmarks.gpt import HEADS

ACTIVATIONS = {
    "ReLU": jax.nn.relu,
    "LeakyReLU": jax.nn.leaky_relu,
    "ELU": jax.nn.elu,
    "GELU": lambda x: jax.nn.gelu(x, approximate=False),
    "SiLU": jax.nn.silu,
    "Sigmoid": jax.nn.sigmoid,
    "Softplus": jax.nn.softplus,
    "Tanh": jnp.tanh,
}


def translate(module):
    """Return the weights and the forward function that stand for `module`."""
    name = type(module).__name__
    if name in ACTIVATIONS:
        return (), lambda weights, x: ACTIVATIONS[name](x)
    return MODULES[name](module)


def numbers(parameter):
    return parameter.detach().numpy()


def sequential(modules):
    first_weights, layers = zip(*map(translate, modules), strict=True)

    def forward(weights, x):
        for layer, its_weights in zip(layers, weights, strict=True):
            x = layer(its_weights, x)
        return x

    return first_weights, forward


def dense(weights, x):
    matrix, bias = weights
    return x @ matrix + bias


def linear(module):
    return (numbers(module.weight).T, numbers(module.bias)), dense


def convolution(module):
    """Images have their channels last, from `jax_steps.on_device` until `flatten`."""

    def forward(weights, x):
        filters, bias = weights
        layouts = ("NHWC", "HWIO", "NHWC")
        return (
            lax.conv_general_dilated(x, filters, (1, 1), "VALID", dimension_numbers=layouts) + bias
        )

    return (numbers(module.weight).transpose(2, 3, 1, 0), numbers(module.bias)), forward


def max_pool(module):
    window = (1, module.kernel_size, module.kernel_size, 1)
    return (), lambda weights, x: lax.reduce_window(x, -jnp.inf, lax.max, window, window, "VALID")


def flatten(module):
    return (), lambda weights, x: x.transpose(0, 3, 1, 2).reshape(len(x), -1)


def layer_norm(module):
    def forward(weights, x):
        scale, shift = weights
        centred = x - x.mean(-1, keepdims=True)
        variance = (centred**2).mean(-1, keepdims=True)
        return centred * lax.rsqrt(variance + module.eps) * scale + shift

    return (numbers(module.weight), numbers(module.bias)), forward


def gru_classifier(module):
    gru = module.gru

    def forward(weights, x):
        from_input, from_state, head = weights

        def cell(state, inputs):
            reset, update, new = jnp.split(inputs, 3, axis=-1)
            old_reset, old_update, old = jnp.split(dense(from_state, state), 3, axis=-1)
            new = jnp.tanh(new + jax.nn.sigmoid(reset + old_reset) * old)
            return new + jax.nn.sigmoid(update + old_update) * (state - new), None

        # The inputs of all steps are multiplied at once, outside the loop.
        inputs = dense(from_input, x.swapaxes(0, 1))
        last, _ = lax.scan(cell, jnp.zeros((len(x), gru.hidden_size)), inputs)
        return dense(head, last)

    from_input = numbers(gru.weight_ih_l0).T, numbers(gru.bias_ih_l0)
    from_state = numbers(gru.weight_hh_l0).T, numbers(gru.bias_hh_l0)
    return (from_input, from_state, linear(module.head)[0]), forward


def self_attention(module):
    def forward(weights, x):
        qkv, projection = weights
        batch, length, width = x.shape
        q, k, v = (
            part.reshape(batch, length, HEADS, -1).swapaxes(1, 2)
            for part in jnp.split(dense(qkv, x), 3, axis=-1)
        )
        scores = q @ k.swapaxes(2, 3) * (width // HEADS) ** -0.5
        shares = jax.nn.softmax(jnp.where(jnp.tri(length, dtype=bool), scores, -jnp.inf))
        return dense(projection, (shares @ v).swapaxes(1, 2).reshape(x.shape))

    return (linear(module.qkv)[0], linear(module.projection)[0]), forward


def block(module):
    attention_weights, attention = sequential([module.norm1, module.attention])
    mlp_weights, mlp = sequential([module.norm2, module.mlp])

    def forward(weights, x):
        x = x + attention(weights[0], x)
        return x + mlp(weights[1], x)

    return (attention_weights, mlp_weights), forward


def gpt(module):
    body_weights, body = sequential([module.blocks, module.norm, module.head])

    def forward(weights, text):
        tokens, positions, rest = weights
        return body(rest, tokens[text] + positions[: text.shape[1]])

    return (numbers(module.tokens.weight), numbers(module.positions.weight), body_weights), forward


MODULES = {
    "Sequential": sequential,
    "Linear": linear,
    "Conv2d": convolution,
    "MaxPool2d": max_pool,
    "Flatten": flatten,
    "LayerNorm": layer_norm,
    "Classifier": gru_classifier,
    "SelfAttention": self_attention,
    "Block": block,
    "GPT": gpt,
}
